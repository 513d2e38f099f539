package served

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	tcpproxyv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/xds"
)

// A Chain is what a listener does with the connections of one match.
type Chain struct {
	Routes string  // the name of its route configuration, if that is sent apart
	Shares []Share // if it passes on bytes

	message   *listenerv3.FilterChain
	match     *listenerv3.FilterChainMatch
	inline    *routev3.RouteConfiguration
	isDefault bool
}

// Chains returns those of a listener, the default one last, or nil if the proxy has no such listener.
func (c Config) Chains(listener string) []Chain {
	return chainsOf(decode[listenerv3.Listener](c, xds.ListenerType, listener))
}

func chainsOf(l *listenerv3.Listener) (chains []Chain) {
	if manager := unpack[hcmv3.HttpConnectionManager](l.GetApiListener().GetApiListener()); manager != nil {
		return []Chain{{Routes: manager.GetRds().GetRouteConfigName()}}
	}
	for _, chain := range l.GetFilterChains() {
		chains = append(chains, readChain(chain))
	}
	if chain := l.GetDefaultFilterChain(); chain != nil {
		chains = append(chains, readChain(chain))
		chains[len(chains)-1].isDefault = true
	}
	return chains
}

func readChain(in *listenerv3.FilterChain) Chain {
	chain := Chain{message: in, match: in.GetFilterChainMatch()}
	for _, filter := range in.GetFilters() {
		if manager := unpack[hcmv3.HttpConnectionManager](filter.GetTypedConfig()); manager != nil {
			chain.Routes, chain.inline = manager.GetRds().GetRouteConfigName(), manager.GetRouteConfig()
		}
		if tcp := unpack[tcpproxyv3.TcpProxy](filter.GetTypedConfig()); tcp != nil {
			if tcp.GetCluster() != "" {
				chain.Shares = []Share{{tcp.GetCluster(), 1}}
			}
			for _, weighted := range tcp.GetWeightedClusters().GetClusters() {
				chain.Shares = append(chain.Shares, Share{weighted.GetName(), float64(weighted.GetWeight())})
			}
			inPercent(chain.Shares)
		}
	}
	return chain
}

// InlineRoutes returns the routes that an HTTP chain holds itself.
func (c Chain) InlineRoutes() (routes []Route) {
	for _, host := range c.inline.GetVirtualHosts() {
		routes = append(routes, readHost(host).Routes...)
	}
	return routes
}

// Match says which connections the chain takes.
func (c Chain) Match() string {
	var conditions []string
	if port := c.match.GetDestinationPort(); port != nil {
		conditions = append(conditions, fmt.Sprint("port ", port.GetValue()))
	}
	for _, subnet := range c.match.GetPrefixRanges() {
		conditions = append(conditions, "to "+prefixOf(subnet).String())
	}
	if names := c.match.GetServerNames(); len(names) > 0 {
		conditions = append(conditions, "SNI "+strings.Join(names, " "))
	}
	switch c.match.GetTransportProtocol() {
	case transportTLS:
		conditions = append(conditions, "TLS")
	case transportPlain:
		conditions = append(conditions, "plaintext")
	}
	switch protocols := c.match.GetApplicationProtocols(); {
	case slices.Contains(protocols, protocolHTTP):
		conditions = append(conditions, "HTTP")
	case len(protocols) > 0:
		conditions = append(conditions, "ALPN "+strings.Join(protocols, " "))
	}
	if len(conditions) == 0 {
		return "any"
	}
	return strings.Join(conditions, ", ")
}

// What Envoy's listener filters detect.
const (
	transportTLS   = "tls"
	transportPlain = "raw_buffer"
	protocolHTTP   = "http/1.1"
)

// A cidr is a range in the form of either of Envoy's APIs.
type cidr interface {
	GetAddressPrefix() string
	GetPrefixLen() *wrapperspb.UInt32Value
}

func prefixOf(subnet cidr) netip.Prefix {
	address, _ := netip.ParseAddr(subnet.GetAddressPrefix())
	return netip.PrefixFrom(address, int(subnet.GetPrefixLen().GetValue()))
}
