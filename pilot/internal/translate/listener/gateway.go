package listener

import (
	"cmp"
	"time"

	mutationv3 "github.com/envoyproxy/go-control-plane/envoy/config/common/mutation_rules/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	tlsinspectorv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/listener/tls_inspector/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	earlyv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/http/early_header_mutation/header_mutation/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// What a gateway allows a client, which it cannot trust.
const (
	handshakeTimeout      = 15 * time.Second
	requestHeadersTimeout = 30 * time.Second
	edgeIdleTimeout       = time.Hour // of a connection, and of a stream
	maxStreams            = 100
	streamWindowBytes     = 64 << 10
	connectionWindowBytes = 1 << 20
)

// forwardedHeaders say who the client is and what it asked for, so only a trusted proxy may set them.
// Many servers read an underscore as a hyphen.
const forwardedHeaders = `forwarded|x[-_](forwarded[-_].*|real[-_]ip)`

// An Edge is what all the filter chains of one gateway share.
type Edge struct {
	Guards
	TrustedProxies uint32
}

// Gateway returns a gateway's listener without its chains. It closes the connections that none takes.
func (b *Builder) Gateway(at Socket, bySNI bool) *listenerv3.Listener {
	l := at.listener()
	l.TrafficDirection = corev3.TrafficDirection_OUTBOUND
	l.PerConnectionBufferLimitBytes = wrapperspb.UInt32(cluster.EdgeBufferBytes)
	l.DefaultFilterChain = &listenerv3.FilterChain{Name: "unmatched"}
	if bySNI {
		l.ListenerFilters = append(l.ListenerFilters, listenerFilter("envoy.filters.listener.tls_inspector", &tlsinspectorv3.TlsInspector{}))
		l.ListenerFiltersTimeout = durationpb.New(handshakeTimeout)
	}
	return l
}

// GatewayChain returns a server's chain for some server names, or without any for all. A chain
// without filters closes its connections.
func (b *Builder) GatewayChain(server gateway.Server, names []string, chain Filters) *listenerv3.FilterChain {
	built := &listenerv3.FilterChain{Filters: chain}
	if len(names) > 0 {
		built.FilterChainMatch = &listenerv3.FilterChainMatch{ServerNames: names}
	}
	if server.Protocol.Terminates() && len(chain) > 0 {
		built.TransportSocket = mtls.Terminate(server, b.mesh.TrustDomains())
		built.TransportSocketConnectTimeout = durationpb.New(handshakeTimeout)
	}
	return built
}

// GatewayTCP is [Builder.TCP] behind a gateway's policies.
func (b *Builder) GatewayTCP(edge Edge, f Forwarding) Filters {
	return b.TCP(edge.guardTCP(f, 0, b.trust()))
}

// GatewayHTTP returns filters that route requests from outside by the route configuration of that name.
func (b *Builder) GatewayHTTP(edge Edge, at Socket, routes string, grpcWeb bool) Filters {
	phases := edge.guardHTTP(b.mesh, 0, b.trust())
	phases.Traffic = []*hcmv3.HttpFilter{faultFilter, corsFilter}
	if grpcWeb {
		phases.Traffic = append(phases.Traffic, grpcWebFilter)
	}
	m := b.manager("outbound_"+at.Name(), phases)
	m.RouteSpecifier = byRDS(routes)

	m.UseRemoteAddress, m.XffNumTrustedHops = wrapperspb.Bool(true), edge.TrustedProxies
	m.EarlyHeaderMutationExtensions = []*corev3.TypedExtensionConfig{stripUntrusted(edge.TrustedProxies > 0)}
	edge.completeGuards(m, 0, b.trust())
	m.ForwardClientCertDetails = hcmv3.HttpConnectionManager_SANITIZE_SET
	m.SetCurrentClientCertDetails = &hcmv3.HttpConnectionManager_SetCurrentClientCertDetails{Subject: wrapperspb.Bool(true), Cert: true, Dns: true, Uri: true}

	idle := cmp.Or(b.idleTimeout(), durationpb.New(edgeIdleTimeout))
	m.RequestHeadersTimeout, m.StreamIdleTimeout = durationpb.New(requestHeadersTimeout), idle
	m.CommonHttpProtocolOptions = &corev3.HttpProtocolOptions{IdleTimeout: idle}
	m.Http2ProtocolOptions = &corev3.Http2ProtocolOptions{
		MaxConcurrentStreams:        wrapperspb.UInt32(maxStreams),
		InitialStreamWindowSize:     wrapperspb.UInt32(streamWindowBytes),
		InitialConnectionWindowSize: wrapperspb.UInt32(connectionWindowBytes),
	}
	return Filters{typed.NetworkFilter(connectionManager, m)}
}

// stripUntrusted removes headers before anything reads them. Envoy itself removes only those of its
// own that it knows, and a sidecar behind the gateway would obey the rest.
func stripUntrusted(behindProxy bool) *corev3.TypedExtensionConfig {
	remove := func(names *matcherv3.StringMatcher) *mutationv3.HeaderMutation {
		return &mutationv3.HeaderMutation{Action: &mutationv3.HeaderMutation_RemoveOnMatch_{
			RemoveOnMatch: &mutationv3.HeaderMutation_RemoveOnMatch{KeyMatcher: names},
		}}
	}
	mutations := []*mutationv3.HeaderMutation{remove(typed.Prefix("x-envoy-"))}
	if !behindProxy {
		mutations = append(mutations, remove(typed.Regex(forwardedHeaders)))
	}
	return &corev3.TypedExtensionConfig{
		Name: "envoy.http.early_header_mutation.header_mutation", TypedConfig: typed.Any(&earlyv3.HeaderMutation{Mutations: mutations}),
	}
}
