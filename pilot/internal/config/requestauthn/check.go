package requestauthn

import (
	"fmt"
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/enforcer"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/jwks"
	"github.com/fairway-mesh/fairway/registry"
)

func checkBesideOthers(check *configstore.Checker, policy *Object) {
	authzpolicy.CheckClassTarget(check, policy.Namespace, policy.Spec.Targets)
	authzpolicy.CheckServiceTargets(check, policy.Namespace, policy.Spec.Targets, authzpolicy.FallsToPods)
	if len(policy.Spec.GetJwtRules()) > 0 {
		checkFetches(check, policy)
		checkKeySize(check, policy)
		checkEnforcers(check, policy)
	}
}

func checkFetches(check *configstore.Checker, policy *Object) {
	for i, rule := range policy.Spec.GetJwtRules() {
		if rule.GetJwks() != "" {
			continue
		}
		origin := originOf(policy, rule)
		result := jwks.ResultOf(check.Ctx, check.Store, origin)
		if result.Fault == (jwks.Fault{}) {
			continue
		}
		problem := registry.Problem{
			Severity: registry.Invalid, Field: fmt.Sprintf("spec.jwtRules[%d].jwksUri", i), Value: origin.String(),
			Reason: "the keys cannot be fetched: " + result.Fault.Reason, Remedy: result.Fault.Remedy + " (until then the rule's tokens are refused)",
		}
		if origin.Discover {
			problem.Field = fmt.Sprintf("spec.jwtRules[%d].issuer", i)
		}
		if result.Keys != "" {
			problem.Severity, problem.Remedy = registry.Warning, result.Fault.Remedy+" (the last keys are used for up to a day)"
		}
		check.Report(problem)
	}
}

func checkKeySize(check *configstore.Checker, policy *Object) {
	if keys, fitting := KeysOf(check.Ctx, check.Store, policy); fitting < len(keys) {
		check.Report(registry.Problem{
			Severity: registry.Invalid, Field: fmt.Sprintf("spec.jwtRules[%d]", fitting),
			Reason: fmt.Sprintf("takes the policy over the limit of %d MiB of keys, counted once for each place where a rule looks", maxKeyBytes>>20),
			Remedy: "divide the rules among several policies (until then the tokens of this rule and of the later ones are refused)",
		})
	}
}

func checkEnforcers(check *configstore.Checker, policy *Object) {
	const field, remedy = "spec.jwtRules", "give them a sidecar, or leave them out with a selector"
	limits := enforcer.LimitsOf(check, policy.Namespace, policy.Attachment())
	if limits.Ztunnel {
		check.Warn(field, "", "the policy selects ambient pods, and ztunnel cannot verify a token, so they refuse every connection", remedy)
	}
	if limits.Proxyless {
		refused := "every call that has a token or one of the output headers"
		if slices.ContainsFunc(policy.Spec.GetJwtRules(), IsRequired) {
			refused = "every call"
		}
		check.Warn(field, "", "the policy selects proxyless pods, and gRPC cannot verify a token, so they refuse "+refused, remedy)
	}
	if len(limits.TCPPorts) > 0 && vouches(policy) {
		check.Warn(field, "", "the policy covers "+enforcer.Ports(limits.TCPPorts)+", where Envoy can neither verify a token nor remove a header, so every connection is refused",
			"serve TCP from other pods, or do without required and forwarded tokens, cookies and output headers")
	}
}
