// Package authz translates AuthorizationPolicies for Envoy, proxyless gRPC servers and ztunnel.
//
// Its functions are pure, and expect policies that package config has validated. An enforcer never
// admits more for being unable to test an attribute: an ALLOW rule that needs one is dropped, and
// any other takes it as matched. A CUSTOM policy is a DENY, unless [Delegate] has taken it.
package authz

import (
	"iter"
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

// HTTPFiltersOn returns the filters that enforce a workload's policies on Envoy's HTTP chains for a
// port, or with zero for any. They go on a connection manager that normalises paths. The rules for
// other ports are left out, since Envoy closes the connections of a chain that changes.
func HTTPFiltersOn(port uint16, policies []*authzpolicy.Object, trust Trust) []*hcmv3.HttpFilter {
	var filters []*hcmv3.HttpFilter
	for _, s := range stages(policies, enforcer{trust, everything, port}) {
		config := &httprbacv3.RBAC{Rules: s.enforced, ShadowRules: s.dryRun, ShadowRulesStatPrefix: s.dryRunStatPrefix()}
		filters = append(filters, typed.HTTPFilter(httpFilter, config))
	}
	return filters
}

// NetworkFiltersOn returns the filters that enforce them on Envoy's TCP chains. They go before a TCP
// proxy that waits for the TLS handshake, if there is one, before it picks its cluster.
func NetworkFiltersOn(port uint16, policies []*authzpolicy.Object, trust Trust) []*listenerv3.Filter {
	e := enforcer{trust, func(c authzpolicy.Condition) bool { return !c.Attribute.NeedsHTTP() }, port}
	filters := connectFilters(policies, e)
	for _, s := range stages(policies, e) {
		config := &networkrbacv3.RBAC{StatPrefix: "tcp.", Rules: s.enforced, ShadowRules: s.dryRun, ShadowRulesStatPrefix: s.dryRunStatPrefix()}
		filters = append(filters, typed.NetworkFilter(networkFilter, config))
	}
	return filters
}

// NeedHTTP reports whether an enforced policy refuses a connection for not being HTTP: it tests
// something that only a request has, or needs a provider.
func NeedHTTP(policies []*authzpolicy.Object) bool {
	needsHTTP := func(c authzpolicy.Condition) bool { return c.Attribute.NeedsHTTP() }
	return slices.ContainsFunc(policies, func(policy *authzpolicy.Object) bool {
		return !policy.Spec.DryRun && !policy.Spec.Audits() && slices.ContainsFunc(policy.Spec.GetRules(), func(rule *security.Rule) bool {
			return policy.Spec.GetAction() == security.AuthorizationPolicy_CUSTOM || slices.ContainsFunc(slices.Concat(slices.Concat(authzpolicy.Clauses(rule)...)...), needsHTTP)
		})
	})
}

// GRPCFilters returns the filters that enforce them in a proxyless server, which has no dry run.
func GRPCFilters(policies []*authzpolicy.Object, trust Trust) []*hcmv3.HttpFilter {
	var filters []*hcmv3.HttpFilter
	for _, s := range stages(policies, enforcer{trust: trust, can: testableByGRPC}) {
		if s.enforced == nil || s.action == security.AuthorizationPolicy_AUDIT {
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
	return c.Attribute != authzpolicy.SNI && !c.Attribute.OfToken() && c.Header != ":scheme" && c.Header != "te" && !strings.HasPrefix(c.Header, "grpc-")
}

// An enforcer is where policies are evaluated.
type enforcer struct {
	trust Trust
	can   testable
	port  uint16 // zero if it sees the connections to any
}

// rules yields, by position, the clauses of those of a policy's rules that can match there.
func (e enforcer) rules(policy *authzpolicy.Object) iter.Seq2[int, []authzpolicy.Clause] {
	return func(yield func(int, []authzpolicy.Clause) bool) {
		for i, rule := range policy.Spec.GetRules() {
			clauses, ok := e.can.clauses(rule, policy.Spec.GetAction())
			if ok && !slices.ContainsFunc(clauses, e.neverHolds) && !yield(i, clauses) {
				return
			}
		}
	}
}

func (e enforcer) hasRules(policy *authzpolicy.Object) bool {
	for range e.rules(policy) {
		return true
	}
	return false
}

func (e enforcer) neverHolds(clause authzpolicy.Clause) bool {
	return e.port != 0 && !clause.OnPort(e.port)
}

// testable says whether an enforcer can evaluate a condition.
type testable func(authzpolicy.Condition) bool

func everything(authzpolicy.Condition) bool { return true }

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
