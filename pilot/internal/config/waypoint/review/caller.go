package review

import (
	"slices"
	"strconv"
	"strings"

	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
)

// A caller is an identity. The zero caller has none.
type caller struct {
	domains            intern.List[string] // the trust domain, and then its aliases
	namespace, account string
}

func (r reviewer) callerOf(namespace, account string) caller {
	return caller{intern.Of(r.Config.TrustDomains()), namespace, account}
}

func (who caller) principals() (all []string) {
	for _, domain := range append(who.domains.Slice(), "cluster.local") { // which stands for any in a principal
		all = append(all, domain+"/ns/"+who.namespace+"/sa/"+who.account)
	}
	return all
}

func (who caller) principal() string { return who.principals()[0] }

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

const principalParts = 5 // of DOMAIN/ns/NAMESPACE/sa/ACCOUNT

// others returns a caller of each sort that some policies can tell apart, but for the waypoint itself.
func (r reviewer) others(policies []*authzpolicy.Object, self caller, namespace string) []caller {
	const unnamed = "~" // no object has this name
	all := []caller{{}, r.callerOf(unnamed, unnamed), r.callerOf(namespace, unnamed), r.callerOf(self.namespace, unnamed)}
	for _, c := range conditionsOf(policies...) {
		for _, value := range slices.Concat(c.Values, c.NotValues) {
			switch parts := strings.Split(strings.ReplaceAll(value, "*", unnamed), "/"); {
			case c.Attribute == authzpolicy.Namespace:
				all = append(all, r.callerOf(parts[0], unnamed))
			case c.Attribute == authzpolicy.ServiceAccount && len(parts) == 2:
				all = append(all, r.callerOf(parts[0], parts[1]))
			case c.Attribute == authzpolicy.Principal && len(parts) <= principalParts:
				rest := slices.Repeat([]string{unnamed}, principalParts-len(parts))
				if strings.HasPrefix(value, "*") {
					parts, rest = rest, parts
				}
				parts = append(parts, rest...)
				all = append(all, r.callerOf(parts[2], parts[4]))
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
		own = who.principals()
	case c.Attribute == authzpolicy.Namespace:
		own = []string{who.namespace}
	case c.Attribute == authzpolicy.ServiceAccount:
		own = []string{who.namespace + "/" + who.account}
	default:
		own = who.domains.Slice()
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
