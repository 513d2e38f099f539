package view

import (
	"net/netip"
	"slices"
	"strconv"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/rulebook"
	"github.com/fairway-mesh/fairway/pilot/internal/rules"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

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
