package authzpolicy

import (
	"fmt"
	"slices"

	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/enforcer"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry"
)

const withoutProvider = "until then the requests that the rules match are refused"

// ProviderOf returns the provider that decides for a policy, or nil if it is not CUSTOM or the mesh has no such provider.
func ProviderOf(mesh *meshconfig.Config, policy *Object) *meshconfig.Provider {
	provider := mesh.Provider(policy.Spec.GetProvider().GetName())
	if policy.Spec.GetAction() != security.AuthorizationPolicy_CUSTOM || provider == nil || provider.ExtAuthz == nil {
		return nil
	}
	return provider
}

func checkBesideOthers(check *configstore.Checker, policy *Object) {
	CheckClassTarget(check, policy.Namespace, policy.Spec.Targets)
	otherwise := FallsToPods
	if policy.Spec.GetAction() == security.AuthorizationPolicy_ALLOW && !policy.Spec.DryRun {
		otherwise = "its pods in the mesh refuse every request, and nothing guards its other endpoints"
	}
	CheckServiceTargets(check, policy.Namespace, policy.Spec.Targets, otherwise)
	checkProvider(check, policy)
	checkEnforcers(check, policy)
}

func checkProvider(check *configstore.Checker, policy *Object) {
	name := policy.Spec.GetProvider().GetName()
	if name == "" || policy.Spec.GetAction() != security.AuthorizationPolicy_CUSTOM {
		return
	}
	problem := registry.Problem{Severity: registry.Invalid, Field: "spec.provider.name", Value: name}
	provider := ProviderOf(check.Config, policy)
	if provider == nil {
		problem.Reason = "the mesh config has no envoyExtAuthzHttp or envoyExtAuthzGrpc provider of this name"
		problem.Remedy = "add one to its extensionProviders (" + withoutProvider + ")"
		check.Report(problem)
		return
	}
	if problem.Reason, problem.Remedy = check.ProviderFault(check.Ctx, provider, policy.Namespace); problem.Reason == "" {
		return
	}
	if provider.ExtAuthz.FailOpen {
		problem.Remedy += " (until then the provider's failOpen lets every request pass)"
	} else {
		problem.Remedy += " (" + withoutProvider + ")"
	}
	check.Report(problem)
}

// checkEnforcers warns of the rules that need a token, a provider or an audit log where there can be none.
func checkEnforcers(check *configstore.Checker, policy *Object) {
	var limits *enforcer.Limits
	for i, rule := range policy.Spec.GetRules() {
		clauses := Clauses(rule)
		lack, consequence := needOf(policy.Spec.GetAction(), clauses)
		if lack == "" || policy.Spec.DryRun {
			continue
		}
		if limits == nil {
			limits = new(enforcer.LimitsOf(check, policy.Namespace, policy.Attachment()))
		}
		warn := func(who, remedy string) {
			check.Warn(fmt.Sprintf("spec.rules[%d]", i), "", who+" cannot "+lack+", so there "+consequence, remedy)
		}
		if limits.Ztunnel {
			warn("the policy selects ambient pods, and ztunnel", "give them a sidecar, or leave them out with a selector")
		}
		if limits.Proxyless {
			warn("the policy selects proxyless pods, and gRPC", "give them a sidecar, or leave them out with a selector")
		}
		ports := slices.DeleteFunc(slices.Clone(limits.TCPPorts), func(port uint16) bool {
			return slices.ContainsFunc(clauses, func(clause Clause) bool { return !clause.OnPort(port) })
		})
		if len(ports) > 0 && !policy.Spec.Audits() {
			warn("the rule covers "+enforcer.Ports(ports)+", where Envoy", "keep the rule to the HTTP ports, with to.operation.ports")
		}
	}
}

// needOf says what an enforcer has to do for a rule, if more than to test the request, and what happens where it cannot.
func needOf(action security.AuthorizationPolicy_Action, clauses []Clause) (need, otherwise string) {
	ofToken := func(c Condition) bool { return c.Attribute.OfToken() }
	switch {
	case action == security.AuthorizationPolicy_AUDIT:
		return "audit", "the rule has no effect"
	case action == security.AuthorizationPolicy_CUSTOM:
		return "ask a provider", "what the rule may match is refused"
	case !slices.ContainsFunc(slices.Concat(slices.Concat(clauses...)...), ofToken):
		return "", ""
	case action == security.AuthorizationPolicy_ALLOW:
		return "verify a token", "the rule admits nothing"
	}
	return "verify a token", "the rule refuses whatever the token says"
}
