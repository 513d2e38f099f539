package listener

import (
	"net/netip"
	"slices"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	statev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/set_filter_state/v3"
	setstatev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/set_filter_state/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/authz"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/observe"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/registry"
)

// The listeners, and their clusters, for what comes out of a sidecar's tunnels. A TCP port has to be spared
// the inspectors, since its server may speak first. A list of such ports in one listener's filters would
// close all its connections whenever it changed, so there are two, and the tunnel's routes choose.
const (
	TunnelInspected = "tunnel_inspected"
	TunnelOpaque    = "tunnel_opaque"
)

// behindTunnel returns the builder for the chains of an [hbone.Inner] listener.
func (b *Builder) behindTunnel() *Builder {
	inner := *b
	inner.tunnelled, inner.telemetry = true, b.telemetry.BehindTunnel(b.mesh)
	return &inner
}

// agentPorts are open to everyone, as the redirection never captures them.
var agentPorts = []uint16{capture.AgentPort, capture.HealthPort, capture.MetricsPort}

// proxyPorts are Envoy's own. Through a tunnel within a tunnel, a caller could hide its address.
var proxyPorts = []uint16{capture.OutboundPort, capture.InboundPort, capture.TunnelPort}

// Tunnelled is [Builder.Inbound] for the callers that come by HBONE. It also returns the ports for [TunnelRoutes].
func (b *Builder) Tunnelled(server Server, ports []Port, redirected bool) (listeners []*listenerv3.Listener, opaquePorts []uint16) {
	in := inbound{b.behindTunnel(), server}
	inspected, opaque := hbone.Inner(TunnelInspected), hbone.Inner(TunnelOpaque)
	needSNI := authz.NeedSNI(in.Policies)
	ports = slices.DeleteFunc(slices.Clone(ports), func(p Port) bool {
		return p.Socket.Bound && p.Socket.Address.IsLoopback() || slices.Contains(agentPorts, p.Port)
	})
	for _, port := range ports {
		if port.Protocol == registry.ProtocolTCP && !needSNI {
			opaquePorts, opaque.FilterChains = append(opaquePorts, port.Port), append(opaque.FilterChains, in.tunnelChains(port)...)
		} else {
			inspected.FilterChains = append(inspected.FilterChains, in.tunnelChains(port)...)
		}
	}
	// Either serves any other port too, so none is refused while it moves from one to the other.
	if redirected {
		inspected.FilterChains = append(inspected.FilterChains, in.tunnelChains(Port{})...)
		opaque.FilterChains = append(opaque.FilterChains, &listenerv3.FilterChain{Filters: in.tcp(Port{})})
		unobserved := b.With(Workload{Telemetry: new(observe.Telemetry)})
		for _, number := range agentPorts {
			chain := &listenerv3.FilterChain{FilterChainMatch: onPort(number), Filters: unobserved.TCP(To(cluster.InboundPassthrough))}
			opaquePorts, opaque.FilterChains = append(opaquePorts, number), append(opaque.FilterChains, chain)
		}
	}
	in.inspectTLS(inspected)
	in.inspectHTTP(inspected)
	in.limitInspection(inspected, slices.DeleteFunc(ports, func(p Port) bool { return slices.Contains(opaquePorts, p.Port) })...)
	// A listener needs a chain. This one closes its connections.
	inspected.DefaultFilterChain, opaque.DefaultFilterChain = &listenerv3.FilterChain{}, &listenerv3.FilterChain{}
	return []*listenerv3.Listener{inspected, opaque}, opaquePorts
}

// tunnelChains are the same under every PeerAuthentication: a tunnel is mutual TLS.
func (in inbound) tunnelChains(port Port) []*listenerv3.FilterChain {
	if port.Protocol.IsHTTP() {
		return []*listenerv3.FilterChain{{FilterChainMatch: onPort(port.Port), Filters: in.http(port)}}
	}
	chains := []*listenerv3.FilterChain{{FilterChainMatch: onPort(port.Port), Filters: in.tcp(port)}}
	if port.Protocol == registry.ProtocolAuto {
		// The application's own TLS may offer "http/1.1" too.
		plain, detected := onPort(port.Port), onPort(port.Port)
		plain.TransportProtocol, detected.TransportProtocol, detected.ApplicationProtocols = transportPlain, transportPlain, in.plainHTTP()
		chains = append(chains,
			&listenerv3.FilterChain{FilterChainMatch: plain, Filters: chains[0].GetFilters()},
			&listenerv3.FilterChain{FilterChainMatch: detected, Filters: in.http(port)})
	}
	return chains
}

func onPort(number uint16) *listenerv3.FilterChainMatch {
	if number == 0 {
		return &listenerv3.FilterChainMatch{}
	}
	return &listenerv3.FilterChainMatch{DestinationPort: wrapperspb.UInt32(uint32(number))}
}

// TunnelEnd returns the listener that ends HBONE at one of a workload's addresses. On the wildcard address
// it would also be handed the application's own connections to that port of any other host.
func (b *Builder) TunnelEnd(address netip.Addr) *listenerv3.Listener {
	l := Socket{Address: address, Port: capture.TunnelPort, Bound: true}.listener()
	l.Freebind = wrapperspb.Bool(true) // an IPv6 address may not be usable yet
	l.TrafficDirection, l.FilterChains = corev3.TrafficDirection_INBOUND, []*listenerv3.FilterChain{hbone.Terminator(b.mesh)}
	return l
}

// TunnelRoutes returns the routes of a sidecar's [Builder.TunnelEnd], which take its own addresses only.
func TunnelRoutes(addresses []netip.Addr, opaquePorts []uint16) *routev3.RouteConfiguration {
	var hosts []string
	for _, address := range addresses {
		if address.Is6() {
			hosts = append(hosts, "["+address.String()+"]")
		} else {
			hosts = append(hosts, address.String())
		}
	}
	var routes []*routev3.Route
	for _, port := range proxyPorts {
		routes = append(routes, hbone.Refusal(port))
	}
	for _, port := range opaquePorts {
		routes = append(routes, hbone.Route(port, TunnelOpaque))
	}
	return hbone.Routes(hosts, append(routes, hbone.Route(0, TunnelInspected)))
}

// NoteDialled goes before a TCP proxy whose cluster may go by [hbone.Destinations].
var NoteDialled = typed.NetworkFilter(typed.SetFilterState, &setstatev3.Config{
	OnNewConnection: []*statev3.FilterStateValue{destinationState, hbone.PoolByDestination},
})
