package hbone

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	rulesv3 "github.com/envoyproxy/go-control-plane/envoy/config/common/mutation_rules/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	statev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/set_filter_state/v3"
	httpstatev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/set_filter_state/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	mutationv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/http/early_header_mutation/header_mutation/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/filters"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// What an inner chain finds of the caller in filter state.
const (
	PeerKey        = "io.istio.peer_principal" // its SPIFFE id
	PeerAddressKey = originalDst + ".remote_ip"
	workloadKey    = "fairway.peer_workload"
	targetKey      = originalDst + ".local_ip"
	clientCertKey  = "fairway.client_cert"
)

// The operators that yield them.
const (
	Peer = "%FILTER_STATE(" + PeerKey + ":PLAIN)%"
	// PeerWorkload is the certificate's subject. ztunnel names the pod in a header, which any caller could vary at will.
	PeerWorkload = "%FILTER_STATE(" + workloadKey + ":PLAIN)%"
)

// SetClientCert has an inner chain tell its filters and the application who called, in the header that
// Envoy has for a connection with TLS. No sidecar has cleaned what the caller put there, so that is dropped.
func SetClientCert(manager *hcmv3.HttpConnectionManager) {
	manager.ForwardClientCertDetails = hcmv3.HttpConnectionManager_ALWAYS_FORWARD_ONLY
	manager.EarlyHeaderMutationExtensions = append(slices.Clip(manager.EarlyHeaderMutationExtensions), clientCertMutation)
}

var clientCertMutation = &corev3.TypedExtensionConfig{
	Name: "envoy.http.early_header_mutation.header_mutation",
	TypedConfig: typed.Any(&mutationv3.HeaderMutation{Mutations: []*rulesv3.HeaderMutation{{Action: &rulesv3.HeaderMutation_Append{
		Append: &corev3.HeaderValueOption{
			Header:       &corev3.HeaderValue{Key: "x-forwarded-client-cert", Value: "%FILTER_STATE(" + clientCertKey + ":PLAIN)%"},
			AppendAction: corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
		},
	}}}}),
}

// shared returns a value for the next internal listener. It has to be hashable: a pool gives all its
// connections the state of the first, so any other string would lend one caller another's identity.
func shared(key, format string) *statev3.FilterStateValue {
	value := typed.FilterState(key, format)
	value.FactoryKey, value.SharedWithUpstream = "envoy.hashable_string", statev3.FilterStateValue_ONCE
	value.GetFormatString().OmitEmptyValues = true
	return value
}

// sharedAddress is [shared] for the keys of restoreAddresses, whose own type is hashable.
func sharedAddress(key, format string) *statev3.FilterStateValue {
	value := shared(key, format)
	value.FactoryKey = ""
	return value
}

var callerState = []*statev3.FilterStateValue{
	sharedAddress(targetKey, "%REQ(:AUTHORITY)%"),
	sharedAddress(PeerAddressKey, "%DOWNSTREAM_DIRECT_REMOTE_ADDRESS%"),
	shared(PeerKey, "%DOWNSTREAM_PEER_URI_SAN%"),
	shared(workloadKey, "%DOWNSTREAM_PEER_SUBJECT%"),
	shared(clientCertKey, `By=%DOWNSTREAM_LOCAL_URI_SAN%;Hash=%DOWNSTREAM_PEER_FINGERPRINT_256%;Subject="%DOWNSTREAM_PEER_SUBJECT%";URI=%DOWNSTREAM_PEER_URI_SAN%`),
}

const handshakeTimeout = 15 * time.Second

// Terminator returns the one chain of a listener on port 15008. It takes its [Routes] by RDS, and holds
// no policy: a change of this chain would close every tunnel.
func Terminator(mesh *meshconfig.Config) *listenerv3.FilterChain { return terminator(mesh, false) }

