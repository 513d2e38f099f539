package authz

import (
	"fmt"
	"strings"

	rbacv3 "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
)

// A stage is the policies of one action. A nil engine has no policy, which is not the same as one
// without rules: an ALLOW policy that has none refuses everything.
type stage struct {
	action           security.AuthorizationPolicy_Action
	enforced, dryRun *rbacv3.RBAC
}

func (s stage) dryRunStatPrefix() string {
	if s.dryRun == nil {
		return ""
	}
	return "istio_dry_run_" + strings.ToLower(s.action.String()) + "_"
}

// stages returns DENY and then ALLOW, leaving out an action that no policy has.
func stages(policies []*authzpolicy.Object, trust Trust, can testable) []stage {
	var all []stage
	for _, action := range []security.AuthorizationPolicy_Action{security.AuthorizationPolicy_DENY, security.AuthorizationPolicy_ALLOW} {
		s := stage{action: action}
		for _, policy := range policies {
			switch {
			case policy.Spec.GetAction() != action:
			case policy.Spec.DryRun:
				s.dryRun = withPolicy(s.dryRun, policy, trust, can)
			default:
				s.enforced = withPolicy(s.enforced, policy, trust, can)
			}
		}
		if s.enforced != nil || s.dryRun != nil {
			all = append(all, s)
		}
	}
	return all
}

func withPolicy(engine *rbacv3.RBAC, policy *authzpolicy.Object, trust Trust, can testable) *rbacv3.RBAC {
	action := policy.Spec.GetAction()
	if engine == nil {
		engine = &rbacv3.RBAC{Policies: map[string]*rbacv3.Policy{}}
		if action == security.AuthorizationPolicy_DENY {
			engine.Action = rbacv3.RBAC_DENY
		}
	}
	for i, rule := range policy.Spec.GetRules() {
		clauses, ok := can.clauses(rule, action)
		if !ok {
			continue
		}
		var ofCaller, ofRequest []authzpolicy.Clause
		for _, clause := range clauses {
			if clause[0][0].Attribute.OfCaller() {
				ofCaller = append(ofCaller, clause)
			} else {
				ofRequest = append(ofRequest, clause)
			}
		}
		engine.Policies[fmt.Sprintf("ns[%s]-policy[%s]-rule[%d]", policy.Namespace, policy.Name, i)] = &rbacv3.Policy{
			Principals:  []*rbacv3.Principal{principals.build(ofCaller, trust)},
			Permissions: []*rbacv3.Permission{permissions.build(ofRequest, trust)},
		}
	}
	return engine
}

// A logic builds one of RBAC's two expression trees, which have the same shape and different types.
type logic[T any] struct {
	always  T
	and, or func([]T) T
	not     func(T) T
	test    func(c authzpolicy.Condition, value string) T
}

func (l logic[T]) build(clauses []authzpolicy.Clause, trust Trust) T {
	if len(clauses) == 0 {
		return l.always
	}
	return join(l.and, clauses, func(clause authzpolicy.Clause) T {
		return join(l.or, clause, func(conditions []authzpolicy.Condition) T {
			return join(l.and, conditions, func(c authzpolicy.Condition) T { return l.condition(c, trust) })
		})
	})
}

func (l logic[T]) condition(c authzpolicy.Condition, trust Trust) T {
	oneOf := func(values []string) T {
		return join(l.or, trust.expand(c.Attribute, values), func(value string) T { return l.test(c, value) })
	}
	switch {
	case len(c.NotValues) == 0:
		return oneOf(c.Values)
	case len(c.Values) == 0:
		return l.not(oneOf(c.NotValues))
	}
	return l.and([]T{oneOf(c.Values), l.not(oneOf(c.NotValues))})
}

// join applies an operator to the converted items. A single one needs no operator.
func join[S, T any](operator func([]T) T, items []S, convert func(S) T) T {
	operands := make([]T, len(items))
	for i, item := range items {
		operands[i] = convert(item)
	}
	if len(operands) == 1 {
		return operands[0]
	}
	return operator(operands)
}
