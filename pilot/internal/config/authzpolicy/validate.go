package authzpolicy

import (
	"slices"
	"strconv"

	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

const dryRunAnnotation = "istio.io/dry-run"

// checkSpec leaves an ALLOW or DENY policy that admits no more than the written one would.
func checkSpec(f validate.Field) (Spec, bool) {
	policy := f.Spec.(*security.AuthorizationPolicy)
	spec := Spec{AuthorizationPolicy: policy}
	if policy.Action == security.AuthorizationPolicy_AUDIT {
		f.At("action").Unsupported("AUDIT", "nothing is audited", "remove the policy: it admits and refuses nothing")
		return spec, false
	}
	f.At("selector.matchLabels").Labels(policy.Selector.GetMatchLabels())
	spec.Targets = checkTargets(f, policy)
	if policy.GetProvider() != nil && policy.Action != security.AuthorizationPolicy_CUSTOM {
		f.At("provider").Invalid(policy.GetProvider().Name, "is only for the action CUSTOM", "remove it")
	}
	// With a part of the policy unread, not even its action is certain.
	understood := len(f.Problems()) == 0
	f.Explain(0, "until then its workloads refuse every request")
	spec.DryRun = checkDryRun(f)

	if policy.Action == security.AuthorizationPolicy_CUSTOM {
		f.At("action").Unsupported("CUSTOM", "the requests that the provider would be asked about are refused", "use ALLOW or DENY")
		policy.Action = security.AuthorizationPolicy_DENY
	}
	if policy.Action == security.AuthorizationPolicy_DENY && len(policy.Rules) == 0 && understood {
		f.At("rules").Warn("", "is empty, so the policy refuses nothing", `write "rules: [{}]" to refuse everything`)
	}
	policy.Rules = checkAccessRules(f.At("rules"), policy.Rules, policy.Action)
	if !understood {
		policy.Action, policy.Rules = security.AuthorizationPolicy_DENY, []*security.Rule{{}}
	}
	return spec, true
}

func checkDryRun(f validate.Field) bool {
	written, annotated := f.Meta.Annotations[dryRunAnnotation]
	dryRun, err := strconv.ParseBool(written)
	if annotated && err != nil {
		f.Annotation(dryRunAnnotation).Warn(written, "not a boolean, so the policy is enforced", `write "true" or "false"`)
	}
	return dryRun
}

// checkAccessRules returns the rules to enforce. A condition that cannot be tested counts against the
// caller: it takes its rule out of an ALLOW policy, and in a DENY policy it always holds.
func checkAccessRules(f validate.Field, all []*security.Rule, action security.AuthorizationPolicy_Action) []*security.Rule {
	var kept []*security.Rule
	for i, rule := range all {
		before := len(f.Problems())
		switch {
		case f.Sound(func() { checkAccessRule(f.Item(i), rule) }):
		case action == security.AuthorizationPolicy_ALLOW:
			f.Explain(before, "until then the rule admits nothing")
			continue
		default:
			f.Explain(before, "until then the rule refuses requests whatever this condition says")
		}
		kept = append(kept, rule)
	}
	return kept
}

// checkAccessRule clears the conditions that cannot be tested.
func checkAccessRule(f validate.Field, rule *security.Rule) {
	for i, from := range rule.From {
		checkConditions(f.At("from").Item(i).At("source"), sourceFields(from.Source))
	}
	for i, to := range rule.To {
		checkConditions(f.At("to").Item(i).At("operation"), operationFields(to.Operation))
	}
	for i, when := range rule.When {
		checkWhen(f.At("when").Item(i), when)
	}
}

func checkConditions(f validate.Field, fields []conditionField) {
	if !slices.ContainsFunc(fields, conditionField.isSet) {
		f.Invalid("", "is empty", "add a condition, or remove it")
	}
	for _, c := range fields {
		if c.isSet() && !f.Sound(func() { checkCondition(f, c) }) {
			c.clear()
		}
	}
}
