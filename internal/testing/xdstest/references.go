package xdstest

import (
	"hash/maphash"
	"sync"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/fairway-mesh/fairway/xds"
)

// referredType is the type that each type's resources name.
var referredType = map[string]string{
	xds.ClusterType:  xds.EndpointType,
	xds.ListenerType: xds.RouteType,
	xds.RouteType:    xds.ClusterType,
}

// decoded spares a benchmark's clients from competing with the server for the processor.
var decoded = struct {
	sync.Mutex
	seed  maphash.Seed
	names map[uint64][]string // by hash of the body
}{seed: maphash.MakeSeed(), names: map[uint64][]string{}}

// References returns the endpoints that a cluster names, the routes that a listener does, or the
// clusters that a route configuration does. The result must not be modified.
func References(typeURL string, r Resource) ([]string, error) {
	key := maphash.Comparable(decoded.seed, [2]string{typeURL, r.Body()})
	decoded.Lock()
	defer decoded.Unlock()
	names, known := decoded.names[key]
	if known {
		return names, nil
	}
	var err error
	switch body := []byte(r.Body()); typeURL {
	case xds.ClusterType:
		names, err = endpointsOf(body)
	case xds.ListenerType:
		names, err = routesOf(body)
	case xds.RouteType:
		names, err = clustersOf(body)
	}
	if err == nil {
		decoded.names[key] = names
	}
	return names, err
}

func endpointsOf(body []byte) ([]string, error) {
	var cluster clusterv3.Cluster
	if err := proto.Unmarshal(body, &cluster); err != nil || cluster.GetType() != clusterv3.Cluster_EDS {
		return nil, err
	}
	if name := cluster.GetEdsClusterConfig().GetServiceName(); name != "" {
		return []string{name}, nil
	}
	return []string{cluster.Name}, nil
}

func routesOf(body []byte) (names []string, err error) {
	var listener listenerv3.Listener
	if err := proto.Unmarshal(body, &listener); err != nil {
		return nil, err
	}
	configs := []*anypb.Any{listener.GetApiListener().GetApiListener()}
	for _, chain := range append(listener.FilterChains, listener.DefaultFilterChain) {
		for _, filter := range chain.GetFilters() {
			configs = append(configs, filter.GetTypedConfig())
		}
	}
	for _, config := range configs {
		if manager := new(hcmv3.HttpConnectionManager); config.UnmarshalTo(manager) == nil && manager.GetRds() != nil {
			names = append(names, manager.GetRds().RouteConfigName)
		}
	}
	return names, nil
}

func clustersOf(body []byte) (names []string, err error) {
	var config routev3.RouteConfiguration
	if err := proto.Unmarshal(body, &config); err != nil {
		return nil, err
	}
	for _, host := range config.VirtualHosts {
		for _, route := range host.Routes {
			if name := route.GetRoute().GetCluster(); name != "" {
				names = append(names, name)
			}
			for _, weighted := range route.GetRoute().GetWeightedClusters().GetClusters() {
				names = append(names, weighted.Name)
			}
		}
	}
	return names, nil
}
