package difference

import (
	"slices"

	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
)

func testsRequestPrincipal(_ *Mesh, o *authzpolicy.Object) bool {
	return slices.ContainsFunc(o.Spec.GetRules(), func(rule *security.Rule) bool {
		return slices.ContainsFunc(slices.Concat(slices.Concat(authzpolicy.Clauses(rule)...)...), func(c authzpolicy.Condition) bool {
			return c.Attribute == authzpolicy.RequestPrincipal && slices.ContainsFunc(slices.Concat(c.Values, c.NotValues), func(value string) bool { return value != "*" })
		})
	})
}

func delegatesOrAudits(_ *Mesh, o *authzpolicy.Object) bool {
	return o.Spec.GetAction() == security.AuthorizationPolicy_CUSTOM || o.Spec.Audits()
}

func fetchesKeys(_ *Mesh, o *requestauthn.Object) bool {
	return slices.ContainsFunc(o.Spec.GetJwtRules(), func(rule *security.JWTRule) bool { return rule.GetJwks() == "" })
}

func verifiesTokens(_ *Mesh, o *requestauthn.Object) bool { return len(o.Spec.GetJwtRules()) > 0 }
