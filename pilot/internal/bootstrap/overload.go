package bootstrap

import (
	"math"

	overloadv3 "github.com/envoyproxy/go-control-plane/envoy/config/overload/v3"
	connectionsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/resource_monitors/downstream_connections/v3"
	heapv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/resource_monitors/fixed_heap/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
)

const (
	connectionsMonitor = "envoy.resource_monitors.global_downstream_max_connections"
	heapMonitor        = "envoy.resource_monitors.fixed_heap"

	// heapPerConnection gives a heap of 768 MiB about the 50,000 connections that Envoy advises at an edge.
	heapPerConnection = 16 << 10
)

// overloadManager makes Envoy shed load before its heap reaches maxHeap bytes. Zero leaves Envoy's
// default of no limit, which is stated because it would otherwise warn at every start.
func overloadManager(maxHeap uint64) (*overloadv3.OverloadManager, error) {
	limit := &connectionsv3.DownstreamConnectionsConfig{MaxActiveDownstreamConnections: math.MaxInt32}
	if maxHeap == 0 {
		connections, err := monitor(connectionsMonitor, limit)
		return &overloadv3.OverloadManager{ResourceMonitors: []*overloadv3.ResourceMonitor{connections}}, err
	}
	limit.MaxActiveDownstreamConnections = int64(max(1, maxHeap/heapPerConnection))
	connections, err := monitor(connectionsMonitor, limit)
	if err != nil {
		return nil, err
	}
	heap, err := monitor(heapMonitor, &heapv3.FixedHeapConfig{MaxHeapSizeBytes: maxHeap})
	return &overloadv3.OverloadManager{
		ResourceMonitors: []*overloadv3.ResourceMonitor{connections, heap},
		Actions: []*overloadv3.OverloadAction{
			atHeap("envoy.overload_actions.shrink_heap", 0.95),
			atHeap("envoy.overload_actions.stop_accepting_requests", 0.98),
		},
	}, err
}

func monitor(name string, config proto.Message) (*overloadv3.ResourceMonitor, error) {
	typed, err := anypb.New(config)
	return &overloadv3.ResourceMonitor{Name: name, ConfigType: &overloadv3.ResourceMonitor_TypedConfig{TypedConfig: typed}}, err
}

func atHeap(action string, share float64) *overloadv3.OverloadAction {
	return &overloadv3.OverloadAction{Name: action, Triggers: []*overloadv3.Trigger{{
		Name: heapMonitor, TriggerOneof: &overloadv3.Trigger_Threshold{Threshold: &overloadv3.ThresholdTrigger{Value: share}},
	}}}
}
