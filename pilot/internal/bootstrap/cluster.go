package bootstrap

import (
	"fmt"
	"math"
	"net/netip"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	httpv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// grpcCluster returns a static cluster that reaches one gRPC server.
func grpcCluster(name string, server Server, http2 map[string]*anypb.Any) *clusterv3.Cluster {
	unlimited := wrapperspb.UInt32(math.MaxUint32)
	cluster := &clusterv3.Cluster{
		Name:                          name,
		ClusterDiscoveryType:          &clusterv3.Cluster_Type{Type: clusterv3.Cluster_STATIC},
		ConnectTimeout:                durationpb.New(10 * time.Second),
		TypedExtensionProtocolOptions: http2,
		// Each secret has a stream of its own, and the default allows 1024.
		CircuitBreakers: &clusterv3.CircuitBreakers{Thresholds: []*clusterv3.CircuitBreakers_Thresholds{
			{MaxRequests: unlimited, MaxPendingRequests: unlimited},
		}},
		LoadAssignment: &endpointv3.ClusterLoadAssignment{
			ClusterName: name,
			Endpoints: []*endpointv3.LocalityLbEndpoints{{LbEndpoints: []*endpointv3.LbEndpoint{{
				HostIdentifier: &endpointv3.LbEndpoint_Endpoint{Endpoint: &endpointv3.Endpoint{Address: address(server)}},
			}}}},
		},
	}
	if server.Socket != "" {
		return cluster
	}
	// A stream is silent while nothing changes, so only probes reveal a server that has vanished.
	cluster.UpstreamConnectionOptions = &clusterv3.UpstreamConnectionOptions{TcpKeepalive: &corev3.TcpKeepalive{
		KeepaliveTime:     wrapperspb.UInt32(30),
		KeepaliveInterval: wrapperspb.UInt32(5),
		KeepaliveProbes:   wrapperspb.UInt32(3),
	}}
	if _, err := netip.ParseAddr(server.Host); err != nil {
		cluster.ClusterDiscoveryType = &clusterv3.Cluster_Type{Type: clusterv3.Cluster_STRICT_DNS}
		cluster.DnsLookupFamily = clusterv3.Cluster_V4_PREFERRED
	}
	return cluster
}

func address(server Server) *corev3.Address {
	if server.Socket != "" {
		return typed.Address("unix://"+server.Socket, 0)
	}
	return typed.Address(server.Host, server.Port)
}

func http2Options() (map[string]*anypb.Any, error) {
	options := &httpv3.HttpProtocolOptions{UpstreamProtocolOptions: &httpv3.HttpProtocolOptions_ExplicitHttpConfig_{
		ExplicitHttpConfig: &httpv3.HttpProtocolOptions_ExplicitHttpConfig{
			ProtocolConfig: &httpv3.HttpProtocolOptions_ExplicitHttpConfig_Http2ProtocolOptions{
				Http2ProtocolOptions: &corev3.Http2ProtocolOptions{},
			},
		},
	}}
	packed, err := anypb.New(options)
	if err != nil {
		return nil, fmt.Errorf("encode HTTP/2 options: %w", err)
	}
	return map[string]*anypb.Any{string(proto.MessageName(options)): packed}, nil
}
