package listener

import (
	"slices"
	"strconv"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	grpcwebv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/grpc_web/v3"
	originaldstv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/original_dst/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/authz"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/filters"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/registry"
)

// A Server is a workload that takes inbound connections.
type Server struct {
	Families       proxy.Families
	NoSDS          bool
	Authentication peerauthn.Authentication
	Policies       []*authzpolicy.Object
}

// A Port is one port of a server.
type Port struct {
	cluster.Inbound
	ServicePort uint16
	Socket      Socket // its own, if its connections are not redirected
}

// inbound builds the chains of one server.
type inbound struct {
	*Builder
	Server
	httpPolicy    []*hcmv3.HttpFilter
	networkPolicy Filters
}

// Inbound returns a server's listeners: one for each port that has its own socket and, if its
// traffic is redirected, one for all other ports.
func (b *Builder) Inbound(server Server, ports []Port, redirected bool) (listeners []*listenerv3.Listener) {
	in := inbound{b, server, authz.HTTPFilters(server.Policies, b.trust()), authz.NetworkFilters(server.Policies, b.trust())}
	var captured []Port
	for _, port := range ports {
		if port.Socket.Bound {
			listeners = append(listeners, in.direct(port))
		} else if port.Port != capture.InboundPort {
			captured = append(captured, port)
		}
	}
	if redirected {
		listeners = append(listeners, in.virtual(captured))
	}
	return listeners
}

func (b *Builder) trust() authz.Trust { return b.mesh.TrustDomains() }

func (in inbound) direct(port Port) *listenerv3.Listener {
	l := port.Socket.listener()
	l.TrafficDirection, l.FilterChains = corev3.TrafficDirection_INBOUND, in.chains(port, in.mode(port.Port))
	if in.mode(port.Port) != peerauthn.Disable {
		in.inspectTLS(l)
	}
	if port.Protocol == registry.ProtocolAuto {
		in.inspectHTTP(l)
	}
	return l
}

func (in inbound) virtual(ports []Port) *listenerv3.Listener {
	at := Wildcard(in.Families, capture.InboundPort)
	at.Bound = true
	l := at.listener()
	l.Name, l.TrafficDirection = "virtualInbound", corev3.TrafficDirection_INBOUND
	l.ListenerFilters = append(l.ListenerFilters, listenerFilter("envoy.filters.listener.original_dst", &originaldstv3.OriginalDst{}))
	in.refuseLoop(l, at.Port)

	var plain, declared []uint16
	add := func(number uint16, port Port) {
		for _, chain := range in.chains(port, in.mode(number)) {
			if number != 0 {
				chain.FilterChainMatch.DestinationPort = wrapperspb.UInt32(uint32(number))
			}
			l.FilterChains = append(l.FilterChains, chain)
		}
		if number != 0 && in.mode(number) == peerauthn.Disable {
			plain = append(plain, number)
		}
		if port.Protocol != registry.ProtocolAuto {
			declared = append(declared, number)
		}
	}
	for _, port := range ports {
		add(port.Port, port)
	}
	for _, number := range in.Authentication.Exceptions() {
		if number != at.Port && !slices.ContainsFunc(ports, func(p Port) bool { return p.Port == number }) {
			add(number, Port{})
		}
	}
	add(0, Port{})
	in.inspectTLS(l, plain...)
	in.inspectHTTP(l, declared...)
	return l
}

// mode returns what a port accepts. Without certificates the server can only take plaintext.
func (in inbound) mode(port uint16) peerauthn.Mode {
	mode := in.Authentication.On(port)
	if in.NoSDS && mode == peerauthn.Permissive {
		return peerauthn.Disable
	}
	return mode
}

var meshHTTP = []string{mtls.ALPNHTTP10, mtls.ALPNHTTP11, mtls.ALPNHTTP2}

// chains returns a port's chains. Envoy does not fall back from a port's own chains to the others,
// so a connection that matches none of them is closed.
func (in inbound) chains(port Port, mode peerauthn.Mode) (chains []*listenerv3.FilterChain) {
	if mode == peerauthn.Strict && in.NoSDS {
		return []*listenerv3.FilterChain{{FilterChainMatch: &listenerv3.FilterChainMatch{}, Filters: in.TCP(To(cluster.BlackHole))}}
	}
	add := func(transport string, alpn []string, socket *corev3.TransportSocket, filters Filters) {
		match := &listenerv3.FilterChainMatch{TransportProtocol: transport, ApplicationProtocols: alpn}
		chains = append(chains, &listenerv3.FilterChain{FilterChainMatch: match, TransportSocket: socket, Filters: filters})
	}
	clients := mtls.Peers{TrustDomains: in.mesh.TrustDomains()}
	secured, open := mode != peerauthn.Disable, mode != peerauthn.Strict

	if port.Protocol.IsHTTP() || port.Protocol == registry.ProtocolAuto {
		var overTLS, inPlain []string // nil matches anything
		if port.Protocol == registry.ProtocolAuto {
			overTLS, inPlain = meshHTTP, plainHTTP
		}
		if secured {
			add(transportTLS, overTLS, mtls.Server(clients, "h2", "http/1.1"), in.http(port))
		}
		if open {
			add(transportPlain, inPlain, nil, in.http(port))
		}
	}
	if !port.Protocol.IsHTTP() {
		forwarding := To(port.Name())
		forwarding.Before.Authorization = in.networkPolicy
		tcp := in.TCP(forwarding)
		switch mode {
		case peerauthn.Strict:
			add(transportTLS, nil, mtls.Server(clients), tcp)
		case peerauthn.Permissive:
			add(transportTLS, []string{mtls.ALPNMesh}, mtls.Server(clients), tcp)
		}
		if open {
			add(transportTLS, nil, nil, tcp) // the application's own TLS
			add(transportPlain, nil, nil, tcp)
		}
	}
	return chains
}

var grpcWebFilter = typed.HTTPFilter("envoy.filters.http.grpc_web", &grpcwebv3.GrpcWeb{})

func (in inbound) http(port Port) Filters {
	phases := filters.HTTP{Authorization: in.httpPolicy}
	if port.Protocol == registry.ProtocolGRPCWeb {
		phases.Traffic = append(phases.Traffic, grpcWebFilter)
	}
	route := everyRequestTo(port.Name())
	if port.Protocol != registry.ProtocolGRPC && port.Protocol != registry.ProtocolGRPCWeb {
		// The application may close an idle connection just as a request is put on it.
		route.GetRoute().RetryPolicy = &routev3.RetryPolicy{RetryOn: "reset-before-request", NumRetries: wrapperspb.UInt32(2)}
	}
	host := &routev3.VirtualHost{Name: "inbound|http|" + strconv.Itoa(int(port.ServicePort)), Domains: []string{"*"}, Routes: []*routev3.Route{route}}

	statPrefix := cluster.InboundPassthrough
	if port.Port != 0 {
		statPrefix = "inbound_" + Wildcard(in.Families, port.Port).Name()
	}
	manager := in.manager(statPrefix, phases)
	manager.RouteSpecifier = &hcmv3.HttpConnectionManager_RouteConfig{RouteConfig: Routes(port.Name(), host)}
	manager.ServerName = "istio-envoy"
	manager.ForwardClientCertDetails = hcmv3.HttpConnectionManager_APPEND_FORWARD
	manager.SetCurrentClientCertDetails = &hcmv3.HttpConnectionManager_SetCurrentClientCertDetails{Subject: wrapperspb.Bool(true), Uri: true, Dns: true}
	return Filters{typed.NetworkFilter(connectionManager, manager)}
}
