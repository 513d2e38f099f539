package requestauthn

import (
	"slices"

	security "istio.io/api/security/v1beta1"
)

// A Location is where a request may have a token.
type Location struct {
	Place
	Prefix string // in a header, what goes before the token
}

// A Place is one header, parameter or cookie.
type Place struct {
	In   Carrier
	Name string
}

// A Carrier is a part of a request.
type Carrier uint8

// The carriers.
const (
	InHeader Carrier = iota
	InQuery
	InCookie
)

// LocationsOf returns where a rule looks for its token.
func LocationsOf(rule *security.JWTRule) (all []Location) {
	for _, header := range rule.GetFromHeaders() {
		all = append(all, Location{Place{InHeader, header.GetName()}, header.GetPrefix()})
	}
	for _, name := range rule.GetFromParams() {
		all = append(all, Location{Place: Place{InQuery, name}})
	}
	for _, name := range rule.GetFromCookies() {
		all = append(all, Location{Place: Place{InCookie, name}})
	}
	if len(all) == 0 {
		return []Location{{Place{InHeader, "authorization"}, "Bearer "}, {Place: Place{InQuery, "access_token"}}}
	}
	return all
}

// IsRequired reports whether a request without the rule's token is refused.
func IsRequired(rule *security.JWTRule) bool { return rule.GetPresence() == security.JWTRule_REQUIRED }

// OutputHeaders returns, sorted, those that the policies fill from a token, and that no caller may set.
func OutputHeaders(policies ...*Object) (names []string) {
	for _, policy := range policies {
		for _, rule := range policy.Spec.GetJwtRules() {
			if name := rule.GetOutputPayloadToHeader(); name != "" {
				names = append(names, name)
			}
			for _, to := range rule.GetOutputClaimToHeaders() {
				names = append(names, to.GetHeader())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
