// Package route translates the route model into Envoy routes, for sidecars, gateways and gRPC.
//
// Its functions are pure. What they return may share parts with the model and with each other, so it
// must not be modified.
//
// A proxyless gRPC client gets only what it can act on. A match that it cannot test is left out
// whole, so that a route never takes requests that were not meant for it.
package route

import (
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/anypb"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/registry"
)

// The HTTP filters that routes configure. A listener must install them under these names.
const (
	FaultFilter = "envoy.filters.http.fault"
	CORSFilter  = "envoy.filters.http.cors"
)

// InvalidBackend is the cluster that gets the share of an invalid backend. No proxy may have it.
const InvalidBackend = "InvalidBackend"

// A Context says for whom, and on which listener, routes are built.
type Context struct {
	Port      uint16 // the listener's
	TLS       bool   // the listener terminates it
	Namespace string // the proxy's
	Labels    registry.Labels
	Proxyless bool

	// Destination resolves a destination. It is called only for valid ones that routes refer to.
	Destination func(routemodel.Destination) Target
}

// A Target is a resolved destination.
type Target struct {
	Cluster string
	Hash    *networking.LoadBalancerSettings_ConsistentHashLB // nil unless the cluster hashes
	Missing bool                                              // no service has that port and subset
}

func (c Context) selectedBy(client routemodel.Client) bool {
	return client.Selects(routemodel.Client{Port: c.Port, Namespace: c.Namespace, Labels: c.Labels})
}

func (c Context) target(d routemodel.Destination) Target {
	switch {
	case d != routemodel.Destination{}:
		return c.Destination(d)
	case c.Proxyless: // it would hold up every route while it waited for an unknown cluster
		return Target{Cluster: cluster.BlackHole, Missing: true}
	}
	return Target{Cluster: InvalidBackend, Missing: true}
}

// HTTP returns the routes for the rules that apply in c, in order, up to the first that takes every request.
func HTTP(rules []routemodel.HTTPRule, c Context) []*routev3.Route {
	var routes []*routev3.Route
	for i := range rules {
		rule := &rules[i]
		if !c.selectedBy(rule.Client) {
			continue
		}
		for _, match := range requestMatches(rule.Match, c.Proxyless) {
			routes = append(routes, build(rule, match, c))
			if matchesEverything(match) {
				return routes
			}
		}
	}
	return routes
}

// CatchAll reports whether a route takes every request.
func CatchAll(r *routev3.Route) bool {
	m := r.GetMatch()
	return matchesEverything(m) || m.GetSafeRegex().GetRegex() == ".*" && testsOnlyPath(m)
}

// Default returns the route of a service that no rule applies to.
func Default(target Target, c Context) *routev3.Route {
	action := &routev3.RouteAction{
		ClusterSpecifier: &routev3.RouteAction_Cluster{Cluster: target.Cluster},
		HashPolicy:       appendHashPolicy(nil, target.Hash, c.Proxyless),
	}
	setTimeout(action, 0, c.Proxyless)
	setRetries(action, routemodel.DefaultRetry(), c.Proxyless)
	return &routev3.Route{Name: "default", Match: pathMatch(routemodel.StringMatch{}), Action: &routev3.Route_Route{Route: action}}
}

func build(rule *routemodel.HTTPRule, match *routev3.RouteMatch, c Context) *routev3.Route {
	r, action := &routev3.Route{Name: rule.Name, Match: match}, rule.Action
	if !c.Proxyless {
		r.StatPrefix = rule.StatPrefix
		editRouteHeaders(r, action.Edits)
	}

	// A gRPC client fails the calls that reach a redirect or a direct response, as it would
	// if Envoy sent it one.
	switch {
	case action.Redirect != nil:
		r.Action = &routev3.Route_Redirect{Redirect: redirect(action.Redirect, c)}
	case action.Respond != nil:
		r.Action = &routev3.Route_DirectResponse{DirectResponse: directResponse(action.Respond)}
	default:
		r.Action = &routev3.Route_Route{Route: forward(action, c)}
	}

	filters := map[string]*anypb.Any{}
	if action.Fault != nil {
		filters[FaultFilter] = typed.Any(fault(action.Fault))
	}
	if action.CORS != nil && !c.Proxyless {
		filters[CORSFilter] = typed.Any(cors(action.CORS))
	}
	if len(filters) > 0 {
		r.TypedPerFilterConfig = filters
	}
	return r
}

func directResponse(in *routemodel.Response) *routev3.DirectResponseAction {
	action := &routev3.DirectResponseAction{Status: uint32(in.Status)}
	switch {
	case in.Text != "":
		action.Body = &corev3.DataSource{Specifier: &corev3.DataSource_InlineString{InlineString: in.Text}}
	case len(in.Bytes) > 0:
		action.Body = &corev3.DataSource{Specifier: &corev3.DataSource_InlineBytes{InlineBytes: in.Bytes}}
	}
	return action
}
