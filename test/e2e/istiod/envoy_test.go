package istiod

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"testing"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

// An envoy is one sidecar's configuration. Its methods pick a listener, a filter chain and a virtual
// host by Envoy's documented rules.
type envoy struct {
	listeners   map[string]*listenerv3.Listener
	routes      map[string]*routev3.RouteConfiguration
	clusters    map[string]*clusterv3.Cluster
	assignments map[string]*endpointv3.ClusterLoadAssignment

	managers map[*listenerv3.FilterChain]*hcmv3.HttpConnectionManager
	outcomes map[outcomeKey]*outcome
}

func newEnvoy(t *testing.T, config xdstest.Config) *envoy {
	t.Helper()
	e := &envoy{
		listeners:   decodeAll[listenerv3.Listener](t, config, xds.ListenerType),
		routes:      decodeAll[routev3.RouteConfiguration](t, config, xds.RouteType),
		clusters:    decodeAll[clusterv3.Cluster](t, config, xds.ClusterType),
		assignments: decodeAll[endpointv3.ClusterLoadAssignment](t, config, xds.EndpointType),
	}
	e.findManagers(t)
	return e
}

func (e *envoy) findManagers(t *testing.T) {
	t.Helper()
	e.managers, e.outcomes = map[*listenerv3.FilterChain]*hcmv3.HttpConnectionManager{}, map[outcomeKey]*outcome{}
	for _, l := range e.listeners {
		if l.GetFilterChainMatcher() != nil {
			t.Fatalf("listener %s has a filter_chain_matcher, which this test cannot evaluate", l.GetName())
		}
		for _, chain := range chainsOf(l) {
			for _, filter := range chain.GetFilters() {
				if manager := new(hcmv3.HttpConnectionManager); filter.GetTypedConfig().UnmarshalTo(manager) == nil {
					e.managers[chain] = manager
				}
			}
		}
	}
}

func decodeAll[T any, P interface {
	*T
	proto.Message
}](t *testing.T, config xdstest.Config, typeURL string) map[string]P {
	t.Helper()
	all := map[string]P{}
	for name := range config[typeURL] {
		all[name] = new(T)
		config.Decode(t, name, all[name])
	}
	return all
}

func chainsOf(l *listenerv3.Listener) []*listenerv3.FilterChain {
	return append(slices.Clip(l.GetFilterChains()), l.GetDefaultFilterChain())
}

func socketOf(l *listenerv3.Listener) netip.AddrPort {
	socket := l.GetAddress().GetSocketAddress()
	address, _ := netip.ParseAddr(socket.GetAddress())
	return netip.AddrPortFrom(address, uint16(socket.GetPortValue()))
}

func prefixOf(r *corev3.CidrRange) netip.Prefix {
	return netip.PrefixFrom(netip.MustParseAddr(r.GetAddressPrefix()), int(r.GetPrefixLen().GetValue())).Masked()
}

// listenerFor returns the listener that gets a connection, or nil. Loopback is never redirected.
func (e *envoy) listenerFor(p probe) *listenerv3.Listener {
	direction, virtual := corev3.TrafficDirection_OUTBOUND, e.listeners["virtualOutbound"]
	if p.inbound {
		direction, virtual = corev3.TrafficDirection_INBOUND, e.listeners["virtualInbound"]
	}
	if p.to.Addr().IsLoopback() {
		virtual = nil
	}
	var exact, wildcard *listenerv3.Listener
	for _, l := range e.listeners {
		at, bound := socketOf(l), l.GetBindToPort() == nil || l.GetBindToPort().GetValue()
		switch {
		case at.Port() != p.to.Port() || l.GetTrafficDirection() != direction || virtual == nil && !bound:
		case at.Addr() == p.to.Addr():
			exact = l
		case at.Addr().IsUnspecified():
			wildcard = l
		}
	}
	return cmp.Or(exact, wildcard, virtual)
}

// inspects reports whether a listener has an inspector, "tls" or "http", read a port's first bytes.
func inspects(l *listenerv3.Listener, inspector string, port uint16) bool {
	return slices.ContainsFunc(l.GetListenerFilters(), func(f *listenerv3.ListenerFilter) bool {
		return lastWord(f.GetName()) == inspector+"_inspector" && !holds(f.GetFilterDisabled(), int32(port))
	})
}

