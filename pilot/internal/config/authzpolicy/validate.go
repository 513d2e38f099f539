package authzpolicy

import (
	"slices"
	"strconv"

	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

const dryRunAnnotation = "istio.io/dry-run"

// checkSpec leaves a policy that admits no more, and audits no less, than the written one would.
func checkSpec(f validate.Field) (Spec, bool) {
	policy := f.Spec.(*security.AuthorizationPolicy)
	spec := Spec{AuthorizationPolicy: policy, Targets: CheckTargets(f, policy)}
	if policy.GetProvider() != nil && policy.Action != security.AuthorizationPolicy_CUSTOM {
		f.At("provider").Invalid(policy.GetProvider().Name, "is only for the action CUSTOM", "remove it")
	}
	// With a part of the policy unread, not even its action is certain.
	understood, audits := len(f.Problems()) == 0, spec.Audits()
	if audits {
		f.Explain(0, "until then every request to its workloads is audited")
	} else {
		f.Explain(0, "until then its workloads refuse every request")
	}
	spec.DryRun = checkDryRun(f)

	if policy.Action == security.AuthorizationPolicy_CUSTOM && policy.GetProvider().GetName() == "" {
		f.At("provider.name").Missing("name one of the mesh config's extensionProviders (" + withoutProvider + ")")
	}
	if verb := verbs[policy.Action]; verb != "" && len(policy.Rules) == 0 && understood {
		f.At("rules").Warn("", "is empty, so the policy "+verb+"s nothing", `write "rules: [{}]" to `+verb+" everything")
	}
	policy.Rules = ruleChecker{policy.Action}.checkRules(f.At("rules"), policy.Rules)
	if !understood {
		policy.Rules = []*security.Rule{{}}
		if !audits {
			policy.Action = security.AuthorizationPolicy_DENY
		}
	}
	return spec, true
}

// verbs say what the actions other than ALLOW do with a request that a rule matches.
var verbs = map[security.AuthorizationPolicy_Action]string{
	security.AuthorizationPolicy_DENY: "refuse", security.AuthorizationPolicy_AUDIT: "audit", security.AuthorizationPolicy_CUSTOM: "check",
}

func checkDryRun(f validate.Field) bool {
	written, annotated := f.Meta.Annotations[dryRunAnnotation]
	dryRun, err := strconv.ParseBool(written)
	if annotated && err != nil {
		f.Annotation(dryRunAnnotation).Warn(written, "not a boolean, so the policy is enforced", `write "true" or "false"`)
	}
	return dryRun
}

type ruleChecker struct {
	action security.AuthorizationPolicy_Action
}

// checkRules returns the rules to enforce. A condition that cannot be tested counts against the
// caller: it takes its rule out of an ALLOW policy, and in any other it always holds.
func (r ruleChecker) checkRules(f validate.Field, all []*security.Rule) []*security.Rule {
	var kept []*security.Rule
	for i, rule := range all {
		before := len(f.Problems())
		switch {
		case f.Sound(func() { r.checkRule(f.Item(i), rule) }):
		case r.action == security.AuthorizationPolicy_ALLOW:
			f.Explain(before, "until then the rule admits nothing")
			continue
		default:
			f.Explain(before, "until then the rule "+verbs[r.action]+"s requests whatever this condition says")
		}
		kept = append(kept, rule)
	}
	return kept
}

// checkRule clears the conditions that cannot be tested.
func (r ruleChecker) checkRule(f validate.Field, rule *security.Rule) {
	for i, from := range rule.From {
		r.checkConditions(f.At("from").Item(i).At("source"), sourceFields(from.Source))
	}
	for i, to := range rule.To {
		r.checkConditions(f.At("to").Item(i).At("operation"), operationFields(to.Operation))
	}
	for i, when := range rule.When {
		r.checkWhen(f.At("when").Item(i), when)
	}
}

func (r ruleChecker) checkConditions(f validate.Field, fields []conditionField) {
	if !slices.ContainsFunc(fields, conditionField.isSet) {
		f.Invalid("", "is empty", "add a condition, or remove it")
	}
	for _, c := range fields {
		if c.isSet() && !f.Sound(func() { r.checkCondition(f, c) }) {
			c.clear()
		}
	}
}
