package requestauthn

import (
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/jwks"
	"github.com/fairway-mesh/fairway/registry"
)

const (
	maxRules       = 256
	maxListItems   = 64 // in each of a rule's lists
	maxNameBytes   = 2048
	maxHeaderBytes = 256 // its name becomes a regular expression
)

// checkSpec closes the workloads of a policy that has any fault. To leave out a rule would let its
// tokens pass unverified, and its headers be forged.
func checkSpec(f validate.Field) (Spec, bool) {
	policy := f.Spec.(*security.RequestAuthentication)
	spec := Spec{RequestAuthentication: policy, Targets: authzpolicy.CheckTargets(f, policy)}
	if f.At("jwtRules").AtMost(len(policy.JwtRules), maxRules, "rules") {
		for i, rule := range policy.JwtRules {
			checkRule(f.At("jwtRules").Item(i), rule)
		}
	}
	if slices.ContainsFunc(f.Problems(), func(p registry.Problem) bool { return p.Severity != registry.Warning }) {
		spec.Invalid, policy.JwtRules = true, nil
		f.Explain(0, "until then its workloads refuse every request")
	}
	return spec, true
}

func checkRule(f validate.Field, rule *security.JWTRule) {
	f.At("issuer").AtMost(len(rule.Issuer), maxNameBytes, "bytes")
	if rule.Issuer == "" && rule.JwksUri == "" {
		f.At("issuer").Missing("write the iss claim of the tokens")
	} else {
		checkKeys(f, rule)
	}
	checkEach(f.At("audiences"), rule.Audiences, checkName)
	checkEach(f.At("spaceDelimitedClaims"), rule.SpaceDelimitedClaims, checkName)
	checkEach(f.At("fromParams"), rule.FromParams, validate.Field.QueryName)
	checkEach(f.At("fromCookies"), rule.FromCookies, func(f validate.Field, name string) {
		if f.AtMost(len(name), maxNameBytes, "bytes") && !httpguts.ValidHeaderFieldName(name) {
			f.Invalid(name, "not a cookie's name", "use letters, digits, '-' and '_'")
		}
	})
	checkEach(f.At("fromHeaders"), rule.FromHeaders, func(f validate.Field, from *security.JWTHeader) {
		from.Name = checkHeader(f.At("name"), from.Name)
		f.At("prefix").HeaderText(from.Prefix)
	})
	checkOutputs(f, rule)
}

func checkKeys(f validate.Field, rule *security.JWTRule) {
	f.At("timeout").Interval(rule.Timeout)
	if rule.Timeout.AsDuration() > jwks.MaxTimeout {
		f.At("timeout").Warn(rule.Timeout.AsDuration().String(), "is cut to "+jwks.MaxTimeout.String(), "shorten it")
	}
	switch {
	case rule.Jwks != "" && rule.JwksUri != "":
		f.At("jwks").ClashesWith("jwksUri")
	case rule.Jwks != "":
		set, skipped, err := jwks.ParseInline(rule.Jwks)
		if err != nil {
			f.At("jwks").Invalid("", err.Error(), `write a JSON Web Key Set such as {"keys": [{"kty": "RSA", "n": "...", "e": "AQAB"}]}`)
		} else if skipped != "" {
			f.At("jwks").Warn("", skipped, "mend or remove that key")
		}
		rule.Jwks = string(set)
	case rule.JwksUri != "":
		if !jwks.IsURL(rule.JwksUri) {
			f.At("jwksUri").Invalid(rule.JwksUri, "not an http or https URL of at most 2048 bytes", "write one such as https://example.com/keys")
		}
	case !jwks.IsURL(rule.Issuer):
		f.At("issuer").Invalid(rule.Issuer, "not a URL, so its keys cannot be discovered", "add jwksUri or jwks")
	}
}

func checkOutputs(f validate.Field, rule *security.JWTRule) {
	var taken []string
	output := func(f validate.Field, written string) string {
		name := checkHeader(f, written)
		if slices.Contains(taken, name) {
			f.Repeats(written)
		}
		if slices.ContainsFunc(LocationsOf(rule), func(l Location) bool { return l.In == InHeader && sameHeader(l.Name, name) }) {
			f.Invalid(written, "is also where the token is, and would be removed before that is read", "choose another header")
		}
		taken = append(taken, name)
		return name
	}
	if rule.OutputPayloadToHeader != "" {
		rule.OutputPayloadToHeader = output(f.At("outputPayloadToHeader"), rule.OutputPayloadToHeader)
	}
	checkEach(f.At("outputClaimToHeaders"), rule.OutputClaimToHeaders, func(f validate.Field, to *security.ClaimToHeader) {
		to.Header = output(f.At("header"), to.Header)
		checkName(f.At("claim"), to.Claim)
	})
}

// framingHeaders say where a request goes and where it ends. A proxy that removed or set one would break it.
var framingHeaders = []string{"host", "connection", "content-length", "te", "transfer-encoding", "upgrade", "x-forwarded-proto"}

// checkHeader returns the name in lower case.
func checkHeader(f validate.Field, written string) string {
	name := strings.ToLower(written)
	if strings.HasPrefix(name, ":") || slices.ContainsFunc(framingHeaders, func(framing string) bool { return sameHeader(framing, name) }) {
		f.Invalid(written, "is a header that the proxy itself needs", "choose another")
	} else if f.AtMost(len(written), maxHeaderBytes, "bytes") {
		f.HeaderName(written)
	}
	return name
}

// sameHeader takes '_' for '-', as many application servers do.
func sameHeader(a, b string) bool {
	return strings.ReplaceAll(a, "_", "-") == strings.ReplaceAll(b, "_", "-")
}

func checkName(f validate.Field, name string) {
	if name == "" {
		f.Invalid("", "is empty", "write a value")
	}
	f.AtMost(len(name), maxNameBytes, "bytes")
}

func checkEach[T any](f validate.Field, items []T, check func(validate.Field, T)) {
	if f.AtMost(len(items), maxListItems, "items") {
		for i, item := range items {
			check(f.Item(i), item)
		}
	}
}
