package gateway

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
)

// An istioKey is all that decides which VirtualServices a server has.
type istioKey struct {
	gateway   string // as "namespace/name"
	traffic   virtualservice.Traffic
	scopes    intern.List[gateway.Scope]
	namespace string // the proxy's
}

// A scopeKey is an [istioKey] for one of the server's hosts. It stays the same while the others are edited.
type scopeKey struct {
	virtualservice.ServerHost
	namespace string
}

// scopeRoutes are the VirtualServices of one host of a server.
type scopeRoutes = pmap.Map[attachedRoute]

func (g *Generator) newScopeRouteFold() *incr.Fold[scopeKey, *virtualservice.Object, attachedRoute, scopeRoutes] {
	return incr.NewFold(g.Graph, incr.FoldSpec[scopeKey, *virtualservice.Object, attachedRoute, scopeRoutes]{
		Items: func(c *incr.Ctx, key scopeKey) []pmap.Map[*virtualservice.Object] {
			return virtualservice.ForServerHost(c, g.Store, key.ServerHost)
		},
		Map: func(c *incr.Ctx, key scopeKey, _ string, o *virtualservice.Object) attachedRoute {
			hostnames := key.Scope.Admitted(o.Namespace, o.Spec.GetHosts())
			if len(hostnames) == 0 || !virtualservice.Visible(c, g.Store, o, key.namespace) {
				return attachedRoute{}
			}
			return attachedRoute{routeObject{istio: o}, intern.Of(hostnames)}
		},
		Equal: incr.Same[attachedRoute],
		Reducer: func(scopeKey) func([]incr.Delta[attachedRoute]) scopeRoutes {
			var routes pmap.Editor[attachedRoute]
			return func(deltas []incr.Delta[attachedRoute]) scopeRoutes {
				for _, d := range deltas {
					if d.New == (attachedRoute{}) {
						routes.Delete(d.ID)
					} else {
						routes.Set(d.ID, d.New)
					}
				}
				return routes.Map()
			}
		},
	})
}

// newIstioRouteFold returns the fold that joins the routes of a server's hosts. A hostname has a
// route once for each of them that admits it.
func (g *Generator) newIstioRouteFold() *incr.Fold[istioKey, gateway.Scope, scopeRoutes, routesByHost] {
	return incr.NewFold(g.Graph, incr.FoldSpec[istioKey, gateway.Scope, scopeRoutes, routesByHost]{
		Items: func(_ *incr.Ctx, key istioKey) []pmap.Map[gateway.Scope] {
			var scopes pmap.Editor[gateway.Scope]
			for scope := range key.scopes.All() {
				scopes.Set(scope.Namespace+"/"+scope.Hostname, scope)
			}
			return []pmap.Map[gateway.Scope]{scopes.Map()}
		},
		Map: func(c *incr.Ctx, key istioKey, _ string, scope gateway.Scope) scopeRoutes {
			host := virtualservice.ServerHost{Gateway: key.gateway, Traffic: key.traffic, Scope: scope}
			return g.scopeRoutes.Get(c, scopeKey{host, key.namespace})
		},
		Equal: incr.Same[scopeRoutes],
		Reducer: func(istioKey) func([]incr.Delta[scopeRoutes]) routesByHost {
			var groups incr.Groups[routeObject]
			return func(deltas []incr.Delta[scopeRoutes]) routesByHost {
				for _, d := range deltas {
					for route := range pmap.Diff(d.Old, d.New) {
						groups.Move(d.ID+" "+route.Key, route.New.routeObject, route.Old.hostnames.Slice(), route.New.hostnames.Slice())
					}
				}
				return groups.Map()
			}
		},
	})
}
