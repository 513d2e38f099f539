// Package authz translates AuthorizationPolicies for Envoy, proxyless gRPC servers and ztunnel.
//
// Its functions are pure, and expect policies that package config has validated, so only ALLOW and
// DENY occur. An enforcer never admits more for being unable to test an attribute: an ALLOW rule
// that needs one is dropped, and a DENY rule takes it as matched.
package authz

import (
	"slices"
	"strings"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	httprbacv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/rbac/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	networkrbacv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/rbac/v3"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

const (
	httpFilter    = "envoy.filters.http.rbac"
	networkFilter = "envoy.filters.network.rbac"
)

// HTTPFilters returns the filters that enforce a workload's policies on Envoy's HTTP chains.
// They go before every other HTTP filter, on a connection manager that normalises paths.
func HTTPFilters(policies []*authzpolicy.Object, trust Trust) []*hcmv3.HttpFilter {
	var filters []*hcmv3.HttpFilter
	for _, s := range stages(policies, trust, func(authzpolicy.Condition) bool { return true }) {
		config := &httprbacv3.RBAC{Rules: s.enforced, ShadowRules: s.dryRun, ShadowRulesStatPrefix: s.dryRunStatPrefix()}
		filters = append(filters, typed.HTTPFilter(httpFilter, config))
	}
	return filters
}

// NetworkFilters returns the filters that enforce them on Envoy's TCP chains, before the TCP proxy.
func NetworkFilters(policies []*authzpolicy.Object, trust Trust) []*listenerv3.Filter {
	var filters []*listenerv3.Filter
	for _, s := range stages(policies, trust, func(c authzpolicy.Condition) bool { return !c.Attribute.NeedsHTTP() }) {
		config := &networkrbacv3.RBAC{StatPrefix: "tcp.", Rules: s.enforced, ShadowRules: s.dryRun, ShadowRulesStatPrefix: s.dryRunStatPrefix()}
		filters = append(filters, typed.NetworkFilter(networkFilter, config))
	}
	return filters
}

// GRPCFilters returns the filters that enforce them in a proxyless server, which has no dry run.
func GRPCFilters(policies []*authzpolicy.Object, trust Trust) []*hcmv3.HttpFilter {
	var filters []*hcmv3.HttpFilter
	for _, s := range stages(policies, trust, testableByGRPC) {
		if s.enforced == nil {
			continue
		}
		name := httpFilter
		if s.action == security.AuthorizationPolicy_DENY {
			name += ".DENY" // gRPC refuses two filters of one name
		}
		filters = append(filters, typed.HTTPFilter(name, &httprbacv3.RBAC{Rules: s.enforced}))
	}
	return filters
}

// testableByGRPC excludes what gRPC refuses in a policy, and what it hides from one.
func testableByGRPC(c authzpolicy.Condition) bool {
	return c.Attribute != authzpolicy.SNI && c.Header != ":scheme" && c.Header != "te" && !strings.HasPrefix(c.Header, "grpc-")
}

// testable says whether an enforcer can evaluate a condition.
type testable func(authzpolicy.Condition) bool

// clauses returns what is left of a rule for an enforcer, or false if the rule must be dropped.
// Clauses that always hold are left out, so every alternative has a condition.
func (can testable) clauses(rule *security.Rule, action security.AuthorizationPolicy_Action) ([]authzpolicy.Clause, bool) {
	var kept []authzpolicy.Clause
	for _, clause := range authzpolicy.Clauses(rule) {
		alwaysHolds := false
		for i, all := range clause {
			clause[i] = slices.DeleteFunc(all, func(c authzpolicy.Condition) bool { return !can(c) })
			if len(clause[i]) < len(all) && action == security.AuthorizationPolicy_ALLOW {
				return nil, false
			}
			alwaysHolds = alwaysHolds || len(clause[i]) == 0
		}
		if !alwaysHolds {
			kept = append(kept, clause)
		}
	}
	return kept, true
}
