// Package waypoint generates the config of waypoints: Envoys that end the tunnels to some services and
// workloads, and apply their routes and policies.
//
//	port 15008 ─► route of the address that is asked for ─┬─► listener of a service's port ─► its clusters
//	              (addresses.go)                          │   (service.go, port.go)
//	                                                      └─► listeners of the workloads ─► the pod itself
//	                                                          (workload.go)
//
// Every port of a service has its own internal listener and routes, so a change to one service sends
// nothing of another, and closes none of its connections.
package waypoint

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/telemetry"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/secret"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/authz"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// A Generator derives the config of one mesh's waypoints.
type Generator struct {
	*view.Views
	builder *listener.Builder

	contexts   *incr.Memo[*view.Proxy, proxyContext]
	services   *incr.Fold[*view.Proxy, bool, *share, *sum]
	ports      *incr.Memo[portsKey, *servicePorts]
	namespaces *incr.Fold[*view.Proxy, bool, *share, *sum]
	workloads  *incr.Fold[*waypoint.Waypoint, *aggregate.Workload, *share, *sum]
	own        *incr.Memo[*view.Proxy, *share]
}

// New returns the generator of a mesh.
func New(v *view.Views) *Generator {
	g, graph := &Generator{Views: v, builder: listener.NewBuilder(v.Config)}, v.Graph
	g.contexts = incr.NewMemo(graph, g.contextOf, incr.Same)
	g.services = incr.NewFold(graph, incr.FoldSpec[*view.Proxy, bool, *share, *sum]{
		Items: g.candidateServices, Map: g.shareOfService, Equal: (*share).equal, Reducer: newSum[*view.Proxy],
	})
	g.ports = incr.NewMemo(graph, g.buildPorts, incr.Never)
	g.namespaces = incr.NewFold(graph, incr.FoldSpec[*view.Proxy, bool, *share, *sum]{
		Items: g.candidateNamespaces, Map: g.shareOfNamespace, Equal: (*share).equal, Reducer: newSum[*view.Proxy],
	})
	g.workloads = incr.NewFold(graph, incr.FoldSpec[*waypoint.Waypoint, *aggregate.Workload, *share, *sum]{
		Items: g.candidateWorkloads, Map: g.shareOfWorkload, Equal: (*share).equal, Reducer: newSum[*waypoint.Waypoint],
	})
	g.own = incr.NewMemo(graph, g.ownShare, (*share).equal)
	return g
}

// SnapshotFunc implements generate.Generator.
func (g *Generator) SnapshotFunc(p *view.Proxy) func(*incr.Ctx) xds.Snapshot {
	var unions [resourceTypes]resources.Union
	var table struct {
		services, workloads *addressTable
		routes              *xds.Resource
	}
	return func(c *incr.Ctx) (snapshot xds.Snapshot) {
		if !p.HBONE {
			return snapshot // without certificates it could serve nobody, and so never becomes ready
		}
		services, workloads := g.services.Get(c, p), g.workloads.Get(c, g.contexts.Get(c, p).waypoint)
		if table.services != services.addresses || table.workloads != workloads.addresses {
			table.services, table.workloads = services.addresses, workloads.addresses
			table.routes = tunnelRoutes(table.services, table.workloads)
		}
		own, namespaces := g.own.Get(c, p), g.namespaces.Get(c, p)
		for kind, typeURL := range typeURLs {
			fixed := xds.Set{}.With(own.resources[kind]...)
			if kind == routes {
				fixed = fixed.With(table.routes)
			}
			snapshot = snapshot.With(typeURL, unions[kind].Of(fixed, namespaces.sets[kind], workloads.sets[kind], services.sets[kind]))
		}
		return snapshot
	}
}

// A proxyContext is all that tells one waypoint's proxy from another.
type proxyContext struct {
	waypoint *waypoint.Waypoint // nil while it has no Gateway
	view     *view.View
	node     string
	holder   secret.Holder
	levels   telemetry.Levels
}

func (g *Generator) contextOf(c *incr.Ctx, p *view.Proxy) proxyContext {
	found := g.GatewayContextOf(c, &p.Node)
	return proxyContext{
		waypoint: waypoint.OfProxy(c, g.Store, found.Workload), view: found.View, node: found.NodeName,
		holder: g.HolderOf(p), levels: telemetry.For(c, g.Store, found.Workload),
	}
}

// ownShare returns what a proxy has whatever it serves.
func (g *Generator) ownShare(c *incr.Ctx, p *view.Proxy) *share {
	s, context := new(share), g.contexts.Get(c, p)
	s.addListeners(g.builder.WaypointEnd(p.Families()), hbone.Originator())
	s.addClusters(append(cluster.Fallbacks(g.Config), hbone.Cluster(g.Config))...)
	if context.waypoint != nil && context.waypoint.TakesWorkloads() {
		g.addWorkloadListeners(c, s, p, context)
	}
	return s
}

// A front is what the chains of a service, or of the workloads, depend on besides its routes.
type front struct {
	policies view.Server
	own      listener.Workload
	listener.WaypointOptions
}

// frontOf returns that of a service, or with nil of the workloads. It adds to a share what the chains refer to.
func (g *Generator) frontOf(c *incr.Ctx, s *share, p *view.Proxy, context proxyContext, service *aggregate.Service) front {
	f := front{policies: view.Server{
		Authorization: waypoint.Policies[authzpolicy.Spec](c, g.Store, context.waypoint, service),
		Tokens:        waypoint.Policies[requestauthn.Spec](c, g.Store, context.waypoint, service),
	}}
	levels := telemetry.AtWaypoint(c, g.Store, context.levels, context.waypoint, service)
	f.own = listener.Workload{Connections: p.Connections, Telemetry: g.TelemetryOn(c, &p.Node, levels, telemetry.Waypoint)}

	f.TokenFilter = typed.JWTFilter
	if service != nil {
		f.TokenFilter += "|" + service.Hostname
	}
	// It is there even without a policy, for the connections of a chain that has lost its last one.
	tokens := jwtauthn.Config(g.TokenRules(c, f.policies.Tokens), false)
	tokens.Name = f.TokenFilter
	s.add(extensions, resources.Encode(tokens.GetName(), tokens))

	called := slices.Concat(f.own.Telemetry.Services, authz.ProviderServices(g.Config, f.policies.Authorization.Slice()))
	providers := g.ProviderResources(c, view.ProviderKey{View: context.view, Node: context.node, Services: intern.Of(called), Holder: context.holder})
	s.addSet(clusters, providers.Clusters)
	s.addSet(assignments, providers.Assignments)
	s.addSet(secrets, providers.Secrets)
	return f
}

func (g *Generator) builderOf(f front) listener.Waypoint {
	return g.builder.With(f.own).Waypoint(f.policies.Guards(), f.WaypointOptions)
}
