package listener

import (
	"net/netip"
	"slices"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	ondemandv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/on_demand/v3"
	proxyprotocolv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/proxy_protocol/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	tcpproxyv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// loadTimeout is how long a call waits for its cluster. A DNS cluster's lookup may take 7 s for each IP family.
var loadTimeout = durationpb.New(15 * time.Second)

var (
	onDemandFilter = typed.HTTPFilter(route.OnDemandFilter, &ondemandv3.OnDemand{Odcds: &ondemandv3.OnDemandCds{Source: typed.ADS(), Timeout: loadTimeout}})
	tcpOnDemand    = &tcpproxyv3.TcpProxy_OnDemand{OdcdsConfig: typed.ADS(), Timeout: loadTimeout}
)

func (b *Builder) clusterLoaders() []*hcmv3.HttpFilter {
	if !b.onDemand {
		return nil
	}
	return []*hcmv3.HttpFilter{onDemandFilter}
}

// loadsClusters reports whether a TCP proxy asks for its clusters. It would wait in vain for one that is
// missing, so then it asks for none, and the agent gives Envoy the others along with the listener.
func (b *Builder) loadsClusters(targets []route.WeightedTarget) bool {
	return b.onDemand && !slices.ContainsFunc(targets, func(t route.WeightedTarget) bool {
		return t.Missing || t.Cluster == cluster.Passthrough || t.Cluster == cluster.BlackHole
	})
}

// Hold returns a chain that keeps the connections to an address waiting until Envoy has a cluster, and then
// passes them to it. It counts and logs nothing. A port of zero stands for the listener's own.
func Hold(to netip.AddrPort, clusterName, statPrefix string) *listenerv3.FilterChain {
	match := &listenerv3.FilterChainMatch{PrefixRanges: []*corev3.CidrRange{typed.CIDR(netip.PrefixFrom(to.Addr(), to.Addr().BitLen()))}}
	if to.Port() != 0 {
		match.DestinationPort = wrapperspb.UInt32(uint32(to.Port()))
	}
	tcp := &tcpproxyv3.TcpProxy{
		StatPrefix: statPrefix, ClusterSpecifier: &tcpproxyv3.TcpProxy_Cluster{Cluster: clusterName},
		OnDemand: tcpOnDemand, IdleTimeout: durationpb.New(0),
	}
	return &listenerv3.FilterChain{FilterChainMatch: match, Filters: Filters{typed.NetworkFilter("envoy.filters.network.tcp_proxy", tcp)}}
}

// Replay returns a listener on a Unix socket, which hands each connection to the listener of the destination
// in its PROXY header, or if there is none to a chain.
func Replay(name, socket string, unknown *listenerv3.FilterChain) *listenerv3.Listener {
	return &listenerv3.Listener{
		Name: name, StatPrefix: name, TrafficDirection: corev3.TrafficDirection_OUTBOUND,
		Address:            &corev3.Address{Address: &corev3.Address_Pipe{Pipe: &corev3.Pipe{Path: socket, Mode: 0o600}}},
		UseOriginalDst:     wrapperspb.Bool(true),
		ListenerFilters:    []*listenerv3.ListenerFilter{listenerFilter("envoy.filters.listener.proxy_protocol", &proxyprotocolv3.ProxyProtocol{})},
		DefaultFilterChain: unknown,
	}
}
