package view

import (
	"cmp"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/rulebook"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// An entrance is how the traffic for one hostname enters a sidecar.
type entrance struct {
	claims []*claim
	routes resources // of the listeners that it shares with no other host
}

func (e *entrance) orEmpty() entrance {
	if e == nil {
		return entrance{}
	}
	return *e
}

type entranceKey struct {
	routing
	layout     *rulebook.Scope // nil unless a Sidecar names ports or addresses
	neighbour  bool            // the client is in the namespace of the host's Kubernetes Service
	redirected bool
	dnsCapture bool
}

func (view *view) entranceKey(r routing) entranceKey {
	key := entranceKey{routing: r, redirected: view.redirected, dnsCapture: view.dnsCapture}
	key.neighbour = r.owner != nil && r.owner.Owner.Kubernetes() && r.owner.Owner.Ref.Namespace == view.namespace
	if !view.scope.Plain() {
		key.layout = view.scope
	}
	return key
}

func (v *Views) buildEntrance(c *incr.Ctx, key entranceKey) *entrance {
	e := new(entrance)
	// As in Istio, a host that no service has is taken to be HTTP on port 80.
	ports := []aggregate.Port{{Port: registry.Port{Number: 80, Protocol: registry.ProtocolHTTP}}}
	if key.target.service != nil {
		ports = key.target.service.Ports
	}
	for _, port := range ports {
		for _, egress := range key.listenersFor(port.Number) {
			b := portBuilder{router: v.router(&key.routing, port.Number), ctx: c, key: &key, entrance: e, declared: port}
			b.protocol = cmp.Or(egress.Protocol, port.Protocol)
			b.build(egress)
		}
	}
	return e
}

func (k *entranceKey) listenersFor(port uint16) (listeners []rulebook.Egress) {
	if k.layout == nil {
		return []rulebook.Egress{{}}
	}
	if k.owner != nil {
		listeners = k.layout.Listeners(k.owner.Owner.Ref.Namespace, k.hostname, port)
	}
	if len(listeners) == 0 && k.virtual != nil {
		listeners = k.layout.Listeners(k.virtual.Namespace, k.hostname, port)
	}
	return listeners
}

// names returns those by which a client may call the host.
func (k *entranceKey) names() []string {
	if k.owner == nil {
		return []string{k.hostname}
	}
	return namesOf(k.owner.Owner, k.hostname, k.neighbour)
}

func namesOf(d *aggregate.Definition, hostname string, neighbour bool) []string {
	names := d.Names(hostname, neighbour)
	if d.Headless() {
		for _, name := range names {
			names = append(names, "*."+name)
		}
	}
	return names
}
