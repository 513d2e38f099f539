package served

import (
	"net/netip"
	"slices"
	"strings"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/xds"
)

// A Connection is what a listener's chains can match of one.
type Connection struct {
	Address netip.Addr // invalid for one that the mesh does not know
	Port    uint16
	TLS     bool
	SNI     string
	ALPN    []string // that the client offers, or that is detected in plaintext
}

// WithHTTP returns the connection as one of plaintext HTTP.
func (conn Connection) WithHTTP() Connection {
	return Connection{Address: conn.Address, Port: conn.Port, ALPN: []string{protocolHTTP}}
}

// ChainFor returns the chain that takes an outbound connection, or the zero Chain if it is closed.
func (c Config) ChainFor(conn Connection) Chain {
	return c.ChainAt(c.outboundListener(conn.Address, conn.Port), conn)
}

// ChainAt is [Config.ChainFor] at one listener.
func (c Config) ChainAt(listener string, conn Connection) Chain { return conn.pick(c.Chains(listener)) }

func (c Config) outboundListener(dialled netip.Addr, port uint16) string {
	for _, address := range []netip.Addr{dialled, netip.IPv4Unspecified(), netip.IPv6Unspecified()} {
		name := listener.Socket{Address: address, Port: port}.Name()
		if _, found := c.Get(xds.ListenerType).Get(name); found {
			return name
		}
	}
	return "virtualOutbound"
}

// How well a chain meets one criterion. A closer match is more than unspecified.
const mismatch, unspecified = -1, 0

// pick does as Envoy does: each criterion keeps only the closest matches, and there is no going back.
func (conn Connection) pick(chains []Chain) (fallback Chain) {
	if last := len(chains) - 1; last >= 0 && chains[last].isDefault {
		fallback, chains = chains[last], chains[:last]
	}
	for _, closeness := range []func(*listenerv3.FilterChainMatch) int{conn.byPort, conn.byAddress, conn.byName, conn.byTransport, conn.byProtocol} {
		best := unspecified
		for _, chain := range chains {
			best = max(best, closeness(chain.match))
		}
		chains = slices.DeleteFunc(chains, func(chain Chain) bool { return closeness(chain.match) != best })
	}
	if len(chains) == 0 {
		return fallback
	}
	return chains[0]
}

func exactly(specified, met bool) int {
	switch {
	case !specified:
		return unspecified
	case met:
		return unspecified + 1
	}
	return mismatch
}

func (conn Connection) byPort(m *listenerv3.FilterChainMatch) int {
	return exactly(m.GetDestinationPort() != nil, m.GetDestinationPort().GetValue() == uint32(conn.Port))
}

func (conn Connection) byAddress(m *listenerv3.FilterChainMatch) int {
	best := exactly(len(m.GetPrefixRanges()) > 0, false)
	for _, subnet := range m.GetPrefixRanges() {
		if prefix := prefixOf(subnet); prefix.Contains(conn.Address) {
			best = max(best, prefix.Bits())
		}
	}
	return best
}

func (conn Connection) byName(m *listenerv3.FilterChainMatch) int {
	if len(m.GetServerNames()) == 0 {
		return unspecified
	}
	return closestName(m.GetServerNames(), conn.SNI)
}

func (conn Connection) byTransport(m *listenerv3.FilterChainMatch) int {
	return exactly(m.GetTransportProtocol() != "", (m.GetTransportProtocol() == transportTLS) == (conn.TLS || conn.SNI != ""))
}

func (conn Connection) byProtocol(m *listenerv3.FilterChainMatch) int {
	if i := slices.IndexFunc(conn.ALPN, func(offered string) bool { return slices.Contains(m.GetApplicationProtocols(), offered) }); i >= 0 {
		return len(conn.ALPN) - i
	}
	return exactly(len(m.GetApplicationProtocols()) > 0, false)
}

// closestName ranks a name itself above the wildcards that cover it, and those by their length.
func closestName(patterns []string, name string) int {
	best := mismatch
	for _, pattern := range patterns {
		if pattern == name {
			return len(name) + 1
		}
		if hostmatch.Covers(pattern, name) && len(pattern) <= len(name) {
			best = max(best, len(pattern))
		}
		if start, open := strings.CutSuffix(pattern, ":*"); open && strings.HasPrefix(name, start+":") { // an address with any port
			best = max(best, len(start))
		}
	}
	return best
}

// VirtualHostFor returns the virtual host of an HTTP chain that takes the requests for a name, or the zero one.
func (c Config) VirtualHostFor(chain Chain, name string) VirtualHost {
	return readHost(closestHost(decode[routev3.RouteConfiguration](c, xds.RouteType, chain.Routes), name))
}

func closestHost(table *routev3.RouteConfiguration, name string) (found *routev3.VirtualHost) {
	best := mismatch
	for _, host := range table.GetVirtualHosts() {
		if closeness := closestName(host.GetDomains(), name); closeness > best {
			found, best = host, closeness
		}
	}
	return found
}
