package route

import (
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
	networking "istio.io/api/networking/v1alpha3"
)

// forward makes r send requests to the rule's destinations.
func forward(r *routev3.Route, rule *networking.HTTPRoute, c Context) {
	action := new(routev3.RouteAction)
	r.Action = &routev3.Route_Route{Route: action}

	destinations := receiving(rule.GetRoute())
	var split []*routev3.WeightedCluster_ClusterWeight
	for _, d := range destinations {
		target := c.Destination(d.GetDestination())
		action.HashPolicy = appendHashPolicy(action.HashPolicy, target.Hash, c.Proxyless)
		share := &routev3.WeightedCluster_ClusterWeight{Name: target.Cluster, Weight: wrapperspb.UInt32(uint32(d.GetWeight()))}
		if !c.Proxyless {
			editShareHeaders(share, d.GetHeaders())
		}
		split = append(split, share)
	}
	if len(split) == 1 && (c.Proxyless || destinations[0].GetHeaders() == nil) {
		action.ClusterSpecifier = &routev3.RouteAction_Cluster{Cluster: split[0].GetName()}
	} else {
		if len(split) == 1 {
			split[0].Weight = wrapperspb.UInt32(1) // a lone destination needs no weight of its own
		}
		action.ClusterSpecifier = &routev3.RouteAction_WeightedClusters{WeightedClusters: &routev3.WeightedCluster{Clusters: split}}
	}

	setTimeout(action, rule.GetTimeout(), c.Proxyless)
	setRetries(action, rule.GetRetries(), c.Proxyless)
	if !c.Proxyless {
		setRewrite(action, rule)
		action.RequestMirrorPolicies = mirrors(rule, c)
	}
}

// receiving returns the destinations that get traffic: a lone one, or those with a weight.
func receiving[D interface{ GetWeight() int32 }](destinations []D) []D {
	if len(destinations) == 1 {
		return destinations
	}
	var weighted []D
	for _, d := range destinations {
		if d.GetWeight() > 0 {
			weighted = append(weighted, d)
		}
	}
	return weighted
}

func setTimeout(action *routev3.RouteAction, timeout *durationpb.Duration, proxyless bool) {
	switch {
	case !proxyless && timeout == nil:
		action.Timeout = durationpb.New(0) // Envoy's own default is 15 seconds
	case !proxyless:
		action.Timeout = timeout
	case timeout != nil:
		action.MaxStreamDuration = &routev3.RouteAction_MaxStreamDuration{MaxStreamDuration: timeout}
	}
}
