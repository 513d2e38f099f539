package inspect

import (
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A waypoint has a listener and a virtual host for each port of a service, under one name.
const waypointPrefix = "inbound-vip|"

func nameAtWaypoint(hostname string, port uint16) string {
	return waypointPrefix + strconv.Itoa(int(port)) + "||" + hostname
}

// hostnameOf returns that of a sidecar's or a waypoint's virtual host.
func hostnameOf(virtualHost string) string {
	return hostnameIn(virtualHost[strings.LastIndexByte(virtualHost, '|')+1:])
}

// bindingFor returns the waypoint to which a caller sends the traffic of a service, which may be nil.
func (r reader) bindingFor(caller *peer, service *aggregate.Service) waypoint.Binding {
	kind := caller.node.Kind
	if service == nil || kind != proxy.Ztunnel && (kind != proxy.Sidecar && kind != proxy.Router || !r.Tunnels.For(r.ctx, &caller.node)) {
		return waypoint.Binding{}
	}
	return waypoint.ForService(r.ctx, r.Store, service).WithReadiness(r.ctx, r.Store)
}

func stepOf(b waypoint.Binding) Step {
	step := Step{Stage: served.StageBackend, Text: "is behind waypoint " + b.Name.String()}
	if reason, remedy := b.Explain(); reason != "" {
		step.Text = "must go through a waypoint, but " + reason + "; " + remedy
	}
	if b.Waypoint != nil {
		step.Objects = []registry.Ref{b.Waypoint.Ref}
	}
	return step
}

// podOf returns a ready one of a usable binding's waypoint, or nil.
func (d *directory) podOf(b waypoint.Binding) *peer {
	if b.Usable() {
		for _, e := range b.Waypoint.Endpoints(d.ctx, d.Store) {
			if e.Health == registry.Healthy && e.Workload != nil {
				return d.peerOf(e.Workload)
			}
		}
	}
	return nil
}

// rulesAtWaypoint returns those of a service's port: first the ones for single namespaces of callers.
func (r reader) rulesAtWaypoint(node proxy.Node, hostname string, port uint16) (routes routemodel.Routes) {
	resolver := r.resolverOf(node)
	routing, found := resolver.RoutingOf(hostname)
	if !found || routing.Service == nil {
		return routes
	}
	for consumer := range resolver.ConsumersOf(routing).All() {
		addSelected(&routes, consumer.Routes, routemodel.Client{Port: port})
	}
	addSelected(&routes, routing.Routes, routemodel.Client{Port: port})
	return routes
}

// servedBy returns the hostnames whose traffic a waypoint takes, sorted.
func (r reader) servedBy(w *waypoint.Waypoint) (hostnames []string) {
	for _, candidates := range waypoint.Candidates(r.ctx, r.Store, w.Name) {
		for hostname := range candidates.Keys() {
			service := r.Registry.Resolve(r.ctx, hostname, aggregate.Client{Namespace: w.Name.Namespace})
			if service != nil && w.DutyToService(r.ctx, r.Store, service) == waypoint.Serve {
				hostnames = append(hostnames, hostname)
			}
		}
	}
	slices.Sort(hostnames)
	return slices.Compact(hostnames)
}
