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
}

// Outbound returns a listener of chains. Of those with equal matches it keeps the first.
func (b *Builder) Outbound(at Socket, chains []Chain) *listenerv3.Listener {
	l := at.listener()
	l.TrafficDirection = corev3.TrafficDirection_OUTBOUND
	taken := map[Match]bool{}
	var needsTLS, needsHTTP bool
	for _, chain := range chains {
		if taken[chain.Match] {
			continue
		}
		taken[chain.Match] = true
		needsTLS, needsHTTP = needsTLS || chain.Match.SNI != "", needsHTTP || chain.Match.HTTP
		if chain.Match == (Match{}) {
			l.DefaultFilterChain = &listenerv3.FilterChain{Filters: chain.Filters}
		} else {
			l.FilterChains = append(l.FilterChains, &listenerv3.FilterChain{FilterChainMatch: chain.Match.proto(), Filters: chain.Filters})
		}
	}
	if needsTLS {
		b.inspectTLS(l)
	}
	if needsHTTP {
		b.inspectHTTP(l)
	}
	return l
}

func (m Match) proto() *listenerv3.FilterChainMatch {
	match := new(listenerv3.FilterChainMatch)
	if m.Subnet.IsValid() {
		match.PrefixRanges = []*corev3.CidrRange{typed.CIDR(m.Subnet)}
	}
	switch {
	case m.HTTP:
		match.TransportProtocol, match.ApplicationProtocols = transportPlain, plainHTTP
	case m.SNI == "*":
		match.TransportProtocol = transportTLS
	case m.SNI != "":
		match.ServerNames = []string{m.SNI}
	}
	return match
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
