package route

import (
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	ondemandv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/on_demand/v3"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// OnDemandFilter is the HTTP filter that asks for a request's cluster.
const OnDemandFilter = "envoy.filters.http.on_demand"

var loadsNothing = typed.Any(&ondemandv3.PerRouteConfig{})

// SkipLoading edits new routes so that a request for a missing cluster fails at once, as it does in a proxy
// that has every cluster. Envoy asks for a name only once, and has later requests wait out a timeout.
func SkipLoading(routes []*routev3.Route, missing func(cluster string) bool) {
	skip := func(filters *map[string]*anypb.Any) {
		if *filters == nil {
			*filters = map[string]*anypb.Any{}
		}
		(*filters)[OnDemandFilter] = loadsNothing
	}
	for _, r := range routes {
		if name := r.GetRoute().GetCluster(); name != "" && missing(name) {
			skip(&r.TypedPerFilterConfig)
		}
		for _, share := range r.GetRoute().GetWeightedClusters().GetClusters() {
			if missing(share.GetName()) {
				skip(&share.TypedPerFilterConfig)
			}
		}
	}
}

// SkipAllLoading returns a part of a route configuration that does so for all its routes.
func SkipAllLoading() *routev3.RouteConfiguration {
	return &routev3.RouteConfiguration{TypedPerFilterConfig: map[string]*anypb.Any{OnDemandFilter: loadsNothing}}
}
