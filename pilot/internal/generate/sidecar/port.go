package sidecar

import (
	"net/netip"
	"slices"
	"strconv"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A portBuilder makes the listener parts of one port of a host, on one egress listener.
type portBuilder struct {
	view.RouteBuilder
	generator *Generator
	listeners *listener.Builder
	ctx       *incr.Ctx
	key       *hostKey
	built     *hostListeners
	declared  aggregate.Port
	protocol  registry.Protocol
}

// byNameOnly reports whether the host has no addresses of its own, and is told apart by name only.
func (b portBuilder) byNameOnly() bool { return b.Service == nil || b.Service != b.Target.Service }

func (b portBuilder) build(egress sidecarscope.Binding) {
	shared := listener.Wildcard(b.Client.Families, b.Port)
	direct := egress.Direct || !b.key.redirected
	switch {
	case egress.Bind.IsValid() && (direct || !egress.Bind.IsUnspecified()):
		shared = listener.Socket{Address: egress.Bind, Port: b.Port, Bound: direct}
	case direct:
		shared = listener.Loopback(b.Client.Families, b.Port)
	}
	shared.Uncaptured = direct && b.key.redirected
	// Only a redirected connection still has the address that the application dialled.
	byAddress := shared.Address.IsUnspecified() && !direct
	addresses, ranges, addressed := b.addresses()
	addressed = addressed && byAddress

	common := b.newPart(shared)
	if b.protocol.IsHTTP() || b.protocol == registry.ProtocolAuto {
		common.host = b.virtualHost(addresses)
		common.passive = b.Target.Service == nil || addressed && len(ranges) == 0 && !b.protocol.IsHTTP()
		common.guarded = b.key.unserved || addressed && b.Target.Service.Owner.Kubernetes()
	}
	if b.protocol.IsHTTP() && addressed && !b.byNameOnly() && b.Service.Owner.Headless() {
		pods := b.generator.PodAddresses(b.ctx, b.Service)
		common.podRoute, common.guarded = encodePodRoute(pods.Verified, b.DefaultTarget()), len(pods.Verified) == len(pods.All)
	}
	switch {
	case b.protocol.IsHTTP():
	case !addressed:
		common.chains = b.sharedChains()
		// An address that a Sidecar binds stands for the host, whatever name a client gives.
		bound := egress.Bind.IsValid() && !egress.Bind.IsUnspecified() && !b.byNameOnly()
		if bound && b.protocol == registry.ProtocolTLS {
			common.chains = append(common.chains, b.ownChains(netip.Prefix{})...)
		}
		if len(common.chains) > 0 && (byAddress && b.protocol == registry.ProtocolTCP || bound && b.protocol == registry.ProtocolAuto) {
			common.wholePortTargets = b.restTargets()
		}
	case b.byNameOnly():
	default:
		b.listenOn(addresses)
		for _, subnet := range ranges {
			common.chains = append(common.chains, b.rangeChains(narrowing(subnet))...)
			if subnet.Bits() == 0 && b.protocol == registry.ProtocolTCP {
				common.wholePortTargets = b.restTargets()
			}
		}
		if b.protocol == registry.ProtocolTLS && len(b.declared.Addresses) == 0 && !b.Service.Owner.Kubernetes() {
			common.chains = b.sharedChains() // a client may know its real address instead of the automatic one
		}
	}
	reserved := b.key.redirected && shared.Address.IsUnspecified() && (b.Port == capture.OutboundPort || b.Port == capture.InboundPort) ||
		shared.Bound && sidecarscope.IsProxyPort(uint32(b.Port))
	if !reserved && (common.host != nil || len(common.chains) > 0) {
		b.built.parts = append(b.built.parts, common)
		b.separateHost(common)
	}
}

func (b portBuilder) newPart(at listener.Socket) *listenerPart {
	part := &listenerPart{listener: at.Name(), socket: at, hostname: b.Hostname, coversNames: b.generator.Registry.CoversNames(b.Hostname)}
	if b.Service != nil {
		part.owner = b.Service.Owner
	}
	return part
}

// addresses returns where the client reaches the port, and whether the port is reached by address
// at all. addressed is true even if none is returned, when all are of another IP family.
func (b portBuilder) addresses() (addresses []netip.Addr, ranges []netip.Prefix, addressed bool) {
	if b.Target.Service == nil {
		return nil, nil, false
	}
	owner := b.Target.Service.Owner
	for _, prefix := range b.declared.Addresses {
		if prefix.IsSingleIP() {
			addresses = append(addresses, prefix.Addr())
		} else if b.Client.Families.Has(prefix.Addr()) {
			ranges = append(ranges, prefix)
		}
	}
	if b.key.dnsCapture || owner.Class == registry.ClassOther {
		addresses = append(addresses, b.declared.Allocated...)
	}
	addressed = len(addresses)+len(b.declared.Addresses) > 0 || owner.Headless()
	if b.byNameOnly() {
		return nil, nil, addressed && owner.Kubernetes()
	}
	if owner.Headless() && !b.protocol.IsHTTP() {
		addresses = slices.Clone(b.generator.PodAddresses(b.ctx, b.Service).All)
	}
	return slices.DeleteFunc(addresses, func(a netip.Addr) bool { return !b.Client.Families.Has(a) }), ranges, addressed
}

func (b portBuilder) name() string { return b.Hostname + ":" + strconv.Itoa(int(b.Port)) }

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
		if !b.Service.Owner.Headless() && !slices.Contains(host.GetDomains(), domain) {
			host.Domains = append(host.Domains, domain)
		}
	}
	// A Kubernetes Service's domains are reserved, and the names of a plain hostname have one owner.
	_, err := netip.ParseAddr(b.Hostname)
	onlyNames := len(addresses) == 0 && err != nil && !hostmatch.IsWildcard(b.Hostname)
	podsOfAlias := b.Service != nil && b.byNameOnly() && b.Target.Service.Owner.Headless() // these are not reserved
	if !podsOfAlias && (onlyNames || b.Service != nil && b.Service.Owner.Kubernetes()) {
		return &virtualHost{part: encodeHost(host)}
	}
	return &virtualHost{part: encodeHost(host), message: host}
}

// listenOn gives the port a listener on each of its addresses.
func (b portBuilder) listenOn(addresses []netip.Addr) {
	if len(addresses) == 0 {
		return
	}
	chains := b.ownChains(netip.Prefix{})
	var byName []listener.Chain
	if b.protocol == registry.ProtocolTLS && !b.Service.Owner.Kubernetes() {
		byName = b.nameChains(netip.Prefix{})
	}
	for _, address := range addresses {
		own := b.newPart(listener.Socket{Address: address, Port: b.Port})
		own.chains, own.nameChains = chains, byName
		own.exclusive = encodeForAddress(b.key.own, b.listeners.Outbound(own.socket, chains))
		b.built.parts = append(b.built.parts, own)
	}
}
