package served

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	faultv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/fault/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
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

// retries describes the route's policy, if it has one.
func (r Route) retries() []string {
	policy := r.GetRoute().GetRetryPolicy()
	if policy == nil {
		return nil
	}
	on := strings.Split(policy.GetRetryOn(), ",")
	on = slices.DeleteFunc(on, func(condition string) bool { return condition == "retriable-status-codes" })
	for _, status := range policy.GetRetriableStatusCodes() {
		on = append(on, fmt.Sprint(status))
	}
	text := fmt.Sprintf("retries up to %d times, on %s", policy.GetNumRetries().GetValue(), strings.Join(on, ", "))
	if limit := policy.GetPerTryTimeout(); limit != nil {
		text += fmt.Sprintf("; each try has %v", limit.AsDuration())
	}
	return []string{text}
}

func percentOf(f *typev3.FractionalPercent) float64 {
	if f == nil {
		return 100
	}
	perPercent := [...]float64{typev3.FractionalPercent_HUNDRED: 1, typev3.FractionalPercent_TEN_THOUSAND: 100, typev3.FractionalPercent_MILLION: 10_000}
	return float64(f.GetNumerator()) / perPercent[f.GetDenominator()]
}

func fraction(f *typev3.FractionalPercent) string { return Percent(percentOf(f)) }

// Condition says which requests the route takes.
func (r Route) Condition() string {
	var conditions []string
	m := r.GetMatch()
	if path := pathCondition(m); path != "" {
		conditions = append(conditions, path)
	}
	for _, header := range m.GetHeaders() {
		conditions = append(conditions, headerCondition(header))
	}
	for _, parameter := range m.GetQueryParameters() {
		conditions = append(conditions, parameterCondition(parameter))
	}
	for _, state := range m.GetFilterState() {
		conditions = append(conditions, stateCondition(state))
	}
	for _, metadata := range m.GetDynamicMetadata() {
		conditions = append(conditions, metadataCondition(metadata))
	}
	return cmp.Or(strings.Join(conditions, ", "), "any request")
}

func pathCondition(m *routev3.RouteMatch) (condition string) {
	switch {
	case m.GetPath() != "":
		condition = "path " + m.GetPath()
	case m.GetPathSeparatedPrefix() != "":
		condition = "path under " + m.GetPathSeparatedPrefix()
	case m.GetSafeRegex() != nil:
		condition = "path ~ " + m.GetSafeRegex().GetRegex()
	case len(m.GetPrefix()) > 1:
		condition = "path " + m.GetPrefix() + "*"
	}
	if sensitive := m.GetCaseSensitive(); condition != "" && sensitive != nil && !sensitive.GetValue() {
		condition += " in any case"
	}
	return condition
}

func parameterCondition(m *routev3.QueryParameterMatcher) string {
	return "query " + m.GetName() + valueCondition(m.GetStringMatch())
}

func stateCondition(m *matcherv3.FilterStateMatcher) string {
	if namespace, found := strings.CutPrefix(m.GetStringMatch().GetContains(), "/ns/"); found && m.GetKey() == hbone.PeerKey {
		return "a caller in namespace " + strings.TrimSuffix(namespace, "/sa/")
	}
	if m.GetAddressMatch() != nil {
		return "a pod's address as the destination"
	}
	return "filter state " + m.GetKey() + valueCondition(m.GetStringMatch())
}

func metadataCondition(m *matcherv3.MetadataMatcher) string {
	values := m.GetValue().GetOrMatch().GetValueMatchers()
	if m.GetFilter() != typed.JWTFilter || len(values) == 0 {
		return "metadata of " + m.GetFilter()
	}
	var path []string
	for _, segment := range m.GetPath()[1:] {
		path = append(path, segment.GetKey())
	}
	condition := "claim " + strings.Join(path, ".") + valueCondition(values[0].GetStringMatch())
	if m.GetInvert() {
		return "without " + condition
	}
	return condition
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
