package xds_test

import (
	"net/netip"
	"strconv"
	"strings"
	"time"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	routerv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/xds"
)

// As in production, a client waits for ever for what it is not sent: no timeout hides a fault.
var overADS = &corev3.ConfigSource{
	ConfigSourceSpecifier: &corev3.ConfigSource_Ads{Ads: &corev3.AggregatedConfigSource{}},
	InitialFetchTimeout:   durationpb.New(0),
	ResourceApiVersion:    corev3.ApiVersion_V3,
}

func with(snapshot xds.Snapshot, resources ...*xds.Resource) xds.Snapshot {
	for _, r := range resources {
		snapshot = snapshot.With(r.TypeURL(), snapshot.Get(r.TypeURL()).With(r))
	}
	return snapshot
}

func encode(name string, m proto.Message) *xds.Resource {
	r, err := xds.Encode(name, m)
	if err != nil {
		panic(err)
	}
	return r
}

func pack(m proto.Message) *anypb.Any {
	packed, err := anypb.New(m)
	if err != nil {
		panic(err)
	}
	return packed
}

// cluster returns an EDS cluster whose content differs with each revision.
func cluster(name string, revision int) *xds.Resource {
	return encode(name, &clusterv3.Cluster{
		Name:                 name,
		ClusterDiscoveryType: &clusterv3.Cluster_Type{Type: clusterv3.Cluster_EDS},
		EdsClusterConfig:     &clusterv3.Cluster_EdsClusterConfig{EdsConfig: overADS},
		ConnectTimeout:       durationpb.New(time.Minute + time.Duration(revision)*time.Second),
	})
}

func staticCluster(name string) *xds.Resource { return encode(name, &clusterv3.Cluster{Name: name}) }

func loopback(port int) *corev3.Address {
	return &corev3.Address{Address: &corev3.Address_SocketAddress{SocketAddress: &corev3.SocketAddress{
		Address: "127.0.0.1", PortSpecifier: &corev3.SocketAddress_PortValue{PortValue: uint32(port)},
	}}}
}

func endpoints(name string, port int) *xds.Resource {
	return encode(name, &endpointv3.ClusterLoadAssignment{ClusterName: name, Endpoints: []*endpointv3.LocalityLbEndpoints{{
		Locality:            &corev3.Locality{},
		LoadBalancingWeight: wrapperspb.UInt32(1),
		LbEndpoints: []*endpointv3.LbEndpoint{{
			HostIdentifier: &endpointv3.LbEndpoint_Endpoint{Endpoint: &endpointv3.Endpoint{Address: loopback(port)}},
		}},
	}}})
}

func endpointsAt(name string, address netip.AddrPort) *xds.Resource {
	return endpoints(name, int(address.Port()))
}

func manager(route string) *anypb.Any {
	return pack(&hcmv3.HttpConnectionManager{
		StatPrefix:     "test",
		RouteSpecifier: &hcmv3.HttpConnectionManager_Rds{Rds: &hcmv3.Rds{ConfigSource: overADS, RouteConfigName: route}},
		HttpFilters: []*hcmv3.HttpFilter{{
			Name: "router", ConfigType: &hcmv3.HttpFilter_TypedConfig{TypedConfig: pack(&routerv3.Router{})},
		}},
	})
}

func listener(name string, port int, route string) *xds.Resource {
	return encode(name, &listenerv3.Listener{Name: name, Address: loopback(port), FilterChains: []*listenerv3.FilterChain{{
		Filters: []*listenerv3.Filter{{Name: "http", ConfigType: &listenerv3.Filter_TypedConfig{TypedConfig: manager(route)}}},
	}}})
}

func apiListener(name, route string) *xds.Resource {
	return encode(name, &listenerv3.Listener{Name: name, ApiListener: &listenerv3.ApiListener{ApiListener: manager(route)}})
}

func virtualHost(domain, cluster string) *routev3.VirtualHost {
	return &routev3.VirtualHost{Name: domain, Domains: []string{domain}, Routes: []*routev3.Route{{
		Match: &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Prefix{Prefix: "/"}},
		Action: &routev3.Route_Route{Route: &routev3.RouteAction{
			ClusterSpecifier: &routev3.RouteAction_Cluster{Cluster: cluster},
			Timeout:          durationpb.New(0),
		}},
	}}}
}

func route(name, cluster string) *xds.Resource {
	return encode(name, &routev3.RouteConfiguration{Name: name, VirtualHosts: []*routev3.VirtualHost{virtualHost("*", cluster)}})
}

// routedTo returns a whole configuration: listener l, route r, and one cluster with its endpoints.
func routedTo(name string) xds.Snapshot {
	return with(xds.Snapshot{}, listener("l", 80, "r"), route("r", name), cluster(name, 0), endpoints(name, 1))
}

// textType is a type that the server knows nothing about.
const textType = "type.googleapis.com/google.protobuf.StringValue"

func text(name, value string) *xds.Resource { return encode(name, wrapperspb.String(value)) }

// bulkyCluster is larger than every buffer and window between server and client.
func bulkyCluster(name string, revision int) *xds.Resource {
	return encode(name, &clusterv3.Cluster{Name: name, AltStatName: strconv.Itoa(revision) + strings.Repeat("x", 256<<10)})
}
