package sidecar

import (
	"cmp"
	"reflect"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// hostListeners are how the traffic for one hostname enters a sidecar.
type hostListeners struct {
	parts  []*listenerPart
	routes resources.List // of the listeners that it shares with no other host
}

// equal compares the content. An edit of a rule gives the host a new key, but often the same listeners.
func (l *hostListeners) equal(other *hostListeners) bool { return reflect.DeepEqual(l, other) }

// A hostKey holds all that a host's listeners depend on.
type hostKey struct {
	view.Routing
	traits
	scope         *sidecarscope.Scope // nil unless a Sidecar names ports or addresses
	sameNamespace bool                // the client is in that of the host's Kubernetes Service
}

func newHostKey(r view.Resolver, routing view.Routing, t traits) hostKey {
	key := hostKey{Routing: routing, traits: t}
	if routing.Owner != nil && routing.Owner.Owner.Kubernetes() {
		namespace := routing.Owner.Owner.Ref.Namespace
		key.sameNamespace = namespace == r.View.Namespace
		r.Exceptions.Namespaces = append(r.Exceptions.Namespaces, namespace)
	}
	if !r.View.Scope.Plain() {
		key.scope = r.View.Scope
	}
	return key
}

func (g *Generator) buildHostListeners(c *incr.Ctx, key hostKey) *hostListeners {
	built := new(hostListeners)
	// As in Istio, a host that no service has is taken to be HTTP on port 80.
	ports := []aggregate.Port{{Port: registry.Port{Number: 80, Protocol: registry.ProtocolHTTP}}}
	if key.Target.Service != nil {
		ports = key.Target.Service.Ports
	}
	for _, port := range ports {
		for _, binding := range key.bindings(port.Number) {
			b := portBuilder{Router: g.Router(&key.Routing, port.Number), generator: g, ctx: c, key: &key, built: built, declared: port}
			b.protocol = cmp.Or(binding.Protocol, port.Protocol)
			b.build(binding)
		}
	}
	return built
}

// bindings returns the egress listeners through which the client reaches a port.
func (k *hostKey) bindings(port uint16) (found []sidecarscope.Binding) {
	if k.scope == nil {
		return []sidecarscope.Binding{{}}
	}
	if k.Owner != nil {
		found = k.scope.Listeners(k.Owner.Owner.Ref.Namespace, k.Hostname, port)
	}
	if len(found) == 0 && k.VirtualService != nil {
		found = k.scope.Listeners(k.VirtualService.Namespace, k.Hostname, port)
	}
	return found
}

// names returns those by which a client may call the host.
func (k *hostKey) names() []string {
	if k.Owner == nil {
		return []string{k.Hostname}
	}
	return namesOf(k.Owner.Owner, k.Hostname, k.sameNamespace)
}

func namesOf(d *aggregate.Definition, hostname string, sameNamespace bool) []string {
	names := d.Names(hostname, sameNamespace)
	if d.Headless() {
		for _, name := range names {
			names = append(names, "*."+name)
		}
	}
	return names
}
