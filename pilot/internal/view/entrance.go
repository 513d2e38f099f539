package view

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/rulebook"
	"github.com/fairway-mesh/fairway/pilot/internal/rules"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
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

// A portBuilder makes the claims of one port of an entrance, on one egress listener.
type portBuilder struct {
	router
	ctx      *incr.Ctx
	key      *entranceKey
	entrance *entrance
	declared aggregate.Port
	protocol registry.Protocol
}

// borrowed reports whether the host has no addresses of its own, and is told apart by name only.
func (b portBuilder) borrowed() bool { return b.owner == nil || b.owner != b.target.service }

func (b portBuilder) build(egress rulebook.Egress) {
	shared := listener.Wildcard(b.client.Families, b.port)
	direct := egress.Direct || !b.key.redirected
	switch {
	case egress.Bind.IsValid() && (direct || !egress.Bind.IsUnspecified()):
		shared = listener.Socket{Address: egress.Bind, Port: b.port, Bound: direct}
	case direct:
		shared = listener.Loopback(b.client.Families, b.port)
	}
	// Only a redirected connection still has the address that the application dialled.
	byAddress := shared.Address.IsUnspecified() && !direct
	addresses, ranges, addressed := b.addresses()
	addressed = addressed && byAddress

	common := b.newClaim(shared)
	if b.protocol.IsHTTP() || b.protocol == registry.ProtocolAuto {
		common.host = b.virtualHost(addresses)
		common.passive = b.target.service == nil || addressed && !b.protocol.IsHTTP()
	}
	switch {
	case b.protocol.IsHTTP():
	case !addressed:
		common.chains = b.sharedChains()
	case b.borrowed():
	default:
		b.claimAddresses(addresses)
		for _, subnet := range ranges {
			common.chains = append(common.chains, b.ownChains(narrowing(subnet))...)
		}
		if b.protocol == registry.ProtocolTLS && len(b.declared.Addresses) == 0 && !b.owner.Owner.Kubernetes() {
			common.chains = b.sharedChains() // a client may know its real address instead of the automatic one
		}
	}
	reserved := b.key.redirected && shared.Address.IsUnspecified() && (b.port == capture.OutboundPort || b.port == capture.InboundPort) ||
		shared.Bound && rules.IsProxyPort(uint32(b.port))
	if !reserved && (common.host != nil || len(common.chains) > 0) {
		b.entrance.claims = append(b.entrance.claims, common)
	}
}

// narrowing returns no subnet for one of every address. Envoy ranks the two alike, and would pick
// between their chains by chance.
func narrowing(subnet netip.Prefix) netip.Prefix {
	if subnet.Bits() == 0 {
		return netip.Prefix{}
	}
	return subnet
}

func (b portBuilder) newClaim(at listener.Socket) *claim {
	c := &claim{listener: at.Name(), socket: at, hostname: b.hostname}
	if b.owner != nil {
		c.owner = b.owner.Owner
	}
	return c
}

// addresses returns where the client reaches the port, and whether the port is reached by address
// at all. It may be so with none left, when they are all of another IP family.
func (b portBuilder) addresses() (addresses []netip.Addr, ranges []netip.Prefix, addressed bool) {
	if b.target.service == nil {
		return nil, nil, false
	}
	owner := b.target.service.Owner
	for _, prefix := range b.declared.Addresses {
		if prefix.IsSingleIP() {
			addresses = append(addresses, prefix.Addr())
		} else if b.client.Families.Has(prefix.Addr()) {
			ranges = append(ranges, prefix)
		}
	}
	if b.key.dnsCapture || owner.Class == registry.ClassOther {
		addresses = append(addresses, b.declared.Allocated...)
	}
	addressed = len(addresses)+len(b.declared.Addresses) > 0 || owner.Headless()
	if b.borrowed() {
		return nil, nil, addressed && owner.Kubernetes()
	}
	if owner.Headless() && !b.protocol.IsHTTP() {
		addresses = slices.Clone(b.podAddresses.Get(b.ctx, b.owner))
	}
	return slices.DeleteFunc(addresses, func(a netip.Addr) bool { return !b.client.Families.Has(a) }), ranges, addressed
}

