package sidecar

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// hostListeners are how the traffic for one hostname enters a sidecar.
type hostListeners struct {
	parts  []*listenerPart
	routes resources.List // of the listeners that it shares with no other host
	hosts  resources.List // for a lazy sidecar, its virtual hosts that cannot clash
}

// equal compares the content. An edit of a rule gives the host a new key, but often the same listeners.
func (l *hostListeners) equal(other *hostListeners) bool { return reflect.DeepEqual(l, other) }

// A hostKey holds all that a host's listeners depend on.
type hostKey struct {
	view.Routing
	traits
	scope         *sidecarscope.Scope // nil unless a Sidecar names ports or addresses
	sameNamespace bool                // the client is in that of the host's Kubernetes Service
	shortNames    intern.List[string] // of a host that is no Service, but is named like one
	routedPorts   intern.List[uint16] // on which its VirtualService routes it, whatever ports it has
	unserved      bool                // the key is for one of routedPorts that the Service does not declare
}

func (g *Generator) hostKeyOf(r view.Resolver, routing view.Routing, t traits) hostKey {
	key := hostKey{Routing: routing, traits: t}
	switch {
	case routing.Service == nil:
	case routing.Service.Owner.Kubernetes():
		namespace := routing.Service.Owner.Ref.Namespace
		key.sameNamespace = namespace == r.View.Namespace
		r.Exceptions.Namespaces = append(r.Exceptions.Namespaces, namespace)
	default:
		key.shortNames = shortNamesOf(r, routing.Hostname)
	}
	if rule := routing.VirtualService; rule != nil && slices.Contains(rule.Spec.GetHosts(), routing.Hostname) {
		routed := g.routedPorts.Get(r.Ctx, routedPortsKey{r.View, rule})
		key.routedPorts = routed.ports
		r.Exceptions.Namespaces = slices.AppendSeq(r.Exceptions.Namespaces, routed.exceptions.All())
	}
	if !r.View.Scope.Plain() {
		key.scope = r.View.Scope
	}
	return key
}

func (g *Generator) buildHostListeners(c *incr.Ctx, key hostKey) *hostListeners {
	built, listeners := new(hostListeners), g.listeners.With(key.own)
	build := func(key *hostKey, port aggregate.Port) {
		for _, binding := range key.bindings(port.Number) {
			b := portBuilder{RouteBuilder: g.RouteBuilder(&key.Routing, port.Number), generator: g, listeners: listeners, ctx: c, key: key, built: built, declared: port}
			b.protocol = cmp.Or(binding.Protocol, port.Protocol)
			if !key.unserved || b.protocol.IsHTTP() {
				b.build(binding)
			}
		}
	}
	service := key.Target.Service
	if service != nil {
		for _, port := range service.Ports {
			build(&key, port)
		}
	}
	// Ports that only the VirtualService names get its routes, and no default cluster.
	named := key
	named.Service, named.Target, named.unserved = nil, view.Destination{}, key.Service != nil
	for number := range key.routedPorts.All() {
		if service == nil || service.Port(number) == nil {
			build(&named, aggregate.Port{Port: registry.Port{Number: number, Protocol: registry.ProtocolHTTP}})
		}
	}
	return built
}

// bindings returns the egress listeners through which the client reaches a port.
func (k *hostKey) bindings(port uint16) (found []sidecarscope.Binding) {
	if k.scope == nil {
		return []sidecarscope.Binding{{}}
	}
	if k.Service != nil {
		found = k.scope.Listeners(k.Service.Owner.Ref.Namespace, k.Hostname, port)
	}
	if len(found) == 0 && k.VirtualService != nil {
		found = k.scope.Listeners(k.VirtualService.Namespace, k.Hostname, port)
	}
	return found
}