func holds(p *listenerv3.ListenerFilterChainMatchPredicate, port int32) bool {
	if p.GetNotMatch() != nil {
		return !holds(p.GetNotMatch(), port)
	}
	if ports := p.GetDestinationPortRange(); ports != nil {
		return ports.GetStart() <= port && port < ports.GetEnd()
	}
	return p.GetAnyMatch() || slices.ContainsFunc(p.GetOrMatch().GetRules(), func(rule *listenerv3.ListenerFilterChainMatchPredicate) bool { return holds(rule, port) })
}

// chainFor returns the filter chain that gets a connection, or nil. Envoy keeps the chains that
// match one criterion most closely before it looks at the next, and never goes back.
func chainFor(l *listenerv3.Listener, p probe) *listenerv3.FilterChain {
	transport, name, protocols := "raw_buffer", "", []string(nil)
	switch {
	case p.opens == withTLS && inspects(l, "tls", p.to.Port()):
		transport, name, protocols = "tls", p.name, strings.Fields(p.alpn)
	case p.opens == withHTTP && inspects(l, "http", p.to.Port()):
		protocols = []string{"http/1.1"}
	}
	type match = *listenerv3.FilterChainMatch
	chains := l.GetFilterChains()
	narrow := func(fit func(match) int) {
		chains = closest(chains, func(chain *listenerv3.FilterChain) int { return fit(chain.GetFilterChainMatch()) })
	}
	narrow(func(m match) int { return exactFit(m.GetDestinationPort().GetValue(), uint32(p.to.Port())) })
	narrow(func(m match) int {
		return bestFit(m.GetPrefixRanges(), func(r *corev3.CidrRange) int {
			if !prefixOf(r).Contains(p.to.Addr()) {
				return noFit
			}
			return prefixOf(r).Bits()
		})
	})
	narrow(func(m match) int { return bestFit(m.GetServerNames(), func(n string) int { return nameFit(n, name) }) })
	narrow(func(m match) int { return exactFit(m.GetTransportProtocol(), transport) })
	narrow(func(m match) int {
		return bestFit(m.GetApplicationProtocols(), func(protocol string) int {
			if i := slices.Index(protocols, protocol); i >= 0 {
				return len(protocols) - i
			}
			return noFit
		})
	})
	if len(chains) == 0 {
		return l.GetDefaultFilterChain()
	}
	return chains[0]
}

func (e *envoy) routesOf(manager *hcmv3.HttpConnectionManager) *routev3.RouteConfiguration {
	return cmp.Or(manager.GetRouteConfig(), e.routes[manager.GetRds().GetRouteConfigName()])
}

// virtualHostFor returns the virtual host that gets a request, or nil.
func virtualHostFor(routes *routev3.RouteConfiguration, name string) *routev3.VirtualHost {
	hosts := closest(routes.GetVirtualHosts(), func(host *routev3.VirtualHost) int {
		return bestFit(host.GetDomains(), func(domain string) int { return nameFit(strings.ToLower(domain), name) })
	})
	if len(hosts) == 0 {
		return nil
	}
	return hosts[0]
}

// A fit says how closely a criterion matches. One that is not set fits with zero.
const noFit = -1

func closest[T any](candidates []T, fit func(T) int) (found []T) {
	best := 0
	for _, candidate := range candidates {
		if f := fit(candidate); f > best {
			best, found = f, []T{candidate}
		} else if f == best {
			found = append(found, candidate)
		}
	}
	return found
}

func bestFit[T any](criteria []T, fit func(T) int) int {
	if len(criteria) == 0 {
		return 0
	}
	best := noFit
	for _, criterion := range criteria {
		best = max(best, fit(criterion))
	}
	return best
}

func exactFit[T comparable](criterion, value T) int {
	var unset T
	switch criterion {
	case unset:
		return 0
	case value:
		return 1
	}
	return noFit
}

func nameFit(pattern, name string) int {
	suffix, wildcard := strings.CutPrefix(pattern, "*")
	switch {
	case pattern == name:
		return len(name) + 1
	case wildcard && len(name) > len(suffix) && strings.HasSuffix(name, suffix):
		return len(suffix)
	}
	return noFit
}
