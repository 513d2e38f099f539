package listener

import (
	"slices"
	"strconv"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	grpcwebv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/grpc_web/v3"
	originaldstv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/original_dst/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/authz"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/registry"
)

// A Server is a workload that takes inbound connections.
type Server struct {
	Families       proxy.Families
	NoSDS          bool
	Authentication peerauthn.Authentication
	Guards
}

// A Port is one port of a server.
type Port struct {
	cluster.Inbound
	Socket Socket // its own, if its connections are not redirected
}

// inbound builds the chains of one server.
type inbound struct {
	*Builder
	Server
}

// Inbound returns a server's listeners: one for each port that has its own socket and, if its
// traffic is redirected, one for all other ports.
func (b *Builder) Inbound(server Server, ports []Port, redirected bool) (listeners []*listenerv3.Listener) {
	in := inbound{b, server}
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

func (b *Builder) trust() authz.Trust {
	return authz.Trust{Domains: b.mesh.TrustDomains(), Tunnelled: b.tunnelled}
}

func (in inbound) direct(port Port) *listenerv3.Listener {
	l := port.Socket.listener()
	l.TrafficDirection, l.FilterChains = corev3.TrafficDirection_INBOUND, in.chains(port, in.mode(port.Port))
	if in.mode(port.Port) != peerauthn.Disable {
		in.inspectTLS(l)
	}
	if port.Protocol == registry.ProtocolAuto {
		in.inspectHTTP(l)
	}
	if len(l.GetListenerFilters()) > 0 {
		in.limitInspection(l, port)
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

	// Envoy closes all of a listener's connections when its listener filters change, so these name only
	// the ports that have to be left alone: those on which a server may speak first, with nothing to detect.
	var uninspected []uint16
	add := func(number uint16, port Port) {
		for _, chain := range in.chains(port, in.mode(number)) {
			if number != 0 {
				chain.FilterChainMatch.DestinationPort = wrapperspb.UInt32(uint32(number))
			}
			l.FilterChains = append(l.FilterChains, chain)
		}
		if port.Protocol == registry.ProtocolTCP && in.mode(number) == peerauthn.Disable {
			uninspected = append(uninspected, number)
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
	in.inspectTLS(l, uninspected...)
	in.inspectHTTP(l, uninspected...)
	in.limitInspection(l, ports...)
	return l
}

// silenceLimit is how long a caller may say nothing before it is taken to wait for the server.
// A sidecar starts its handshake at once.
const silenceLimit = 2 * time.Second

// limitInspection lets a caller without a sidecar hear a server that speaks first. One that is merely
// slow is then served as TCP on a port without a protocol, where policies that test requests refuse
// it. So with such policies, the limit is only for a server that has declared a TCP port.
func (in inbound) limitInspection(l *listenerv3.Listener, ports ...Port) {
	hasTCP := slices.ContainsFunc(ports, func(p Port) bool { return p.Protocol == registry.ProtocolTCP })
	if in.mesh.ProtocolDetectionTimeout == 0 && (hasTCP || !in.needHTTP()) {
		l.ListenerFiltersTimeout = durationpb.New(silenceLimit)
	}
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
			overTLS, inPlain = meshHTTP, in.plainHTTP()
		}
		if secured {
			add(transportTLS, overTLS, mtls.Server(clients, "h2", "http/1.1"), in.http(port))
		}
		if open {
			add(transportPlain, inPlain, nil, in.http(port))
		}
	}
	if !port.Protocol.IsHTTP() {
		tcp := in.tcp(port)
		if secured { // the same chain in both modes, so that a change of mode closes no sidecar's connection
			add(transportTLS, []string{mtls.ALPNMesh}, mtls.Server(clients), tcp)
		}
		if !open {
			add(transportTLS, nil, mtls.Server(clients), tcp)
		}
		if open {
			add(transportTLS, nil, nil, tcp) // the application's own TLS
			add(transportPlain, nil, nil, tcp)
		}
	}
	return chains
}

func (in inbound) tcp(port Port) Filters {
	forwarding := in.guardTCP(To(port.Name()), port.Port, in.trust())
	if idle := port.Connections.GetTcp().GetIdleTimeout(); idle != nil {
		forwarding.Connections = &networking.ConnectionPoolSettings{Tcp: &networking.ConnectionPoolSettings_TCPSettings{IdleTimeout: idle}}
	}
	return in.TCP(forwarding)
}

var grpcWebFilter = typed.HTTPFilter("envoy.filters.http.grpc_web", &grpcwebv3.GrpcWeb{})

func (in inbound) http(port Port) Filters {
	phases := in.guardHTTP(in.mesh, port.Port, in.trust())
	if port.Protocol == registry.ProtocolGRPCWeb {
		phases.Traffic = append(phases.Traffic, grpcWebFilter)
	}
	route := everyRequestTo(port.Name())
	if port.Protocol != registry.ProtocolGRPC && port.Protocol != registry.ProtocolGRPCWeb {
		// The application may close an idle connection just as a request is put on it.
		route.GetRoute().RetryPolicy = &routev3.RetryPolicy{RetryOn: "reset-before-request", NumRetries: wrapperspb.UInt32(2)}
	}
	host := &routev3.VirtualHost{Name: "inbound|http|" + strconv.Itoa(int(port.Port)), Domains: []string{"*"}, Routes: []*routev3.Route{route}}

	statPrefix := cluster.InboundPassthrough
	if port.Port != 0 {
		statPrefix = "inbound_" + Wildcard(in.Families, port.Port).Name()
	}
	manager := in.manager(statPrefix, phases)
	in.completeGuards(manager, port.Port, in.trust())
	manager.RouteSpecifier = &hcmv3.HttpConnectionManager_RouteConfig{RouteConfig: Routes(port.Name(), host)}
	manager.Http2ProtocolOptions = &corev3.Http2ProtocolOptions{AllowConnect: true} // an upgrade, over a hop that speaks HTTP/2
	manager.ServerName = "istio-envoy"
	if in.tunnelled {
		hbone.SetClientCert(manager)
	} else {
		manager.ForwardClientCertDetails = hcmv3.HttpConnectionManager_APPEND_FORWARD
		manager.SetCurrentClientCertDetails = &hcmv3.HttpConnectionManager_SetCurrentClientCertDetails{Subject: wrapperspb.Bool(true), Uri: true, Dns: true}
	}
	return Filters{typed.NetworkFilter(connectionManager, manager)}
}
