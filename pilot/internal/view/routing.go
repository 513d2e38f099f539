package view

import (
	"cmp"
	"slices"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/rulebook"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A routing says where a view sends the traffic for one hostname. Views that agree have equal ones.
type routing struct {
	hostname string
	owner    *aggregate.Service // nil for a host that only a VirtualService names
	// target has the ports, and gets the traffic by default: it is the owner, an alias's target, or
	// a wildcard service that covers a host with no owner.
	target destination
	client cluster.Client

	virtual *rulebook.VirtualService
	routed  intern.List[routed]
	source  source
}

// A routed is a host that a VirtualService sends traffic to.
type routed struct {
	host string
	destination
}

// A source is as much of the client as its VirtualService tests.
type source struct {
	namespace string
	labels    intern.List[cluster.Label]
}

// routingOf returns the routing of a hostname, if the view has that host.
func (v *Views) routingOf(c *incr.Ctx, view *view, hostname string) (routing, bool) {
	host := v.Book.ForHost(c, hostname)
	r := routing{hostname: hostname, client: view.client, virtual: host.VirtualService(view.rules)}
	r.owner = v.Registry.Resolve(c, hostname, view.services)
	if r.owner == nil {
		if r.virtual == nil || !slices.Contains(r.virtual.Spec.GetHosts(), hostname) {
			return r, false
		}
		r.owner = v.Registry.Resolve(c, hostname, aggregate.Client{Namespace: view.namespace, Cluster: view.place.Cluster})
	}
	switch {
	case r.owner == nil:
		if v.Registry.CoversServices(hostname) || v.Registry.NameHolder(c, hostname, view.namespace) != nil {
			return r, false
		}
		r.target = v.destinationOf(c, view, v.Registry.WildcardOver(c, hostname, view.services))
	case r.owner.Owner.Resolution == registry.ResolveAlias:
		target := v.Registry.Follow(c, hostname, view.services)
		if target == nil || v.Registry.Resolve(c, target.Hostname, view.services) != target {
			return r, false
		}
		r.target = v.destinationOf(c, view, target)
		r.virtual = cmp.Or(r.virtual, v.Book.ForHost(c, target.Hostname).VirtualService(view.rules))
	default:
		r.target = view.destination(c, r.owner, host)
	}
	if r.virtual != nil {
		v.followRoutes(c, view, &r)
	}
	return r, true
}

func (v *Views) followRoutes(c *incr.Ctx, view *view, r *routing) {
	var all []routed
	for _, d := range rulebook.Destinations(r.virtual.Spec) {
		if !slices.ContainsFunc(all, func(known routed) bool { return known.host == d.GetHost() }) {
			all = append(all, routed{d.GetHost(), v.destinationOf(c, view, v.Registry.Follow(c, d.GetHost(), view.services))})
		}
	}
	r.routed = intern.Of(all)
	if route.UsesSourceNamespace(r.virtual.Spec) {
		r.source.namespace = view.namespace
	}
	if len(route.SourceLabels(r.virtual.Spec)) > 0 {
		r.source.labels = view.place.Labels
	}
}

// destinations returns, once each, the services that the routing sends traffic to.
func (r *routing) destinations(buffer []destination) []destination {
	if r.target.service != nil {
		buffer = append(buffer, r.target)
	}
	for to := range r.routed.All() {
		if to.service != nil && !slices.Contains(buffer, to.destination) {
			buffer = append(buffer, to.destination)
		}
	}
	return buffer
}

// A router builds the routes of one port of a routing.
type router struct {
	*Views
	*routing
	port  uint16
	pools map[string]cluster.Pool // those that its routes lead to, by name
}

func (v *Views) router(r *routing, port uint16) router {
	return router{v, r, port, map[string]cluster.Pool{}}
}

func (r router) context() route.Context {
	return route.Context{
		Port: r.port, Namespace: r.source.namespace, Labels: cluster.Place{Labels: r.source.labels}.LabelMap(),
		Proxyless: r.client.Proxyless, Destination: r.resolve,
	}
}

func (r router) resolve(d *networking.Destination) route.Target {
	name := cluster.Name{Port: uint16(d.GetPort().GetNumber()), Subset: d.GetSubset(), Hostname: d.GetHost()}
	var to destination
	for known := range r.routed.All() {
		if known.host == d.GetHost() {
			to = known.destination
		}
	}
	if name.Port == 0 && to.service != nil && len(to.service.Ports) == 1 {
		name.Port = to.service.Ports[0].Number
	}
	name.Port = cmp.Or(name.Port, r.port)
	return r.targetIn(to, name)
}

// targetIn names a cluster of a destination. One that does not exist is named too, and its route
// fails, except to gRPC, which would hold up every route while it waited for that cluster.
func (r router) targetIn(to destination, name cluster.Name) route.Target {
	if to.service != nil {
		name.Hostname = to.service.Hostname
		if pool, found := r.upstream(to, r.client).Pool(name.Port, name.Subset); found {
			target := route.Target{Cluster: name.String(), Hash: pool.Balancer.GetConsistentHash()}
			r.pools[target.Cluster] = pool
			return target
		}
	}
	if r.client.Proxyless {
		return route.Target{Cluster: cluster.BlackHole}
	}
	return route.Target{Cluster: name.String()}
}

// spareClusters returns, sorted, the other subsets of the ports that the routes so far lead to.
func (r router) spareClusters() (names []string) {
	for _, used := range r.pools {
		for pool := range used.Pools() {
			if _, inUse := r.pools[pool.Name.String()]; !inUse && pool.Name.Port == used.Name.Port {
				names = append(names, pool.Name.String())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r router) defaultTarget() route.Target { return r.targetIn(r.target, cluster.Name{Port: r.port}) }

// httpRoutes returns the VirtualService's routes or, if it has none for this port and client, the default.
func (r router) httpRoutes() []*routev3.Route {
	if r.virtual != nil {
		if routes := route.HTTP(r.virtual.Spec, r.context()); len(routes) > 0 {
			return routes
		}
	}
	if r.target.service == nil {
		return nil
	}
	return []*routev3.Route{route.Default(r.defaultTarget(), r.context())}
}