// terminator chooses the route again once it has noted the caller, if its routes test that filter state.
func terminator(mesh *meshconfig.Config, routesByState bool) *listenerv3.FilterChain {
	noteCaller := typed.HTTPFilter("envoy.filters.http.set_filter_state", &httpstatev3.Config{OnRequestHeaders: callerState, ClearRouteCache: routesByState})
	manager := &hcmv3.HttpConnectionManager{
		StatPrefix:           Terminate,
		CodecType:            hcmv3.HttpConnectionManager_HTTP2,
		Http2ProtocolOptions: http2(),
		UpgradeConfigs:       []*hcmv3.HttpConnectionManager_UpgradeConfig{{UpgradeType: http.MethodConnect}},
		StreamIdleTimeout:    durationpb.New(0),
		GenerateRequestId:    wrapperspb.Bool(false),
		HttpFilters:          filters.HTTP{Traffic: []*hcmv3.HttpFilter{noteCaller}}.List(),
		RouteSpecifier:       &hcmv3.HttpConnectionManager_Rds{Rds: &hcmv3.Rds{ConfigSource: typed.ADS(), RouteConfigName: Terminate}},
	}
	return &listenerv3.FilterChain{
		TransportSocket: mtls.TunnelServer(mesh.TrustDomains()), TransportSocketConnectTimeout: durationpb.New(handshakeTimeout),
		Filters: []*listenerv3.Filter{typed.NetworkFilter("envoy.filters.network.http_connection_manager", manager)},
	}
}

// Routes returns the route configuration of the [Terminator]. It answers 404 for any but some hosts,
// which are IPs as a URL has them.
func Routes(hosts []string, routes []*routev3.Route) *routev3.RouteConfiguration {
	return &routev3.RouteConfiguration{
		Name: Terminate, IgnorePortInHostMatching: true, ValidateClusters: wrapperspb.Bool(false),
		VirtualHosts: []*routev3.VirtualHost{{Name: Terminate, Domains: hosts, Routes: routes}},
	}
}

// Route hands the tunnels to a port, or with zero to any, to an [Inner] listener.
func Route(port uint16, inner string) *routev3.Route {
	return &routev3.Route{Match: connectTo(port), Action: &routev3.Route_Route{Route: &routev3.RouteAction{
		ClusterSpecifier: &routev3.RouteAction_Cluster{Cluster: inner},
		Timeout:          durationpb.New(0), // the default would reset a half-closed stream
		UpgradeConfigs: []*routev3.RouteAction_UpgradeConfig{
			{UpgradeType: http.MethodConnect, ConnectConfig: &routev3.RouteAction_UpgradeConfig_ConnectConfig{}},
		},
	}}}
}

// Refusal answers 403 to the tunnels to a port.
func Refusal(port uint16) *routev3.Route {
	return &routev3.Route{Match: connectTo(port), Action: &routev3.Route_DirectResponse{DirectResponse: &routev3.DirectResponseAction{Status: http.StatusForbidden}}}
}

// connectTo matches a port only as it is usually written. Envoy would also read "0080" as 80.
func connectTo(port uint16) *routev3.RouteMatch {
	authority := typed.Regex(`.*:[1-9][0-9]*`)
	if port != 0 {
		authority = typed.Suffix(":" + strconv.Itoa(int(port)))
	}
	return &routev3.RouteMatch{
		PathSpecifier: &routev3.RouteMatch_ConnectMatcher_{ConnectMatcher: &routev3.RouteMatch_ConnectMatcher{}},
		Headers:       []*routev3.HeaderMatcher{typed.Header(":authority", authority)},
	}
}

// Inner returns a listener, without its chains, for what comes out of tunnels.
func Inner(name string) *listenerv3.Listener {
	l := internalListener(name, corev3.TrafficDirection_INBOUND)
	l.ListenerFilters = []*listenerv3.ListenerFilter{restoreAddresses}
	return l
}

// InnerCluster returns the way to an [Inner] listener, under the same name.
func InnerCluster(name string) *clusterv3.Cluster {
	return &clusterv3.Cluster{
		Name: name, LoadAssignment: assignmentOf(name, endpointAt(name, "")), CircuitBreakers: unlimited, TransportSocket: internalSocket(plaintext),
	}
}
