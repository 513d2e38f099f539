package route

import (
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const standbyName = "standby"

// IsStandby reports whether a route that no rule gives is a [Standby].
func IsStandby(r *routev3.Route) bool { return r.GetName() == standbyName }

// Standby returns a route that no gRPC call matches, but that has the client keep clusters ready.
// gRPC starts to use a new route a moment before it can use a cluster that is new with it, and
// fails the calls in between.
func Standby(clusters []string) *routev3.Route {
	split := new(routev3.WeightedCluster)
	for _, name := range clusters {
		split.Clusters = append(split.Clusters, &routev3.WeightedCluster_ClusterWeight{Name: name, Weight: wrapperspb.UInt32(1)})
	}
	return &routev3.Route{
		Name:   standbyName,
		Match:  &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Path{Path: "/"}}, // a call's is /service/method
		Action: &routev3.Route_Route{Route: &routev3.RouteAction{ClusterSpecifier: &routev3.RouteAction_WeightedClusters{WeightedClusters: split}}},
	}
}
