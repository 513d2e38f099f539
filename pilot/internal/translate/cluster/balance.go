package cluster

import (
	"cmp"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"
	networking "istio.io/api/networking/v1alpha3"
)

func (p Spec) balance(c *clusterv3.Cluster) {
	// Unready endpoints are sent too, so by default no shortage of ready ones may bring them into use.
	c.CommonLbConfig = &clusterv3.Cluster_CommonLbConfig{HealthyPanicThreshold: &typev3.Percent{Value: float64(p.outliers.GetMinHealthPercent())}}
	if len(p.locality().GetDistribute()) > 0 {
		c.CommonLbConfig.LocalityConfigSpecifier = &clusterv3.Cluster_CommonLbConfig_LocalityWeightedLbConfig_{
			LocalityWeightedLbConfig: &clusterv3.Cluster_CommonLbConfig_LocalityWeightedLbConfig{},
		}
	}
	hash, warmup := p.Balancer.GetConsistentHash(), slowStart(p.Balancer)
	switch {
	case hash.GetMaglev() != nil:
		c.LbPolicy = clusterv3.Cluster_MAGLEV
		if size := p.Allowance.MaglevSize(hash); size > 0 {
			c.LbConfig = &clusterv3.Cluster_MaglevLbConfig_{MaglevLbConfig: &clusterv3.Cluster_MaglevLbConfig{TableSize: wrapperspb.UInt64(size)}}
		}
	case hash != nil:
		p.useRingHash(c)
	case p.Balancer.GetSimple() == networking.LoadBalancerSettings_RANDOM:
		c.LbPolicy = clusterv3.Cluster_RANDOM
	case p.Balancer.GetSimple() == networking.LoadBalancerSettings_ROUND_ROBIN:
		if warmup != nil {
			c.LbConfig = &clusterv3.Cluster_RoundRobinLbConfig_{RoundRobinLbConfig: &clusterv3.Cluster_RoundRobinLbConfig{SlowStartConfig: warmup}}
		}
	default:
		c.LbPolicy = clusterv3.Cluster_LEAST_REQUEST
		if warmup != nil {
			c.LbConfig = &clusterv3.Cluster_LeastRequestLbConfig_{LeastRequestLbConfig: &clusterv3.Cluster_LeastRequestLbConfig{SlowStartConfig: warmup}}
		}
	}
}

func (p Spec) useRingHash(c *clusterv3.Cluster) {
	minimum, maximum := p.Allowance.RingSize(p.Balancer.GetConsistentHash())
	ring := &clusterv3.Cluster_RingHashLbConfig{MinimumRingSize: wrapperspb.UInt64(minimum)}
	if maximum > 0 && !p.Client.Proxyless { // gRPC has a small maximum of its own
		ring.MaximumRingSize = wrapperspb.UInt64(maximum)
	}
	c.LbPolicy, c.LbConfig = clusterv3.Cluster_RING_HASH, &clusterv3.Cluster_RingHashLbConfig_{RingHashLbConfig: ring}
}

func slowStart(settings *networking.LoadBalancerSettings) *clusterv3.Cluster_SlowStartConfig {
	warmup := settings.GetWarmup()
	window := cmp.Or(warmup.GetDuration(), settings.GetWarmupDurationSecs())
	if window == nil {
		return nil
	}
	config := &clusterv3.Cluster_SlowStartConfig{SlowStartWindow: window}
	if aggression := warmup.GetAggression(); aggression != nil {
		config.Aggression = &corev3.RuntimeDouble{DefaultValue: aggression.GetValue(), RuntimeKey: "fairway.slow_start.aggression"}
	}
	if percent := warmup.GetMinimumPercent(); percent != nil {
		config.MinWeightPercent = &typev3.Percent{Value: percent.GetValue()}
	}
	return config
}