// listPodAddresses returns the addresses behind a headless Service.
func (v *Views) listPodAddresses(c *incr.Ctx, service *aggregate.Service) (addresses []netip.Addr) {
	for _, e := range v.Registry.Endpoints(c, service) {
		// Whoever writes a slice could list a ClusterIP in it.
		if address, err := netip.ParseAddr(e.Address); err == nil && v.Registry.AddressHolder(c, address, v.LocalCluster) == nil {
			addresses = append(addresses, address)
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}

func (b portBuilder) name() string { return b.hostname + ":" + strconv.Itoa(int(b.port)) }

func (b portBuilder) virtualHost(addresses []netip.Addr) *virtualHost {
	host := &routev3.VirtualHost{Name: b.name(), Domains: b.key.names(), Routes: b.httpRoutes(), IncludeRequestAttemptCount: true}
	if len(host.GetRoutes()) == 0 {
		return nil
	}
	for _, address := range addresses {
		domain := address.String()
		if address.Is6() {
			domain = "[" + domain + "]"
		}
		if !b.owner.Owner.Headless() && !slices.Contains(host.GetDomains(), domain) {
			host.Domains = append(host.Domains, domain)
		}
	}
	if b.owner != nil && b.owner.Owner.Kubernetes() {
		return &virtualHost{part: hostPart(host)}
	}
	return &virtualHost{part: hostPart(host), message: host}
}

// claimAddresses gives the port a listener on each of its addresses.
func (b portBuilder) claimAddresses(addresses []netip.Addr) {
	if len(addresses) == 0 {
		return
	}
	chains := b.ownChains(netip.Prefix{})
	for _, address := range addresses {
		own := b.newClaim(listener.Socket{Address: address, Port: b.port})
		own.chains, own.alone = chains, encode(own.listener, b.listeners.Outbound(own.socket, chains))
		b.entrance.claims = append(b.entrance.claims, own)
	}
}

// ownChains take every connection to an address or a subnet that is the port's own.
func (b portBuilder) ownChains(subnet netip.Prefix) []listener.Chain {
	chains := b.ruleChains(subnet)
	forward := b.forward([]route.WeightedTarget{{Target: b.defaultTarget()}})
	switch {
	case b.protocol == registry.ProtocolAuto:
		chains = append(chains, listener.Chain{Match: listener.Match{Subnet: subnet, HTTP: true}, Filters: b.ownHTTP()})
	case b.protocol == registry.ProtocolTLS && len(b.owner.Owner.Hostnames) > 1: // they share the address
		chains = append(chains, listener.Chain{Match: listener.Match{Subnet: subnet, SNI: b.hostname}, Filters: forward})
	}
	return append(chains, listener.Chain{Match: listener.Match{Subnet: subnet}, Filters: forward})
}

// ownHTTP routes every request as the host's, whatever name it gives.
func (b portBuilder) ownHTTP() listener.Filters {
	if !slices.ContainsFunc(b.entrance.routes, named(b.name())) {
		host := &routev3.VirtualHost{Name: b.name(), Domains: []string{"*"}, Routes: b.httpRoutes(), IncludeRequestAttemptCount: true}
		b.entrance.routes = append(b.entrance.routes, encode(b.name(), listener.Routes(b.name(), host)))
	}
	return b.listeners.HTTP(b.hostname+"_"+strconv.Itoa(int(b.port)), b.name())
}

// sharedChains take what they can of a listener that other hosts have too: TLS by its server name,
// and anything else whole.
func (b portBuilder) sharedChains() []listener.Chain {
	forward := b.forward([]route.WeightedTarget{{Target: b.defaultTarget()}})
	if b.protocol != registry.ProtocolTLS {
		if b.borrowed() || b.declared.Displaced {
			return nil
		}
		return append(b.ruleChains(netip.Prefix{}), listener.Chain{Filters: forward})
	}
	chains := b.ruleChains(netip.Prefix{})
	for _, name := range b.key.names() {
		partial := strings.HasPrefix(name, "*") && !strings.HasPrefix(name, "*.") // Envoy would reject it
		if !partial && !strings.HasSuffix(name, ".") {
			chains = append(chains, listener.Chain{Match: listener.Match{SNI: name}, Filters: forward})
		}
	}
	return chains
}

// ruleChains are the VirtualService's: its TLS routes on a TLS port, and its TCP routes on any other.
func (b portBuilder) ruleChains(subnet netip.Prefix) (chains []listener.Chain) {
	if b.virtual == nil {
		return nil
	}
	for _, r := range route.L4(b.virtual.Spec, b.context()) {
		match := listener.Match{Subnet: subnet}
		if len(r.Subnets) > 0 {
			match.Subnet = cmp.Or(narrowing(r.Subnets[0]), subnet)
		}
		if len(r.SNI) == 0 && b.protocol != registry.ProtocolTLS {
			chains = append(chains, listener.Chain{Match: match, Filters: b.forward(r.Targets)})
		} else if b.protocol == registry.ProtocolTLS {
			for _, match.SNI = range r.SNI {
				chains = append(chains, listener.Chain{Match: match, Filters: b.forward(r.Targets)})
			}
		}
	}
	return chains
}

func (b portBuilder) forward(targets []route.WeightedTarget) listener.Filters {
	f := listener.Forwarding{Targets: targets, Connections: b.pools[targets[0].Cluster].Connections}
	for _, target := range targets {
		if pool, found := b.pools[target.Cluster]; found && pool.AnnouncesHTTP() {
			f.Opaque = true
		}
	}
	return b.listeners.TCP(f)
}
