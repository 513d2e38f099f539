package lazy

import (
	"net/netip"
	"slices"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	httpinspectorv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/http_inspector/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	tcpproxyv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"
	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/xds"
)

// An entry is one listener that the control plane has sent.
type entry struct {
	resource *xds.Resource // unpacked once it is given
	shape
	given  bool     // Envoy has been sent it
	routes []string // those that it names, once it is given
	holds  *holds   // nil unless its connections have had to wait for it
}

// A shape is how a listener takes connections.
type shape struct {
	// only is the one destination of an outbound listener that is handed its connections. No other kind can be held back.
	only netip.AddrPort
	// wildcards are the ports, with an unspecified address, of which it takes what no other listener does.
	wildcards []netip.AddrPort
	// handedOutbound says that it serves only the outbound connections which are handed to it.
	handedOutbound bool
	redirects      bool                    // it takes redirected outbound connections, and hands them on
	detectsHTTP    bool                    // it waits for a client's first bytes
	unknown        *listenerv3.FilterChain // what it then does with those for which there is no listener
	matched        []netip.Addr            // the single addresses that a wildcard's chains match
}

// shapeOf returns the zero shape for a listener that does not decode. Envoy then gets it, and says what is wrong.
func shapeOf(r *xds.Resource) (s shape) {
	var l listenerv3.Listener
	if proto.Unmarshal(r.Bytes(), &l) != nil {
		return s
	}
	outbound := l.GetTrafficDirection() == corev3.TrafficDirection_OUTBOUND
	if outbound && l.GetUseOriginalDst().GetValue() {
		s.redirects, s.unknown = true, l.GetDefaultFilterChain()
	}
	s.handedOutbound = outbound && l.GetBindToPort() != nil && !l.GetBindToPort().GetValue()
	for _, filter := range l.GetListenerFilters() {
		s.detectsHTTP = s.detectsHTTP || filter.GetTypedConfig().MessageIs((*httpinspectorv3.HttpInspector)(nil))
	}
	addresses := []netip.AddrPort{socketOf(l.GetAddress())}
	for _, other := range l.GetAdditionalAddresses() {
		addresses = append(addresses, socketOf(other.GetAddress()))
	}
	if first := addresses[0]; len(addresses) == 1 && s.handedOutbound && first.IsValid() && !first.Addr().IsUnspecified() {
		s.only = first
		return s
	}
	s.wildcards = slices.DeleteFunc(addresses, func(at netip.AddrPort) bool { return !at.Addr().IsUnspecified() })
	for _, chain := range l.GetFilterChains() {
		for _, subnet := range chain.GetFilterChainMatch().GetPrefixRanges() {
			if address, err := netip.ParseAddr(subnet.GetAddressPrefix()); err == nil && int(subnet.GetPrefixLen().GetValue()) == address.BitLen() {
				s.matched = append(s.matched, address)
			}
		}
	}
	return s
}

// socketOf returns an invalid address for one that is no IP address and port.
func socketOf(address *corev3.Address) netip.AddrPort {
	ip, _ := netip.ParseAddr(address.GetSocketAddress().GetAddress())
	return netip.AddrPortFrom(ip, uint16(address.GetSocketAddress().GetPortValue()))
}

// references are what a listener needs beside it.
type references struct {
	routes   []string
	clusters []string // those that it does not ask for
}

func referencesOf(r *xds.Resource) (found references) {
	var l listenerv3.Listener
	if proto.Unmarshal(r.Bytes(), &l) != nil {
		return found
	}
	for _, chain := range append(l.GetFilterChains(), l.GetDefaultFilterChain()) {
		for _, filter := range chain.GetFilters() {
			var manager hcmv3.HttpConnectionManager
			var tcp tcpproxyv3.TcpProxy
			switch config := filter.GetTypedConfig(); {
			case config.UnmarshalTo(&manager) == nil && manager.GetRds() != nil:
				found.routes = append(found.routes, manager.GetRds().GetRouteConfigName())
			case config.UnmarshalTo(&tcp) != nil || tcp.GetOnDemand() != nil:
			case tcp.GetCluster() != "":
				found.clusters = append(found.clusters, tcp.GetCluster())
			default:
				for _, share := range tcp.GetWeightedClusters().GetClusters() {
					found.clusters = append(found.clusters, share.GetName())
				}
			}
		}
	}
	return found
}
