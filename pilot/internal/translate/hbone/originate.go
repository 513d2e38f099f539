package hbone

import (
	"math"
	"net/netip"
	"strings"
	"time"

	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/config/accesslog/v3"
	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	streamv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/stream/v3"
	statev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/set_filter_state/v3"
	setstatev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/set_filter_state/v3"
	tcpproxyv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"
	httpv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	metadatav3 "github.com/envoyproxy/go-control-plane/envoy/type/metadata/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// Where an endpoint's metadata says who must answer.
const (
	namespace   = "fairway.tunnel"
	identityKey = "identity"
	aliasesKey  = "aliases"
	waypointKey = "waypoint" // the address to dial, if not the one that is asked for
)

// expectedNames is the filter state whose names, with commas between, a server's certificate must have one of.
const expectedNames = "envoy.network.upstream_subject_alt_names"

var socketMatch = &structpb.Struct{Fields: map[string]*structpb.Value{"tunnel": structpb.NewStringValue(capture.TunnelHTTP)}}

// Endpoint returns one that is reached through a tunnel, if the server proves one of some identities.
// Its cluster needs a [SocketMatch].
func Endpoint(at netip.AddrPort, identities []string) *endpointv3.LbEndpoint {
	expected := &structpb.Struct{Fields: map[string]*structpb.Value{identityKey: structpb.NewStringValue(identities[0])}}
	if len(identities) > 1 {
		expected.Fields[aliasesKey] = structpb.NewStringValue(strings.Join(identities[1:], ","))
	}
	// The id makes it another host when its address passes to another identity, and so ends its open connections.
	out := endpointAt(Originate, at.String()+"/"+strings.TrimPrefix(identities[0], "spiffe://"))
	out.Metadata = &corev3.Metadata{FilterMetadata: map[string]*structpb.Struct{
		"envoy.transport_socket_match": socketMatch,
		originalDst:                    {Fields: map[string]*structpb.Value{"local": structpb.NewStringValue(at.String())}},
		namespace:                      expected,
	}}
	return out
}

func endpointAt(listener, id string) *endpointv3.LbEndpoint {
	return &endpointv3.LbEndpoint{HostIdentifier: &endpointv3.LbEndpoint_Endpoint{Endpoint: &endpointv3.Endpoint{Address: internalAddress(listener, id)}}}
}

// SocketMatch returns a cluster's socket for each [Endpoint]. Within the tunnel it speaks inside, or with nil plaintext.
func SocketMatch(inside *corev3.TransportSocket) *clusterv3.Cluster_TransportSocketMatch {
	if inside == nil {
		return plaintextInside
	}
	return socketMatchFor(inside)
}

var plaintextInside = socketMatchFor(plaintext)

func socketMatchFor(inside *corev3.TransportSocket) *clusterv3.Cluster_TransportSocketMatch {
	return &clusterv3.Cluster_TransportSocketMatch{Name: "hbone", Match: socketMatch, TransportSocket: internalSocket(inside, originalDst, namespace)}
}

// Originator returns the listener that starts a tunnel for each connection to an [Endpoint].
func Originator() *listenerv3.Listener {
	// A missing key yields "-", which is nobody's name.
	names := "%DYNAMIC_METADATA(" + namespace + ":" + identityKey + ")%,%DYNAMIC_METADATA(" + namespace + ":" + aliasesKey + ")%"
	l := originator(Originate, "%DOWNSTREAM_LOCAL_ADDRESS%", typed.FilterState(expectedNames, names))
	l.ListenerFilters = []*listenerv3.ListenerFilter{restoreAddresses}
	return l
}

// bufferBytes keeps the extra hop from holding more for a slow client than a gateway does itself.
const bufferBytes = 32 << 10

func originator(name, authority string, state ...*statev3.FilterStateValue) *listenerv3.Listener {
	l := internalListener(name, corev3.TrafficDirection_OUTBOUND)
	l.PerConnectionBufferLimitBytes = wrapperspb.UInt32(bufferBytes)
	l.FilterChains = []*listenerv3.FilterChain{{Filters: []*listenerv3.Filter{
		typed.NetworkFilter(typed.SetFilterState, &setstatev3.Config{OnNewConnection: state}),
		typed.NetworkFilter("envoy.filters.network.tcp_proxy", &tcpproxyv3.TcpProxy{
			StatPrefix: name, ClusterSpecifier: &tcpproxyv3.TcpProxy_Cluster{Cluster: Originate},
			TunnelingConfig: &tcpproxyv3.TcpProxy_TunnelingConfig{Hostname: authority},
			IdleTimeout:     durationpb.New(0), // the service's own cluster and listener have the limits
			AccessLog:       []*accesslogv3.AccessLog{failureLog(authority)},
		}),
	}}}
	return l
}

// failureLog says why a tunnel did not open. To the service's cluster that is only a reset.
func failureLog(authority string) *accesslogv3.AccessLog {
	const cause = " failed: %RESPONSE_FLAGS% %UPSTREAM_TRANSPORT_FAILURE_REASON%\n"
	stderr := &streamv3.StderrAccessLog{AccessLogFormat: &streamv3.StderrAccessLog_LogFormat{
		LogFormat: typed.TextFormat("[%START_TIME%] tunnel to " + authority + cause),
	}}
	return &accesslogv3.AccessLog{
		Name: "envoy.access_loggers.stderr", ConfigType: &accesslogv3.AccessLog_TypedConfig{TypedConfig: typed.Any(stderr)},
		Filter: &accesslogv3.AccessLogFilter{FilterSpecifier: &accesslogv3.AccessLogFilter_ResponseFlagFilter{
			ResponseFlagFilter: &accesslogv3.ResponseFlagFilter{Flags: []string{"UF", "URX", "UH", "NC"}},
		}},
	}
}

// idleTimeout is how long a connection to a pod is kept without streams.
const idleTimeout = 5 * time.Minute

// Cluster returns the one that holds the connections of all tunnels, apart for each address and identity.
func Cluster(mesh *meshconfig.Config) *clusterv3.Cluster {
	h2 := http2()
	h2.MaxConcurrentStreams = wrapperspb.UInt32(maxStreams)
	options := &httpv3.HttpProtocolOptions{
		CommonHttpProtocolOptions: &corev3.HttpProtocolOptions{IdleTimeout: durationpb.New(idleTimeout)},
		UpstreamProtocolOptions: &httpv3.HttpProtocolOptions_ExplicitHttpConfig_{ExplicitHttpConfig: &httpv3.HttpProtocolOptions_ExplicitHttpConfig{
			ProtocolConfig: &httpv3.HttpProtocolOptions_ExplicitHttpConfig_Http2ProtocolOptions{Http2ProtocolOptions: h2},
		}},
	}
	return &clusterv3.Cluster{
		Name:                 Originate,
		ClusterDiscoveryType: &clusterv3.Cluster_Type{Type: clusterv3.Cluster_ORIGINAL_DST},
		LbPolicy:             clusterv3.Cluster_CLUSTER_PROVIDED,
		LbConfig: &clusterv3.Cluster_OriginalDstLbConfig_{
			OriginalDstLbConfig: &clusterv3.Cluster_OriginalDstLbConfig{
				UpstreamPortOverride: wrapperspb.UInt32(capture.TunnelPort),
				MetadataKey:          &metadatav3.MetadataKey{Key: namespace, Path: []*metadatav3.MetadataKey_PathSegment{{Segment: &metadatav3.MetadataKey_PathSegment_Key{Key: waypointKey}}}},
			},
		},
		CleanupInterval:               durationpb.New(idleTimeout),
		ConnectTimeout:                durationpb.New(mesh.ConnectTimeout),
		CircuitBreakers:               unlimited,
		TransportSocket:               mtls.TunnelClient(mesh.TrustDomains()),
		TypedExtensionProtocolOptions: map[string]*anypb.Any{"envoy.extensions.upstreams.http.v3.HttpProtocolOptions": typed.Any(options)},
	}
}

var unlimited = &clusterv3.CircuitBreakers{Thresholds: []*clusterv3.CircuitBreakers_Thresholds{{
	MaxConnections: wrapperspb.UInt32(math.MaxUint32), MaxPendingRequests: wrapperspb.UInt32(math.MaxUint32), MaxRequests: wrapperspb.UInt32(math.MaxUint32),
}}}
