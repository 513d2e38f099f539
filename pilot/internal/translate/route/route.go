// Package route translates a VirtualService into Envoy routes.
//
// Its functions are pure, and expect a spec that package config has validated. What they return may
// share parts with the spec and with each other, so it must not be modified.
//
// A proxyless gRPC client gets only what it can act on. A match that it cannot test is left out
// whole, so that a route never takes requests that were not meant for it.
package route

import (
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/anypb"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/registry"
)

// The HTTP filters that routes configure. A listener must install them under these names.
const (
	FaultFilter = "envoy.filters.http.fault"
	CORSFilter  = "envoy.filters.http.cors"
)

// A Context says for whom, and on which port, routes are built.
type Context struct {
	Port      uint16 // the listener's
	Namespace string // the client's
	Labels    registry.Labels
	Proxyless bool

	// Destination resolves a destination. It is called only for those that routes refer to.
	Destination func(*networking.Destination) Target
}

// A Target is a resolved destination.
type Target struct {
	Cluster string
	Hash    *networking.LoadBalancerSettings_ConsistentHashLB // nil unless the cluster hashes
}

// HTTP returns the routes of vs that apply in c, in order.
func HTTP(vs *networking.VirtualService, c Context) []*routev3.Route {
	var routes []*routev3.Route
	for _, rule := range vs.GetHttp() {
		for _, m := range orEverything(rule.GetMatch()) {
			if !c.selectedBy(m) {
				continue
			}
			for _, match := range requestMatches(m, c.Proxyless) {
				routes = append(routes, build(rule, m, match, c))
				if matchesEverything(match) {
					return routes
				}
			}
		}
	}
	return routes
}

// Default returns the route of a service that has no VirtualService.
func Default(target Target, c Context) *routev3.Route {
	action := &routev3.RouteAction{
		ClusterSpecifier: &routev3.RouteAction_Cluster{Cluster: target.Cluster},
		HashPolicy:       appendHashPolicy(nil, target.Hash, c.Proxyless),
	}
	setTimeout(action, nil, c.Proxyless)
	setRetries(action, nil, c.Proxyless)
	return &routev3.Route{Name: "default", Match: pathMatch(nil), Action: &routev3.Route_Route{Route: action}}
}

func build(rule *networking.HTTPRoute, m *networking.HTTPMatchRequest, match *routev3.RouteMatch, c Context) *routev3.Route {
	r := &routev3.Route{Name: rule.GetName(), Match: match}
	if m.GetName() != "" {
		r.Name += "." + m.GetName()
	}
	if !c.Proxyless {
		r.StatPrefix = m.GetStatPrefix()
		editRouteHeaders(r, rule.GetHeaders())
	}

	// A gRPC client fails the calls that reach a redirect or a direct response, as it would
	// if Envoy sent it one.
	switch {
	case rule.GetRedirect() != nil:
		r.Action = &routev3.Route_Redirect{Redirect: redirect(rule.GetRedirect(), c.Port)}
	case rule.GetDirectResponse() != nil:
		r.Action = &routev3.Route_DirectResponse{DirectResponse: directResponse(rule.GetDirectResponse())}
	default:
		forward(r, rule, c)
	}

	filters := map[string]*anypb.Any{}
	if rule.GetFault() != nil {
		filters[FaultFilter] = typed.Any(fault(rule.GetFault()))
	}
	if rule.GetCorsPolicy() != nil && !c.Proxyless {
		filters[CORSFilter] = typed.Any(cors(rule.GetCorsPolicy()))
	}
	if len(filters) > 0 {
		r.TypedPerFilterConfig = filters
	}
	return r
}
