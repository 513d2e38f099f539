package review

import (
	"slices"
	"strconv"
	"strings"

	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
)

// A caller is an identity. The zero caller has none.
type caller struct{ domain, namespace, account string }

func (who caller) principal() string {
	return who.domain + "/ns/" + who.namespace + "/sa/" + who.account
}

// An outcome is whether something holds, as far as the caller's identity and the port decide.
type outcome uint8

const (
	no outcome = iota
	maybe
	yes
)

func isAllow(policy *authzpolicy.Object) bool {
	return policy.Spec.GetAction() == security.AuthorizationPolicy_ALLOW
}

func conditionsOf(policies ...*authzpolicy.Object) (all []authzpolicy.Condition) {
	for _, policy := range policies {
		for _, rule := range policy.Spec.GetRules() {
			all = append(all, slices.Concat(slices.Concat(authzpolicy.Clauses(rule)...)...)...)
		}
	}
	return all
}

// testsCaller reports whether a policy tests what changes behind a waypoint. A token does not.
func testsCaller(policy *authzpolicy.Object) bool {
	return slices.ContainsFunc(conditionsOf(policy), func(c authzpolicy.Condition) bool { return c.Attribute.OfCaller() && !c.Attribute.OfToken() })
}

// others returns a caller of each sort that some policies can tell apart, but for the waypoint itself.
func (r reviewer) others(policies []*authzpolicy.Object, self caller, namespace string) []caller {
	const unnamed = "~" // no object has this name
	domain := r.Config.TrustDomain
	all := []caller{{}, {domain, unnamed, unnamed}, {domain, namespace, unnamed}, {domain, self.namespace, unnamed}}
	for _, c := range conditionsOf(policies...) {
		for _, value := range slices.Concat(c.Values, c.NotValues) {
			switch parts := strings.Split(strings.ReplaceAll(value, "*", unnamed), "/"); {
			case c.Attribute == authzpolicy.Namespace:
				all = append(all, caller{domain, parts[0], unnamed})
			case c.Attribute == authzpolicy.ServiceAccount && len(parts) == 2:
				all = append(all, caller{domain, parts[0], parts[1]})
			case c.Attribute == authzpolicy.Principal && len(parts) >= 3:
				all = append(all, caller{domain, parts[2], parts[len(parts)-1]})
			}
		}
	}
	return slices.DeleteFunc(all, func(other caller) bool { return other == self })
}

// admittedBy returns what some policies make of the caller on a port, or with zero on any.
func (who caller) admittedBy(policies []*authzpolicy.Object, port uint16) outcome {
	allowed, denied := yes, no
	if slices.ContainsFunc(policies, isAllow) {
		allowed = no
	}
	for _, policy := range policies {
		for _, rule := range policy.Spec.GetRules() {
			switch matches := who.matches(rule, port); policy.Spec.GetAction() {
			case security.AuthorizationPolicy_ALLOW:
				allowed = max(allowed, matches)
			case security.AuthorizationPolicy_DENY:
				denied = max(denied, matches)
			default: // a provider decides
				denied = max(denied, min(matches, maybe))
			}
		}
	}
	return min(allowed, yes-denied)
}

func (who caller) matches(rule *security.Rule, port uint16) outcome {
	all := yes
	for _, clause := range authzpolicy.Clauses(rule) {
		best := no
		for _, conditions := range clause {
			each := yes
			for _, c := range conditions {
				each = min(each, who.meets(c, port))
			}
			best = max(best, each)
		}
		all = min(all, best)
	}
	return all
}

func (who caller) meets(c authzpolicy.Condition, port uint16) outcome {
	var own []string // the forms of the attribute
	switch {
	case c.Attribute == authzpolicy.Port && port != 0:
		own = []string{strconv.Itoa(int(port))}
	case c.Attribute < authzpolicy.Principal || c.Attribute > authzpolicy.TrustDomain:
		return maybe
	case who == caller{}:
	case c.Attribute == authzpolicy.Principal:
		own = []string{who.principal(), caller{"cluster.local", who.namespace, who.account}.principal()}
	case c.Attribute == authzpolicy.Namespace:
		own = []string{who.namespace}
	case c.Attribute == authzpolicy.ServiceAccount:
		own = []string{who.namespace + "/" + who.account}
	default:
		own = []string{who.domain}
	}
	covers := func(pattern string) bool {
		return slices.ContainsFunc(own, func(value string) bool {
			suffix, anyStart := strings.CutPrefix(pattern, "*")
			prefix, anyEnd := strings.CutSuffix(pattern, "*")
			return value == pattern || anyStart && strings.HasSuffix(value, suffix) || anyEnd && strings.HasPrefix(value, prefix)
		})
	}
	if len(c.Values) > 0 && !slices.ContainsFunc(c.Values, covers) || slices.ContainsFunc(c.NotValues, covers) {
		return no
	}
	return yes
}
