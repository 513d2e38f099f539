package listener

import (
	"net/netip"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// A Match picks outbound connections. The zero Match takes all that no other does.
type Match struct {
	Subnet netip.Prefix // of the destination
	SNI    string       // "*" for any TLS
	HTTP   bool         // plaintext HTTP
}

// A Chain is what a listener does with the connections of one match.
type Chain struct {
	Match   Match
	Filters Filters
	// ByDestination is set if its routes or clusters go by the address that was dialled.
	ByDestination bool
}

// Outbound returns a listener of chains. Of those with equal matches it keeps the first.
func (b *Builder) Outbound(at Socket, chains []Chain) *listenerv3.Listener {
	l := at.listener()
	l.TrafficDirection = corev3.TrafficDirection_OUTBOUND
	var kept []Chain
	taken := map[Match]bool{}
	var needsTLS, needsHTTP, needsDestination bool
	for _, chain := range chains {
		if taken[chain.Match] {
			continue
		}
		taken[chain.Match] = true
		needsTLS, needsHTTP, needsDestination = needsTLS || chain.Match.SNI != "", needsHTTP || chain.Match.HTTP, needsDestination || chain.ByDestination
		if chain.Match == (Match{}) {
			l.DefaultFilterChain = &listenerv3.FilterChain{Filters: chain.Filters}
		} else {
			kept, l.FilterChains = append(kept, chain), append(l.FilterChains, b.chain(chain, chain.Match.Subnet))
		}
	}
	l.FilterChains = append(l.FilterChains, b.fallThrough(kept)...)

	// Envoy closes all of a listener's connections when its listener filters change. So TLS on a shared
	// port does not wait for someone to declare that port HTTP.
	if needsTLS && at.Address.IsUnspecified() {
		needsHTTP, needsDestination = true, true
	}
	if needsDestination && !at.Bound {
		l.ListenerFilters = append(l.ListenerFilters, noteDestination)
	}
	if needsTLS {
		b.inspectTLS(l)
	}
	if needsHTTP {
		b.inspectHTTP(l)
	}
	return l
}

// chain returns a chain for some subnets in place of its own. An invalid one stands for every address.
func (b *Builder) chain(c Chain, subnets ...netip.Prefix) *listenerv3.FilterChain {
	match := new(listenerv3.FilterChainMatch)
	for _, subnet := range subnets {
		if subnet.IsValid() {
			match.PrefixRanges = append(match.PrefixRanges, typed.CIDR(subnet))
		}
	}
	switch m := c.Match; {
	case m.HTTP:
		match.TransportProtocol, match.ApplicationProtocols = transportPlain, b.plainHTTP()
	case m.SNI == "*":
		match.TransportProtocol = transportTLS
	case m.SNI != "":
		match.ServerNames = []string{m.SNI}
	}
	return &listenerv3.FilterChain{FilterChainMatch: match, Filters: c.Filters}
}

// Unknown returns the filters for a connection that belongs to no service.
func (b *Builder) Unknown(registryOnly bool) Filters {
	if registryOnly {
		return b.TCP(To(cluster.BlackHole))
	}
	return b.TCP(To(cluster.Passthrough))
}

// VirtualOutbound returns the listener that receives all redirected outbound connections, and
// hands each to the listener of its destination if there is one.
func (b *Builder) VirtualOutbound(families proxy.Families, registryOnly bool) *listenerv3.Listener {
	at := Wildcard(families, capture.OutboundPort)
	at.Bound = true
	l := b.Outbound(at, []Chain{{Filters: b.Unknown(registryOnly)}})
	l.Name, l.UseOriginalDst = "virtualOutbound", wrapperspb.Bool(true)
	b.refuseLoop(l, at.Port)
	return l
}

// refuseLoop drops connections aimed at a listener's own port, which would come back to it for ever.
func (b *Builder) refuseLoop(l *listenerv3.Listener, port uint16) {
	l.FilterChains = append(l.FilterChains, &listenerv3.FilterChain{
		Name:             l.GetName() + "-blackhole",
		FilterChainMatch: &listenerv3.FilterChainMatch{DestinationPort: wrapperspb.UInt32(uint32(port))},
		Filters:          b.TCP(To(cluster.BlackHole)),
	})
}
