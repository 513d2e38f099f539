// Package listener builds listeners and the frames of route configurations, for Envoy and for
// proxyless gRPC. It uses only extensions that upstream Envoy has. Its functions are pure.
package listener

import (
	"cmp"
	"slices"

	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/config/accesslog/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	statev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/set_filter_state/v3"
	corsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/cors/v3"
	faultv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/fault/v3"
	grpcstatsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/grpc_stats/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	setstatev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/set_filter_state/v3"
	tcpproxyv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/tcp_proxy/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/authz"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/filters"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/observe"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// A Builder builds the listeners of one mesh.
type Builder struct {
	mesh        *meshconfig.Config
	telemetry   *observe.Telemetry
	connections proxy.Connections
	tunnelled   bool
	onDemand    bool
}

// NewBuilder returns a builder for a mesh's settings.
func NewBuilder(mesh *meshconfig.Config) *Builder {
	return &Builder{mesh: mesh, telemetry: new(observe.Telemetry)}
}

// A Workload is what a proxy's listeners of one direction have of its own settings. It can be part of a key.
type Workload struct {
	Connections proxy.Connections
	Telemetry   *observe.Telemetry
	OnDemand    bool // Envoy has to ask for the clusters of services
}

// With returns the builder for a workload.
func (b *Builder) With(w Workload) *Builder {
	own := *b
	own.connections, own.telemetry, own.onDemand = w.Connections, w.Telemetry, w.OnDemand
	return &own
}

// idleTimeout returns the workload's, or nil.
func (b *Builder) idleTimeout() *durationpb.Duration {
	if !b.connections.HasIdleTimeout {
		return nil
	}
	return durationpb.New(b.connections.IdleTimeout)
}

// Filters are what one filter chain does with a connection.
type Filters = []*listenerv3.Filter

const connectionManager = "envoy.filters.network.http_connection_manager"

var (
	statsFilter = typed.HTTPFilter("envoy.filters.http.grpc_stats", &grpcstatsv3.FilterConfig{})
	faultFilter = typed.HTTPFilter(route.FaultFilter, &faultv3.HTTPFault{})
	corsFilter  = typed.HTTPFilter(route.CORSFilter, &corsv3.Cors{})
)

// Envoy answers 403 to an upgrade that it has not been told of. The offer is dropped instead, which
// leaves a plain request, as it would be to a server that lacks that protocol.
var (
	upgrades      = []*hcmv3.HttpConnectionManager_UpgradeConfig{{UpgradeType: "websocket"}, {UpgradeType: "spdy/3.1"}}
	otherUpgrades = []*matcherv3.StringMatcher{typed.Regex("(?i)([^sw]|s[^p]|w[^e]).*")} // RE2 has no negation
)

// manager returns the settings that every HTTP chain of a sidecar shares.
func (b *Builder) manager(statPrefix string, phases filters.HTTP) *hcmv3.HttpConnectionManager {
	phases.Telemetry = append(phases.Telemetry, statsFilter)
	manager := &hcmv3.HttpConnectionManager{
		StatPrefix:                   statPrefix,
		HttpFilters:                  phases.List(),
		AccessLog:                    b.telemetry.HTTPLogs,
		Tracing:                      b.telemetry.Tracer,
		RequestIdExtension:           b.telemetry.RequestID,
		UseRemoteAddress:             wrapperspb.Bool(false),
		UpgradeConfigs:               upgrades,
		HttpProtocolOptions:          &corev3.Http1ProtocolOptions{IgnoreHttp_11Upgrade: otherUpgrades, AcceptHttp_10: b.connections.HTTP10},
		Proxy_100Continue:            true, // the server says whether it wants the body
		StreamIdleTimeout:            durationpb.New(0),
		NormalizePath:                wrapperspb.Bool(b.mesh.PathNormalization >= meshconfig.NormalizeBase),
		MergeSlashes:                 b.mesh.PathNormalization >= meshconfig.NormalizeMergeSlashes,
		PathWithEscapedSlashesAction: hcmv3.HttpConnectionManager_KEEP_UNCHANGED,
	}
	if b.connections.HasIdleTimeout {
		manager.CommonHttpProtocolOptions = &corev3.HttpProtocolOptions{IdleTimeout: b.idleTimeout()}
	}
	if b.mesh.PathNormalization >= meshconfig.NormalizeDecodeAndMergeSlashes {
		manager.PathWithEscapedSlashesAction = hcmv3.HttpConnectionManager_UNESCAPE_AND_FORWARD
	}
	return manager
}

func byRDS(name string) *hcmv3.HttpConnectionManager_Rds {
	return &hcmv3.HttpConnectionManager_Rds{Rds: &hcmv3.Rds{ConfigSource: typed.ADS(), RouteConfigName: name}}
}

// HTTP returns filters that route outbound requests by the route configuration of that name.
func (b *Builder) HTTP(statPrefix, routes string) Filters {
	manager := b.manager("outbound_"+statPrefix, filters.HTTP{OnDemand: b.clusterLoaders(), Traffic: []*hcmv3.HttpFilter{faultFilter, corsFilter}})
	manager.RouteSpecifier = byRDS(routes)
	return Filters{typed.NetworkFilter(connectionManager, manager)}
}

// A Forwarding says where a TCP proxy sends its connections.
type Forwarding struct {
	Targets     []route.WeightedTarget // at least one
	Connections *networking.ConnectionPoolSettings
	// Opaque has the server's sidecar told that the connection is not HTTP, whatever the cluster says.
	Opaque bool
	// Before are the filters that see a connection first.
	Before filters.Network

	auditLog []*accesslogv3.AccessLog
}

// To returns a forwarding to one cluster.
func To(cluster string) Forwarding {
	return Forwarding{Targets: []route.WeightedTarget{{Target: route.Target{Cluster: cluster}}}}
}

// TCP returns filters that pass on a connection's bytes.
func (b *Builder) TCP(f Forwarding) Filters {
	first := f.Targets[0]
	tcp := &tcpproxyv3.TcpProxy{
		StatPrefix:                      first.Cluster,
		ClusterSpecifier:                &tcpproxyv3.TcpProxy_Cluster{Cluster: first.Cluster},
		AccessLog:                       b.telemetry.TCPLogs,
		IdleTimeout:                     cmp.Or(f.Connections.GetTcp().GetIdleTimeout(), b.idleTimeout()),
		MaxDownstreamConnectionDuration: f.Connections.GetTcp().GetMaxConnectionDuration(),
	}
	if b.loadsClusters(f.Targets) {
		tcp.OnDemand = tcpOnDemand
	}
	tcp.AccessLog = slices.Concat(tcp.AccessLog, f.auditLog)
	switch {
	case len(f.Targets) == 1:
	case authz.RefusesByCluster(f.Before.Authorization):
		var shares []authz.Share
		for _, target := range f.Targets {
			shares = append(shares, authz.Share{Cluster: target.Cluster, Weight: target.Weight})
		}
		f.Before.Authorization = append(Filters{authz.Split(shares)}, f.Before.Authorization...)
		tcp.ClusterSpecifier = &tcpproxyv3.TcpProxy_Cluster{Cluster: shares[len(shares)-1].Cluster}
	default:
		split := new(tcpproxyv3.TcpProxy_WeightedCluster)
		for _, target := range f.Targets {
			split.Clusters = append(split.Clusters, &tcpproxyv3.TcpProxy_WeightedCluster_ClusterWeight{Name: target.Cluster, Weight: target.Weight})
		}
		tcp.ClusterSpecifier = &tcpproxyv3.TcpProxy_WeightedClusters{WeightedClusters: split}
	}
	if first.Hash.GetUseSourceIp() {
		tcp.HashPolicy = []*typev3.HashPolicy{{PolicySpecifier: &typev3.HashPolicy_SourceIp_{SourceIp: &typev3.HashPolicy_SourceIp{}}}}
	}
	if b.telemetry.LogsOnConnect {
		tcp.AccessLogOptions = &tcpproxyv3.TcpProxy_TcpAccessLogOptions{FlushAccessLogOnConnected: true}
	}
	// Policies and a server's metrics have to know the caller before the server is dialled.
	if len(f.Before.Authorization) > 0 || b.telemetry.CountsCallers() {
		tcp.UpstreamConnectMode, tcp.MaxEarlyDataBytes = tcpproxyv3.UpstreamConnectMode_ON_DOWNSTREAM_TLS_HANDSHAKE, wrapperspb.UInt32(0)
	}
	if f.Opaque {
		f.Before.Traffic = append(f.Before.Traffic, announceTCP)
	}
	return f.Before.List(typed.NetworkFilter("envoy.filters.network.tcp_proxy", tcp))
}

// announceTCP replaces the ALPN list of the upstream connection.
var announceTCP = typed.NetworkFilter(typed.SetFilterState, &setstatev3.Config{
	OnNewConnection: []*statev3.FilterStateValue{typed.FilterState("envoy.network.application_protocols", mtls.ALPNMesh)},
})
