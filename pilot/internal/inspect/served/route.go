package served

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	faultv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/fault/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"

	"github.com/fairway-mesh/fairway/xds"
)

// A VirtualHost has the routes of some names.
type VirtualHost struct {
	Name    string
	Domains []string
	Routes  []Route
}

// A Route is one of a virtual host's. The first that matches a request takes it.
type Route struct{ *routev3.Route }

// VirtualHosts returns those of a route configuration.
func (c Config) VirtualHosts(routes string) (hosts []VirtualHost) {
	for _, host := range decode[routev3.RouteConfiguration](c, xds.RouteType, routes).GetVirtualHosts() {
		hosts = append(hosts, readHost(host))
	}
	return hosts
}

func readHost(in *routev3.VirtualHost) VirtualHost {
	host := VirtualHost{Name: in.GetName(), Domains: in.GetDomains()}
	for _, route := range in.GetRoutes() {
		host.Routes = append(host.Routes, Route{route})
	}
	return host
}

// Shares returns where the route forwards requests, or nil if it answers them itself.
func (r Route) Shares() (shares []Share) {
	if name := r.GetRoute().GetCluster(); name != "" {
		return []Share{{name, 100}}
	}
	for _, weighted := range r.GetRoute().GetWeightedClusters().GetClusters() {
		shares = append(shares, Share{weighted.GetName(), float64(weighted.GetWeight().GetValue())})
	}
	return inPercent(shares)
}

// MissingClusterStatus returns the answer to a request whose cluster the proxy does not have.
func (r Route) MissingClusterStatus() int {
	if r.GetRoute().GetClusterNotFoundResponseCode() == routev3.RouteAction_INTERNAL_SERVER_ERROR {
		return http.StatusInternalServerError
	}
	return http.StatusServiceUnavailable
}

// Answer says how the route answers a request itself, or is empty if it does not.
func (r Route) Answer() string {
	if direct := r.GetDirectResponse(); direct != nil {
		return fmt.Sprint("answers ", direct.GetStatus())
	}
	redirect := r.GetRedirect()
	if redirect == nil {
		return ""
	}
	target := redirect.GetHostRedirect() + cmp.Or(redirect.GetPathRedirect(), redirect.GetPrefixRewrite())
	if target == "" {
		return "redirects"
	}
	return "redirects to " + target
}

// Effects lists the faults, mirrors and timeout of the route.
func (r Route) Effects() (effects []string) {
	for _, config := range r.GetTypedPerFilterConfig() {
		fault := unpack[faultv3.HTTPFault](config)
		if delay := fault.GetDelay(); delay != nil {
			effects = append(effects, fmt.Sprintf("delays %s by %v", fraction(delay.GetPercentage()), delay.GetFixedDelay().AsDuration()))
		}
		if abort := fault.GetAbort(); abort.GetHttpStatus() != 0 {
			effects = append(effects, fmt.Sprintf("aborts %s with %d", fraction(abort.GetPercentage()), abort.GetHttpStatus()))
		} else if abort != nil {
			effects = append(effects, fmt.Sprintf("aborts %s with gRPC status %d", fraction(abort.GetPercentage()), abort.GetGrpcStatus()))
		}
	}
	action := r.GetRoute()
	for _, mirror := range action.GetRequestMirrorPolicies() {
		effects = append(effects, fmt.Sprintf("mirrors %s to %s", fraction(mirror.GetRuntimeFraction().GetDefaultValue()), mirror.GetCluster()))
	}
	if timeout := cmp.Or(action.GetTimeout().AsDuration(), action.GetMaxStreamDuration().GetMaxStreamDuration().AsDuration()); timeout != 0 {
		effects = append(effects, fmt.Sprint("times out after ", timeout))
	}
	return effects
}

func fraction(f *typev3.FractionalPercent) string {
	if f == nil {
		return "100%"
	}
	perPercent := [...]float64{typev3.FractionalPercent_HUNDRED: 1, typev3.FractionalPercent_TEN_THOUSAND: 100, typev3.FractionalPercent_MILLION: 10_000}
	return Percent(float64(f.GetNumerator()) / perPercent[f.GetDenominator()])
}

// Condition says which requests the route takes.
func (r Route) Condition() string {
	var conditions []string
	switch m := r.GetMatch(); {
	case m.GetPath() != "":
		conditions = append(conditions, "path "+m.GetPath())
	case m.GetPathSeparatedPrefix() != "":
		conditions = append(conditions, "path under "+m.GetPathSeparatedPrefix())
	case m.GetSafeRegex() != nil:
		conditions = append(conditions, "path ~ "+m.GetSafeRegex().GetRegex())
	case len(m.GetPrefix()) > 1:
		conditions = append(conditions, "path "+m.GetPrefix()+"*")
	}
	if sensitive := r.GetMatch().GetCaseSensitive(); len(conditions) > 0 && sensitive != nil && !sensitive.GetValue() {
		conditions[0] += " in any case"
	}
	for _, header := range r.GetMatch().GetHeaders() {
		conditions = append(conditions, headerCondition(header))
	}
	for _, parameter := range r.GetMatch().GetQueryParameters() {
		conditions = append(conditions, "query "+parameter.GetName()+valueCondition(parameter.GetStringMatch()))
	}
	for _, state := range r.GetMatch().GetFilterState() {
		conditions = append(conditions, "by "+state.GetKey())
	}
	for _, metadata := range r.GetMatch().GetDynamicMetadata() {
		conditions = append(conditions, "by metadata of "+metadata.GetFilter())
	}
	return cmp.Or(strings.Join(conditions, ", "), "any request")
}

func headerCondition(header *routev3.HeaderMatcher) string {
	name, pseudo := strings.CutPrefix(header.GetName(), ":")
	if !pseudo {
		name = "header " + name
	}
	absent := header.GetStringMatch() == nil && !header.GetPresentMatch()
	if absent != header.GetInvertMatch() {
		name = "without " + name
	}
	return name + valueCondition(header.GetStringMatch())
}

func valueCondition(m *matcherv3.StringMatcher) string {
	switch {
	case m == nil:
		return ""
	case m.GetSafeRegex() != nil:
		return " ~ " + m.GetSafeRegex().GetRegex()
	case m.GetPrefix() != "":
		return " = " + m.GetPrefix() + "*"
	}
	return " = " + m.GetExact()
}
