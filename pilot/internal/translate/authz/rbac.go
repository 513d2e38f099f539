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

// actionOf returns what RBAC does for a policy.
func actionOf(policy *authzpolicy.Object) security.AuthorizationPolicy_Action {
	if action := policy.Spec.GetAction(); action != security.AuthorizationPolicy_CUSTOM {
		return action
	}
	return security.AuthorizationPolicy_DENY
}

var stageOrder = []security.AuthorizationPolicy_Action{security.AuthorizationPolicy_AUDIT, security.AuthorizationPolicy_DENY, security.AuthorizationPolicy_ALLOW}

// stages returns AUDIT, DENY and then ALLOW, leaving out an action that no policy has.
func stages(policies []*authzpolicy.Object, e enforcer) []stage {
	var all []stage
	for _, action := range stageOrder {
		s := stage{action: action}
		for _, policy := range policies {
			switch {
			case actionOf(policy) != action:
			case policy.Spec.DryRun && policy.Spec.Audits(): // Envoy would mark the request even so
			case policy.Spec.DryRun:
				s.dryRun = withPolicy(s.dryRun, policy, e)
			default:
				s.enforced = withPolicy(s.enforced, policy, e)
			}
		}
		if s.enforced != nil || s.dryRun != nil {
			all = append(all, s)
		}
	}
	return all
}

func withPolicy(engine *rbacv3.RBAC, policy *authzpolicy.Object, e enforcer) *rbacv3.RBAC {
	if engine == nil && policy.Spec.GetAction() == security.AuthorizationPolicy_ALLOW {
		engine = &rbacv3.RBAC{Policies: map[string]*rbacv3.Policy{}}
	}
	for i, clauses := range e.rules(policy) {
		if engine == nil { // the other actions need no filter where they have no rule
			engine = &rbacv3.RBAC{Action: rbacv3.RBAC_DENY, Policies: map[string]*rbacv3.Policy{}}
			if policy.Spec.Audits() {
				engine.Action = rbacv3.RBAC_LOG
			}
		}
		var ofCaller, ofRequest []authzpolicy.Clause
		for _, clause := range clauses {
			if clause[0][0].Attribute.OfCaller() {
				ofCaller = append(ofCaller, clause)
			} else {
				ofRequest = append(ofRequest, clause)
			}
		}
		// The name is Istio's, for logs and dashboards, but a cluster and a folder may both have it.
		name := fmt.Sprintf("ns[%s]-policy[%s]-rule[%d]", policy.Namespace, policy.Name, i)
		for engine.GetPolicies()[name] != nil {
			name += "-source[" + policy.Ref.Source + "]"
		}
		engine.Policies[name] = &rbacv3.Policy{
			Principals:  []*rbacv3.Principal{e.trust.principals().build(ofCaller, e.trust)},
			Permissions: []*rbacv3.Permission{permissions.build(ofRequest, e.trust)},
		}
	}
	return engine
}

// A logic builds an expression: one of RBAC's two trees, or one in CEL.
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
