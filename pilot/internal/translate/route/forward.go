package route

import (
	"net/http"
	"time"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

// forward returns an action that sends requests to a rule's backends.
func forward(in *routemodel.Action, c Context) *routev3.RouteAction {
	action, to := new(routev3.RouteAction), in.Forward
	var split []*routev3.WeightedCluster_ClusterWeight
	for _, backend := range to.Backends {
		target := c.target(backend.Destination)
		action.HashPolicy = appendHashPolicy(action.HashPolicy, target.Hash, c.Proxyless)
		share := &routev3.WeightedCluster_ClusterWeight{Name: target.Cluster, Weight: wrapperspb.UInt32(backend.Weight)}
		if !c.Proxyless {
			editShareHeaders(share, backend.Edits)
			if target.Missing && to.InvalidStatus == http.StatusInternalServerError {
				action.ClusterNotFoundResponseCode = routev3.RouteAction_INTERNAL_SERVER_ERROR
			}
		}
		split = append(split, share)
	}
	if len(split) == 1 && (c.Proxyless || to.Backends[0].Edits.IsZero()) {
		action.ClusterSpecifier = &routev3.RouteAction_Cluster{Cluster: split[0].GetName()}
	} else {
		action.ClusterSpecifier = &routev3.RouteAction_WeightedClusters{WeightedClusters: &routev3.WeightedCluster{Clusters: split}}
	}

	setTimeout(action, to.Timeout, c.Proxyless)
	setRetries(action, to.Retry, c.Proxyless)
	if !c.Proxyless {
		setRewrite(action, to.Path, in.Edits.Host)
		action.RequestMirrorPolicies = mirrors(to.Mirrors, c)
	}
	return action
}

// setTimeout also has Envoy end a gRPC call at its own grpc-timeout, if that comes first.
func setTimeout(action *routev3.RouteAction, timeout routemodel.Duration, proxyless bool) {
	switch {
	case proxyless && timeout == 0:
	case proxyless:
		action.MaxStreamDuration = &routev3.RouteAction_MaxStreamDuration{MaxStreamDuration: optional(timeout)}
	case timeout == 0:
		action.Timeout = durationpb.New(0) // Envoy's own default is 15 seconds
		action.MaxStreamDuration = &routev3.RouteAction_MaxStreamDuration{GrpcTimeoutHeaderMax: durationpb.New(0)}
	default:
		action.Timeout = optional(timeout)
		action.MaxGrpcTimeout = action.Timeout //nolint:staticcheck // its successor makes Envoy ignore the route's timeout
	}
}

// optional returns nil for zero.
func optional(d routemodel.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(time.Duration(d))
}
