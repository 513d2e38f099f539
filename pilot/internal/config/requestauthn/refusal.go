package requestauthn

import (
	"slices"

	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
)

// An Enforcer is a place where a policy applies.
type Enforcer uint8

// The enforcers. Only the first verifies tokens.
const (
	EnvoyHTTP Enforcer = iota
	EnvoyTCP
	GRPC
	Ztunnel
)

// Refusals returns the [Refusal] of each policy that has one.
func Refusals(policies []*Object, at Enforcer) (refusals []*authzpolicy.Object) {
	for _, policy := range policies {
		if refusal := Refusal(policy, at); refusal != nil {
			refusals = append(refusals, refusal)
		}
	}
	return refusals
}

// RefusalPrefix goes before a policy's name in that of its [Refusal]. No object's name has an underscore.
const RefusalPrefix = "request_authentication_"

// Refusal returns the DENY policy by which an enforcer fails closed for what it cannot do of a policy, or nil.
func Refusal(policy *Object, at Enforcer) *authzpolicy.Object {
	rules := policy.Spec.GetJwtRules()
	deny := &security.AuthorizationPolicy{Action: security.AuthorizationPolicy_DENY, Selector: policy.Spec.GetSelector(), Rules: []*security.Rule{{}}}
	switch {
	case policy.Spec.Invalid:
	case at == EnvoyHTTP, len(rules) == 0, at == EnvoyTCP && !vouches(policy):
		return nil
	case at == GRPC && !slices.ContainsFunc(rules, IsRequired):
		deny.Rules = withTokenOrClaims(policy)
	}
	ref := policy.Ref
	ref.Name = RefusalPrefix + ref.Name
	return authzpolicy.Kind.New(ref, authzpolicy.Spec{AuthorizationPolicy: deny, Targets: policy.Spec.Targets})
}

// vouches reports whether an application may rely on the policy: for a token to have been there, or
// for a token or a header that reaches it to be genuine. Otherwise a connection that is not
// inspected gains nothing over a request without a token. Envoy never removes a cookie.
func vouches(policy *Object) bool {
	return len(OutputHeaders(policy)) > 0 || slices.ContainsFunc(policy.Spec.GetJwtRules(), func(rule *security.JWTRule) bool {
		return IsRequired(rule) || rule.GetForwardOriginalToken() || len(rule.GetFromCookies()) > 0
	})
}

// withTokenOrClaims matches the calls that Envoy might have refused or changed. A gRPC call has no query.
func withTokenOrClaims(policy *Object) (rules []*security.Rule) {
	headers := OutputHeaders(policy)
	for _, rule := range policy.Spec.GetJwtRules() {
		for _, location := range LocationsOf(rule) {
			switch location.In {
			case InHeader:
				headers = append(headers, location.Name)
			case InCookie:
				headers = append(headers, "cookie")
			}
		}
	}
	slices.Sort(headers)
	for _, name := range slices.Compact(headers) {
		rules = append(rules, &security.Rule{When: []*security.Condition{{Key: "request.headers[" + name + "]", Values: []string{"*"}}}})
	}
	return rules
}
