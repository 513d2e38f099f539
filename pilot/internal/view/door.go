package view

import (
	"slices"
	"strconv"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/xds"
)

// A door is a listener that hosts share, such as that of port 80, with its route configuration.
type door struct {
	listener, routes *xds.Resource
	guards           resources // see guard.go
}

func (d door) equal(other door) bool {
	return d.listener.Equal(other.listener) && d.routes.Equal(other.routes) && d.guards.equal(other.guards)
}

type doorSets struct{ listeners, routes, guards xds.Set }

func (v *Views) newDoorFold(g *incr.Graph) *incr.Fold[*view, claims, door, doorSets] {
	return incr.NewFold(g, incr.FoldSpec[*view, claims, door, doorSets]{
		Items: func(c *incr.Ctx, view *view) []pmap.Map[claims] {
			return []pmap.Map[claims]{v.hosts.Get(c, view).contested}
		},
		Map:   v.buildDoor,
		Equal: door.equal,
		Reducer: func(*view) func([]incr.Delta[door]) doorSets {
			var listeners, routes, guards bag
			return func(deltas []incr.Delta[door]) doorSets {
				return doorSets{
					listeners: update(&listeners, deltas, func(d door) resources { return optional(d.listener) }),
					routes:    update(&routes, deltas, func(d door) resources { return optional(d.routes) }),
					guards:    update(&guards, deltas, func(d door) resources { return d.guards }),
				}
			}
		},
	})
}

// A doorBuilder settles the claims on one listener.
type doorBuilder struct {
	*Views
	view   *view
	claims claims
	socket listener.Socket

	ranked  []*claim // those that may clash with another, the best first
	http    bool
	parts   []*xds.Part
	domains map[string]bool // those taken by ranked claims
	chains  []listener.Chain
}

func (v *Views) buildDoor(c *incr.Ctx, view *view, name string, all claims) door {
	b := doorBuilder{Views: v, view: view, claims: all, parts: make([]*xds.Part, 0, all.Len()+1), domains: map[string]bool{}}
	b.gather()
	if !b.http && len(b.chains) == 0 {
		return door{}
	}
	// What is left over after the hosts' own chains is HTTP, to be routed by name, or else unknown.
	routes := b.routesName(name)
	rest := []listener.Chain{{Filters: v.listeners.Unknown(view.scope.RegistryOnly)}}
	if b.http {
		rest = append(rest, listener.Chain{Match: listener.Match{HTTP: true}, Filters: v.listeners.HTTP(name, routes)})
	}
	d := door{guards: b.guard(c, rest)}
	d.listener = encode(name, v.listeners.Outbound(b.socket, append(b.chains, rest...)))
	if b.http {
		frame := must(xds.EncodePart(listener.Routes(routes, listener.UnknownHost(view.scope.RegistryOnly))))
		d.routes = xds.Assemble(xds.RouteType, routes, append(b.parts, frame))
	}
	return d
}

func (b *doorBuilder) gather() {
	for _, c := range b.claims.All() {
		if !b.socket.Bound {
			b.socket = c.socket
		}
		b.http = b.http || c.host != nil && !c.passive
		if c.host != nil && c.host.message == nil {
			b.parts = append(b.parts, c.host.part)
		}
		if len(c.chains) > 0 || c.host != nil && c.host.message != nil {
			b.ranked = append(b.ranked, c)
		}
	}
	slices.SortFunc(b.ranked, (*claim).compare)
	if len(b.ranked) > 0 && b.ranked[0].kubernetes() && b.ranked[0].alone != nil {
		// The address is a Service's own, and a rival's narrower match would take some of its traffic.
		best := b.ranked[0]
		b.ranked = slices.DeleteFunc(b.ranked, func(c *claim) bool { return c.alone != nil && c != best })
	}
	for _, c := range b.ranked {
		b.chains = append(b.chains, c.chains...)
		if c.host != nil && c.host.message != nil {
			b.addHost(c.host.message, c.host.part)
		}
	}
}

// addHost adds a virtual host without the domains that a better one has: Envoy rejects a repeat.
// The part, which may be nil, is the host as it stands.
func (b *doorBuilder) addHost(host *routev3.VirtualHost, part *xds.Part) {
	var free []string
	for _, domain := range host.GetDomains() {
		if !b.domains[domain] {
			b.domains[domain], free = true, append(free, domain)
		}
	}
	if len(free) == 0 {
		return
	}
	if part == nil || len(free) < len(host.GetDomains()) {
		host = proto.CloneOf(host)
		host.Domains = free
		part = hostPart(host)
	}
	b.parts = append(b.parts, part)
}

// routesName is the port's number, as in Istio, unless a Sidecar has put the listener elsewhere.
func (b *doorBuilder) routesName(listenerName string) string {
	usual := listener.Loopback(b.view.client.Families, b.socket.Port)
	if b.view.redirected {
		usual = listener.Wildcard(b.view.client.Families, b.socket.Port)
	}
	if b.socket.Address == usual.Address {
		return strconv.Itoa(int(b.socket.Port))
	}
	return listenerName
}
