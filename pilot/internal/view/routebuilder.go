package view

import (
	"cmp"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
)

// A RouteBuilder builds the routes of one port of a routing.
type RouteBuilder struct {
	*Routing
	Port     uint16
	Clusters map[string]cluster.Spec // those that its routes so far lead to, by name

	mesh   *meshconfig.Config
	byHost map[string]Destination
}

// RouteBuilder returns the builder of a port.
func (v *Views) RouteBuilder(routing *Routing, port uint16) RouteBuilder {
	r := RouteBuilder{Routing: routing, Port: port, Clusters: map[string]cluster.Spec{}, mesh: v.Config, byHost: map[string]Destination{}}
	for named := range routing.destinations.All() {
		r.byHost[named.host] = named.Destination
	}
	return r
}

func (r RouteBuilder) context() route.Context {
	return route.Context{
		Port: r.Port, Namespace: r.source.namespace, Labels: cluster.Topology{Labels: r.source.labels}.LabelMap(),
		Proxyless: r.Client.Proxyless, Destination: r.resolve,
	}
}

func (r RouteBuilder) resolve(d routemodel.Destination) route.Target {
	name := cluster.Name{Port: d.Port, Subset: d.Subset, Hostname: d.Host}
	to := r.byHost[d.Host]
	if name.Port == 0 && to.Service != nil && len(to.Service.Ports) == 1 {
		name.Port = to.Service.Ports[0].Number
	}
	name.Port = cmp.Or(name.Port, r.Port)
	return r.targetIn(to, name)
}

// targetIn names a cluster of a destination. One that does not exist is named too, and its route
// fails, except to gRPC, which would hold up every route while it waited for that cluster.
func (r RouteBuilder) targetIn(to Destination, name cluster.Name) route.Target {
	if to.Service != nil {
		name.Hostname = to.Service.Hostname
		if spec, found := to.upstream(r.mesh, r.Client).Spec(name.Port, name.Subset); found {
			target := route.Target{Cluster: name.String(), Hash: spec.Balancer.GetConsistentHash()}
			r.Clusters[target.Cluster] = spec
			return target
		}
	}
	if r.Client.Proxyless {
		return route.Target{Cluster: cluster.BlackHole, Missing: true}
	}
	return route.Target{Cluster: name.String(), Missing: true}
}

// DefaultTarget returns the cluster that gets the port's traffic where no rule says otherwise.
func (r RouteBuilder) DefaultTarget() route.Target {
	return r.targetIn(r.Target, cluster.Name{Port: r.Port})
}

// HTTPRoutes returns the rules' routes or, if there are none for this port and client, the default.
func (r RouteBuilder) HTTPRoutes() []*routev3.Route {
	if r.Routes != nil {
		if routes := route.HTTP(r.Routes.HTTP, r.context()); len(routes) > 0 {
			return routes
		}
	}
	if r.Target.Service == nil {
		return nil
	}
	return []*routev3.Route{route.Default(r.DefaultTarget(), r.context())}
}

// L4Routes returns the TLS and TCP routes for this port and client.
func (r RouteBuilder) L4Routes() []route.L4Route {
	if r.Routes == nil {
		return nil
	}
	return append(route.L4(r.Routes.TLS, r.context()), route.L4(r.Routes.TCP, r.context())...)
}
