package view

import (
	"cmp"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/serviceroute"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Routing says where a view sends the traffic for one hostname. Views that agree have equal ones.
type Routing struct {
	Hostname string
	Service  *aggregate.Service // nil for a host that only a VirtualService names
	// Target has the ports, and gets the traffic by default: it is Service, an alias's target, or
	// a wildcard service that covers a host without one.
	Target Destination
	Client cluster.Client

	VirtualService *virtualservice.Object // nil unless Routes come from it
	Routes         *routemodel.Routes     // nil if no rule applies
	destinations   intern.List[namedDestination]
	source         source
}

// A namedDestination is a host that a rule sends traffic to.
type namedDestination struct {
	host string
	Destination
}

// A source is as much of the client as its rules test.
type source struct {
	namespace string
	labels    intern.List[cluster.Label]
}

// RoutingOf returns the routing of a hostname, if the view has that host.
func (r Resolver) RoutingOf(hostname string) (Routing, bool) {
	host := r.Store.Host(r.Ctx, hostname)
	routing := Routing{Hostname: hostname, Client: r.View.Client, Service: r.Resolve(hostname), VirtualService: r.virtualService(host)}
	if routing.Service == nil {
		if !virtualservice.Names(routing.VirtualService, hostname) {
			return routing, false
		}
		// A VirtualService that is imported brings its host's service along.
		routing.Service = r.Registry.Resolve(r.Ctx, hostname, aggregate.Client{Namespace: r.View.Namespace, Cluster: r.View.Topology.Cluster})
	}
	switch {
	case routing.Service == nil:
		if r.Registry.CoversServices(hostname) || r.Registry.NameHolder(r.Ctx, hostname, r.View.Namespace) != nil {
			return routing, false
		}
		routing.Target = r.wildcardOver(hostname)
	case routing.Service.Owner.Resolution == registry.ResolveAlias:
		routing.Target = r.ResolveTarget(hostname)
		target := routing.Target.Service
		if target == nil || r.Resolve(target.Hostname) != target {
			return routing, false
		}
		routing.VirtualService = cmp.Or(routing.VirtualService, r.virtualService(r.Store.Host(r.Ctx, target.Hostname)))
	default:
		routing.Target = r.destination(routing.Service, host)
	}
	if r.View.Client.Waypoint && routing.Service != nil {
		routing.VirtualService = waypoint.VirtualService(host, routing.Service, r.View.Namespace)
	}
	routing.Routes = r.serviceRoutes(&routing, host)
	if routing.Target.ViaWaypoint && routing.Service != nil && routing.VirtualService == r.virtualServiceAtWaypoint(routing.Target.Service) {
		routing.VirtualService = nil
	}
	if routing.Routes != nil {
		routing.VirtualService = nil
	} else if routing.VirtualService != nil {
		routing.Routes = virtualservice.Routes(r.Ctx, r.Store, routing.VirtualService, virtualservice.Mesh)
	}
	if routing.Routes != nil {
		routed := r.routed.Get(r.Ctx, routedKey{r.View, routing.Routes})
		routing.destinations, routing.source = routed.destinations, routed.source
		r.Exceptions.Add(routed.exceptions)
	}
	return routing, true
}

// serviceRoutes returns the Gateway API's routes for a host's Service, or for its alias's target, if they apply.
func (r Resolver) serviceRoutes(routing *Routing, host configstore.Host) *routemodel.Routes {
	service := routing.Target.Service
	if routing.Service == nil || virtualservice.Names(routing.VirtualService, routing.Hostname) {
		return nil
	}
	if service != routing.Service {
		host = r.Store.Host(r.Ctx, service.Hostname)
	}
	if r.View.Namespace == "" {
		serviceroute.AddExceptions(r.Exceptions, host)
	}
	if routing.Target.ViaWaypoint {
		return serviceroute.OfConsumer(host, service, r.View.Namespace, routing.VirtualService, serviceroute.AtCaller)
	}
	if r.View.Client.Waypoint { // its own namespace is just another consumer
		return serviceroute.For(host, service, "", routing.VirtualService)
	}
	return serviceroute.For(host, service, r.View.Namespace, routing.VirtualService)
}

// Serves reports whether the host takes traffic on a port.
func (r *Routing) Serves(port uint16) bool {
	return port != 0 && (r.Target.Service == nil || r.Target.Service.Port(port) != nil)
}

type routedKey struct {
	view   *View
	routes *routemodel.Routes
}

// routedDestinations are those of one host's rules in one view. They are derived apart from the
// routing, so that a change of endpoints does not go through them all again.
type routedDestinations struct {
	destinations intern.List[namedDestination]
	upstreams    intern.List[Upstream] // of those that exist, once each
	source       source
	exceptions   configstore.Exceptions
}

func (d *routedDestinations) equal(other *routedDestinations) bool {
	return d.destinations == other.destinations && d.source == other.source && d.exceptions.Equal(other.exceptions)
}

func (v *Views) followRoutes(c *incr.Ctx, key routedKey) *routedDestinations {
	tested := virtualservice.Sources(key.routes)
	routed := &routedDestinations{source: key.view.sourceFor(tested), exceptions: tested}
	resolver := Resolver{v, c, key.view, &routed.exceptions}
	var (
		destinations []namedDestination
		upstreams    []Upstream
	)
	named, reached := map[string]bool{}, map[Destination]bool{}
	for written := range key.routes.Destinations() {
		host := written.Host
		if named[host] {
			continue
		}
		to := resolver.ResolveTarget(host)
		named[host], destinations = true, append(destinations, namedDestination{host, to})
		if to.Service != nil && !reached[to] {
			reached[to], upstreams = true, append(upstreams, v.UpstreamOf(key.view, to))
		}
	}
	routed.destinations, routed.upstreams = intern.Of(destinations), intern.Of(upstreams)
	routed.exceptions = configstore.Exceptions{Namespaces: sortedSet(routed.exceptions.Namespaces), Labels: sortedSet(routed.exceptions.Labels)}
	return routed
}

// sourceFor returns those of the view's namespace and labels that some routes test.
func (view *View) sourceFor(tested configstore.Exceptions) (s source) {
	if view.Client.Waypoint {
		return s // the rules mean its callers, of whom it knows no labels
	}
	if slices.Contains(tested.Namespaces, view.Namespace) {
		s.namespace = view.Namespace
	}
	s.labels = intern.Of(slices.DeleteFunc(view.Topology.Labels.Slice(), func(label cluster.Label) bool {
		return !slices.Contains(tested.Labels, configstore.LabelTest(label.Key, label.Value))
	}))
	return s
}

// RoutedUpstreams returns those that a routing's rules send traffic to.
func (r Resolver) RoutedUpstreams(routing *Routing) intern.List[Upstream] {
	if routing.Routes == nil {
		return intern.List[Upstream]{}
	}
	return r.routed.Get(r.Ctx, routedKey{r.View, routing.Routes}).upstreams
}
