package listener

import (
	"net/netip"
	"slices"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/authz"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/registry"
)

// A Waypoint builds the inner listeners of one service, or of all the workloads, that a waypoint serves.
type Waypoint struct {
	inbound
	WaypointOptions
}

// WaypointOptions are what those listeners have in common.
type WaypointOptions struct {
	// TokenFilter is the name of the config of their filter for tokens.
	TokenFilter string
	// Draining has each connection closed after one request, so that its caller finds the new way.
	Draining bool
}

// Waypoint returns the builder of some listeners behind a waypoint's tunnels.
func (b *Builder) Waypoint(guards Guards, options WaypointOptions) Waypoint {
	return Waypoint{inbound{b.behindTunnel(), Server{Guards: guards}}, options}
}

// WaypointEnd returns the listener that ends a waypoint's tunnels.
func (b *Builder) WaypointEnd(families proxy.Families) *listenerv3.Listener {
	at := Wildcard(families, capture.TunnelPort)
	at.Bound = true
	l := at.listener()
	l.TrafficDirection, l.FilterChains = corev3.TrafficDirection_INBOUND, []*listenerv3.FilterChain{hbone.WaypointTerminator(b.mesh)}
	return l
}

// Port returns the listener of one port of a service.
func (w Waypoint) Port(name string, protocol registry.Protocol, chains []Chain) *listenerv3.Listener {
	matched := w.Outbound(Socket{Address: netip.IPv6Loopback()}, chains) // only for its chains and their inspectors
	l := hbone.Inner(name)
	l.FilterChains, l.DefaultFilterChain = matched.GetFilterChains(), matched.GetDefaultFilterChain()
	if slices.ContainsFunc(chains, func(c Chain) bool { return c.Match.SNI != "" }) || !protocol.IsHTTP() && authz.NeedSNI(w.Policies) {
		w.inspectTLS(l)
	}
	if protocol == registry.ProtocolAuto {
		w.inspectHTTP(l)
	}
	if l.GetContinueOnListenerFiltersTimeout() && protocol != registry.ProtocolTLS {
		w.limitInspection(l, Port{Inbound: cluster.Inbound{Protocol: protocol}})
	}
	return l
}

// Routed returns the filters that put a port's requests through the policies, and then the routes of that name.
func (w Waypoint) Routed(port registry.Port, routes string) Filters {
	manager := w.guardedManager(routes, port)
	manager.RouteSpecifier = byRDS(routes)
	return Filters{typed.NetworkFilter(connectionManager, manager)}
}

// Forwarded returns the filters that put a port's connections through the policies.
func (w Waypoint) Forwarded(port uint16, f Forwarding) Filters {
	return w.TCP(w.guardTCP(f, port, w.trust()))
}

func (w Waypoint) guardedManager(name string, port registry.Port) *hcmv3.HttpConnectionManager {
	phases := w.guardHTTP(w.mesh, port.Number, w.trust())
	phases.Authentication = jwtauthn.Renamed(phases.Authentication, w.TokenFilter)
	phases.Traffic = []*hcmv3.HttpFilter{faultFilter, corsFilter}
	if port.Protocol == registry.ProtocolGRPCWeb {
		phases.Traffic = append(phases.Traffic, grpcWebFilter)
	}
	manager := w.manager(name, phases)
	w.completeGuards(manager, port.Number, w.trust())
	hbone.SetClientCert(manager)
	manager.ServerName, manager.Http2ProtocolOptions = "istio-envoy", &corev3.Http2ProtocolOptions{AllowConnect: true}
	if w.Draining {
		manager.CommonHttpProtocolOptions = &corev3.HttpProtocolOptions{IdleTimeout: w.idleTimeout(), MaxRequestsPerConnection: wrapperspb.UInt32(1)}
	}
	return manager
}

// Workloads returns a listener for the traffic that is addressed to pods. An opaque one takes it all as TCP.
func (w Waypoint) Workloads(name string, opaque bool) *listenerv3.Listener {
	noted := func(filters Filters) Filters { return append(Filters{hbone.NoteWorkload}, filters...) }
	chains := []Chain{{Filters: noted(w.Forwarded(0, To(hbone.OriginateToWorkload)))}}
	if opaque {
		return w.Port(name, registry.ProtocolTCP, chains)
	}
	manager := w.guardedManager(name, registry.Port{})
	host := &routev3.VirtualHost{Name: name, Domains: []string{"*"}, Routes: []*routev3.Route{everyRequestTo(hbone.OriginateToWorkload)}}
	manager.RouteSpecifier = &hcmv3.HttpConnectionManager_RouteConfig{RouteConfig: Routes(name, host)}
	requests := Chain{Match: Match{HTTP: true}, Filters: noted(Filters{typed.NetworkFilter(connectionManager, manager)})}
	return w.Port(name, registry.ProtocolAuto, append(chains, requests))
}

// WorkloadRoutes returns a waypoint's routes for the tunnels to one pod, given the cluster of each of the two
// [Waypoint.Workloads] listeners.
func WorkloadRoutes(opaquePorts []uint16, opaque, inspected string) (routes []*routev3.Route) {
	for _, port := range proxyPorts {
		routes = append(routes, hbone.Refusal(port))
	}
	for _, port := range opaquePorts {
		routes = append(routes, hbone.Route(port, opaque))
	}
	return append(routes, hbone.Route(0, inspected))
}
