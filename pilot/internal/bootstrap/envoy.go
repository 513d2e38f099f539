package bootstrap

import (
	"fmt"
	"net/netip"
	"time"

	bootstrapv3 "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	internalv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/bootstrap/internal_listener/v3"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// The static clusters, under Istio's names.
const (
	xdsCluster = "xds-grpc"
	sdsCluster = "sds-grpc"
)

// maxRegexProgram replaces Envoy's limit of 100, which everyday route and policy patterns exceed.
const maxRegexProgram = 32768

// Envoy describes the bootstrap of a stock Envoy.
type Envoy struct {
	Node            proxy.Node
	XDS             Server
	StateOfTheWorld bool           // instead of delta xDS
	SDSSocket       string         // where an agent serves certificates; without one there is no mutual TLS
	Admin           netip.AddrPort // on loopback; the zero value turns the admin interface off
	MaxHeap         uint64         // in bytes, near which Envoy sheds load; zero for no limit
}

// JSON returns the file for Envoy's --config-path.
func (e Envoy) JSON() ([]byte, error) {
	config, err := e.message()
	if err != nil {
		return nil, err
	}
	document, err := protoJSON(config)
	if err != nil {
		return nil, fmt.Errorf("encode bootstrap: %w", err)
	}
	return indent(document)
}

func (e Envoy) message() (*bootstrapv3.Bootstrap, error) {
	if e.Admin.IsValid() && !e.Admin.Addr().IsLoopback() {
		return nil, fmt.Errorf("admin address %s is not on loopback: whoever reaches it controls the proxy", e.Admin)
	}
	http2, err := http2Options()
	if err != nil {
		return nil, err
	}
	clusters := []*clusterv3.Cluster{grpcCluster(xdsCluster, e.XDS, http2)}
	if e.SDSSocket != "" {
		clusters = append(clusters, grpcCluster(sdsCluster, Server{Socket: e.SDSSocket}, http2))
	}
	overload, err := overloadManager(e.MaxHeap)
	if err != nil {
		return nil, err
	}
	if !e.Node.Kind.Standalone() {
		e.Node.Kind = proxy.Sidecar
	}
	e.Node.NoSDS, e.Node.HBONE = e.SDSSocket == "", e.SDSSocket != ""
	config := &bootstrapv3.Bootstrap{
		Node:             e.Node.Proto(),
		StaticResources:  &bootstrapv3.Bootstrap_StaticResources{Clusters: clusters},
		DynamicResources: e.dynamicResources(),
		LayeredRuntime:   runtimeLayers(),
		OverloadManager:  overload,
		StatsConfig:      statsConfig(),
		// A sidecar knows every cluster in its scope and calls few of them.
		ClusterManager:      &bootstrapv3.ClusterManager{EnableDeferredClusterCreation: true},
		DeferredStatOptions: &bootstrapv3.Bootstrap_DeferredStatOptions{EnableDeferredCreationStats: true},
	}
	if e.Node.HBONE {
		extension, err := anypb.New(&internalv3.InternalListener{})
		if err != nil {
			return nil, fmt.Errorf("encode bootstrap: %w", err)
		}
		config.BootstrapExtensions = []*corev3.TypedExtensionConfig{{Name: "envoy.bootstrap.internal_listener", TypedConfig: extension}}
	}
	if e.Node.Metrics {
		config.StatsEviction = &bootstrapv3.Bootstrap_StatsEvictionInterval{StatsEvictionInterval: durationpb.New(evictionInterval)}
	}
	if e.Admin.IsValid() {
		config.Admin = &bootstrapv3.Admin{Address: address(Server{Host: e.Admin.Addr().String(), Port: e.Admin.Port()})}
	}
	return config, nil
}

func (e Envoy) dynamicResources() *bootstrapv3.Bootstrap_DynamicResources {
	protocol := corev3.ApiConfigSource_DELTA_GRPC
	if e.StateOfTheWorld {
		protocol = corev3.ApiConfigSource_GRPC
	}
	ads := &corev3.ConfigSource{
		ConfigSourceSpecifier: &corev3.ConfigSource_Ads{Ads: &corev3.AggregatedConfigSource{}},
		ResourceApiVersion:    corev3.ApiVersion_V3,
		// Wait for ever: a proxy that gave up would call itself ready with nothing to serve.
		InitialFetchTimeout: durationpb.New(0),
	}
	return &bootstrapv3.Bootstrap_DynamicResources{
		CdsConfig: ads,
		LdsConfig: ads,
		AdsConfig: &corev3.ApiConfigSource{
			ApiType:                   protocol,
			TransportApiVersion:       corev3.ApiVersion_V3,
			SetNodeOnFirstMessageOnly: true,
			GrpcServices: []*corev3.GrpcService{{TargetSpecifier: &corev3.GrpcService_EnvoyGrpc_{
				EnvoyGrpc: &corev3.GrpcService_EnvoyGrpc{
					ClusterName: xdsCluster,
					// Envoy's own back-off grows to 30 s, all of it spent on stale endpoints.
					RetryPolicy: &corev3.RetryPolicy{RetryBackOff: &corev3.BackoffStrategy{
						BaseInterval: durationpb.New(250 * time.Millisecond),
						MaxInterval:  durationpb.New(5 * time.Second),
					}},
				},
			}}},
		},
	}
}

func runtimeLayers() *bootstrapv3.LayeredRuntime {
	settings := &structpb.Struct{Fields: map[string]*structpb.Value{
		"re2.max_program_size.error_level": structpb.NewNumberValue(maxRegexProgram),
		// Some clients send a URL's fragment. Envoy then cuts it off, before routes and policies see the path.
		"envoy.reloadable_features.http_reject_path_with_fragment": structpb.NewBoolValue(false),
		// With this on, Envoy 1.38.0 leaves new endpoints out of a consistent hash ring.
		"envoy.reloadable_features.coalesce_lb_rebuilds_on_batch_update": structpb.NewBoolValue(false),
		// Memory that the allocator only caches must not make Envoy shed load.
		"envoy.reloadable_features.fixed_heap_use_allocated": structpb.NewBoolValue(true),
		// A TCP proxy picks its cluster only once it knows the caller, so a denied one never reaches the server.
		"envoy.reloadable_features.tcp_proxy_delay_route_selection": structpb.NewBoolValue(true),
	}}
	return &bootstrapv3.LayeredRuntime{Layers: []*bootstrapv3.RuntimeLayer{
		{Name: "fairway", LayerSpecifier: &bootstrapv3.RuntimeLayer_StaticLayer{StaticLayer: settings}},
		{Name: "admin", LayerSpecifier: &bootstrapv3.RuntimeLayer_AdminLayer_{AdminLayer: &bootstrapv3.RuntimeLayer_AdminLayer{}}},
	}}
}
