package rules

import (
	"slices"
	"strconv"

	security "istio.io/api/security/v1beta1"
	selectors "istio.io/api/type/v1beta1"
)

const dryRunAnnotation = "istio.io/dry-run"

// authorizationPolicy leaves an ALLOW or DENY policy that admits no more than the written one would.
func authorizationPolicy(rule *AuthorizationPolicy, f field) bool {
	policy := rule.Spec
	if policy.Action == security.AuthorizationPolicy_AUDIT {
		f.at("action").unsupported("AUDIT", "nothing is audited", "remove the policy: it admits and refuses nothing")
		return false
	}
	f.at("selector.matchLabels").labels(policy.Selector.GetMatchLabels())
	rule.Targets = f.targets(policy)
	if policy.GetProvider() != nil && policy.Action != security.AuthorizationPolicy_CUSTOM {
		f.at("provider").invalid(policy.GetProvider().Name, "is only for the action CUSTOM", "remove it")
	}
	// With a part of the policy unread, not even its action is certain.
	understood := len(f.problems) == 0
	f.explain(0, "until then its workloads refuse every request")
	rule.DryRun = f.dryRun()

	if policy.Action == security.AuthorizationPolicy_CUSTOM {
		f.at("action").unsupported("CUSTOM", "the requests that the provider would be asked about are refused", "use ALLOW or DENY")
		policy.Action = security.AuthorizationPolicy_DENY
	}
	if policy.Action == security.AuthorizationPolicy_DENY && len(policy.Rules) == 0 && understood {
		f.at("rules").warn("", "is empty, so the policy refuses nothing", `write "rules: [{}]" to refuse everything`)
	}
	policy.Rules = f.at("rules").accessRules(policy.Rules, policy.Action)
	if !understood {
		policy.Action, policy.Rules = security.AuthorizationPolicy_DENY, []*security.Rule{{}}
	}
	return true
}

func (f field) dryRun() bool {
	written, annotated := f.Meta.Annotations[dryRunAnnotation]
	dryRun, err := strconv.ParseBool(written)
	if annotated && err != nil {
		field{f.review, "metadata.annotations." + dryRunAnnotation}.warn(written, "not a boolean, so the policy is enforced", `write "true" or "false"`)
	}
	return dryRun
}

func (f field) targets(policy *security.AuthorizationPolicy) []Target {
	var targets []Target
	add := func(at field, ref *selectors.PolicyTargetReference) {
		at.unsupported(ref.Kind+" "+ref.Name, "no gateway or waypoint enforces the policy", "select the workloads with a selector")
		targets = append(targets, Target{Kind: ref.Kind, Name: ref.Name})
	}
	if policy.TargetRef != nil {
		add(f.at("targetRef"), policy.TargetRef)
	}
	for i, ref := range policy.TargetRefs {
		add(f.at("targetRefs").item(i), ref)
	}
	return targets
}

// accessRules returns the rules to enforce. A condition that cannot be tested counts against the
// caller: it takes its rule out of an ALLOW policy, and in a DENY policy it always holds.
func (f field) accessRules(all []*security.Rule, action security.AuthorizationPolicy_Action) []*security.Rule {
	var kept []*security.Rule
	for i, rule := range all {
		before := len(f.problems)
		switch {
		case f.sound(func() { f.item(i).accessRule(rule) }):
		case action == security.AuthorizationPolicy_ALLOW:
			f.explain(before, "until then the rule admits nothing")
			continue
		default:
			f.explain(before, "until then the rule refuses requests whatever this condition says")
		}
		kept = append(kept, rule)
	}
	return kept
}

// accessRule clears the conditions that cannot be tested.
func (f field) accessRule(rule *security.Rule) {
	for i, from := range rule.From {
		f.at("from").item(i).at("source").conditions(sourceFields(from.Source))
	}
	for i, to := range rule.To {
		f.at("to").item(i).at("operation").conditions(operationFields(to.Operation))
	}
	for i, when := range rule.When {
		f.at("when").item(i).when(when)
	}
}

func (f field) conditions(fields []conditionField) {
	if !slices.ContainsFunc(fields, conditionField.isSet) {
		f.invalid("", "is empty", "add a condition, or remove it")
	}
	for _, c := range fields {
		if c.isSet() && !f.sound(func() { f.condition(c) }) {
			c.clear()
		}
	}
}
