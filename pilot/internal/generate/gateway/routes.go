package gateway

import (
	"cmp"
	"time"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/attachment"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/registry"
)

// A routeObject is a route of either API. One of its fields is set.
type routeObject struct {
	api   *gatewayapi.RouteObject
	istio *virtualservice.Object
}

func (o routeObject) age() (time.Time, registry.Ref) {
	if o.api != nil {
		return o.api.Created, o.api.Ref
	}
	return o.istio.Created, o.istio.Ref
}

// compare orders routes, the oldest first.
func (o routeObject) compare(other routeObject) int {
	created, ref := o.age()
	otherCreated, otherRef := other.age()
	return cmp.Or(created.Compare(otherCreated), ref.Compare(otherRef))
}

// An attachedRoute is a route with the hostnames that it has in common with a server.
type attachedRoute struct {
	routeObject
	hostnames intern.List[string]
}

// routesByHost are the routes of one server.
type routesByHost = pmap.Map[pmap.Map[routeObject]]

func gatewayName(server gateway.Server) string {
	return server.Owner.Namespace + "/" + server.Owner.Name
}

func (g *Generator) routesOf(c *incr.Ctx, namespace string, server gateway.Server) routesByHost {
	switch {
	case server.Broken:
		return routesByHost{}
	case server.API == gateway.Istio:
		return g.istioRoutes.Get(c, istioKey{gatewayName(server), virtualservice.TrafficOf(server), server.Scopes, namespace})
	}
	return g.apiRoutes.Get(c, server.ServerID)
}

func (g *Generator) newAPIRouteFold() *incr.Fold[gateway.ServerID, attachment.Attached, attachedRoute, routesByHost] {
	return incr.NewFold(g.Graph, incr.FoldSpec[gateway.ServerID, attachment.Attached, attachedRoute, routesByHost]{
		Items: func(c *incr.Ctx, id gateway.ServerID) []pmap.Map[attachment.Attached] {
			return []pmap.Map[attachment.Attached]{attachment.RoutesOf(c, g.Store, id)}
		},
		Map: func(_ *incr.Ctx, _ gateway.ServerID, _ string, a attachment.Attached) attachedRoute {
			return attachedRoute{routeObject{api: a.Route}, a.Hostnames}
		},
		Equal: incr.Same[attachedRoute], Reducer: groupByHost,
	})
}

func groupByHost(gateway.ServerID) func([]incr.Delta[attachedRoute]) routesByHost {
	var groups incr.Groups[routeObject]
	return func(deltas []incr.Delta[attachedRoute]) routesByHost {
		for _, d := range deltas {
			groups.Move(d.ID, d.New.routeObject, d.Old.hostnames.Slice(), d.New.hostnames.Slice())
		}
		return groups.Map()
	}
}
