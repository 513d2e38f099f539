package cluster

import (
	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	leastrequestv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/least_request/v3"
	roundrobinv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/round_robin/v3"
	wrrv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/load_balancing_policies/wrr_locality/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// GRPCBlackHole returns [BlackHole] for a proxyless client, which knows no static clusters.
func GRPCBlackHole() *clusterv3.Cluster {
	c := &clusterv3.Cluster{Name: BlackHole}
	useEDS(c)
	return c
}

// leastRequestIfKnown lets a client take the first policy that it has. gRPC's C core lacks least
// request, and rejects a cluster that names it in lb_policy.
var leastRequestIfKnown = firstKnown(&wrrv3.WrrLocality{EndpointPickingPolicy: firstKnown(&leastrequestv3.LeastRequest{}, &roundrobinv3.RoundRobin{})})

func firstKnown(policies ...proto.Message) *clusterv3.LoadBalancingPolicy {
	list := new(clusterv3.LoadBalancingPolicy)
	for _, policy := range policies {
		list.Policies = append(list.Policies, &clusterv3.LoadBalancingPolicy_Policy{
			TypedExtensionConfig: &corev3.TypedExtensionConfig{Name: string(proto.MessageName(policy).Name()), TypedConfig: typed.Any(policy)},
		})
	}
	return list
}

// fillForGRPC sets only what a proxyless client understands: it rejects much of the rest.
func (p Spec) fillForGRPC(c *clusterv3.Cluster, identities aggregate.Identities, backends Backends) {
	useEDS(c)
	if p.Discovery() == ByDNS {
		// gRPC resolves one name to a cluster, so the first has to do.
		if names := p.Assignment(backends); len(names.GetEndpoints()) > 0 {
			names.Endpoints = names.GetEndpoints()[:1]
			names.Endpoints[0].LbEndpoints, names.Endpoints[0].Priority = names.GetEndpoints()[0].GetLbEndpoints()[:1], 0
			c.ClusterDiscoveryType, c.EdsClusterConfig, c.LoadAssignment = &clusterv3.Cluster_Type{Type: clusterv3.Cluster_LOGICAL_DNS}, nil, names
		}
	}
	switch {
	case p.Balancer.GetConsistentHash() != nil:
		p.useRingHash(c)
	case p.Balancer.GetSimple() == networking.LoadBalancerSettings_LEAST_REQUEST:
		c.LoadBalancingPolicy = leastRequestIfKnown
	}
	if requests := p.Connections.GetHttp().GetHttp2MaxRequests(); requests > 0 {
		c.CircuitBreakers = &clusterv3.CircuitBreakers{
			Thresholds: []*clusterv3.CircuitBreakers_Thresholds{{MaxRequests: wrapperspb.UInt32(uint32(requests))}},
		}
	}
	if p.outliers.GetFailurePercentageThreshold() != nil {
		c.OutlierDetection = p.outlierDetection()
	}
	if p.tls.GetMode() == networking.ClientTLSSettings_ISTIO_MUTUAL && p.canSecure() {
		c.TransportSocket = mtls.GRPCClient(p.servers(identities))
	}
}
