package config_test

import (
	"slices"
	"strings"
	"testing"

	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
)

const (
	web     = "selector: {matchLabels: {app: web}}, "
	denyAll = "action: DENY, rules: [{}]"
)

func TestPeerAuthenticationFailsClosed(t *testing.T) {
	const strict, open = "mtls: {mode: STRICT}", "mtls: {mode: DISABLE}, "
	const valid = web + open + "portLevelMtls: {80: {mode: STRICT}}"
	checkRewrites[*security.PeerAuthentication](t, "PeerAuthentication", []rewrite{
		{"valid", valid, valid, nil},
		{"misspelt mode", web + "mtls: {mode: STRCT}", web + strict, []string{"invalid spec.mtls.mode"}},
		{"numbered mode", web + open + "portLevelMtls: {80: {mode: 7}}", web + strict, []string{"invalid spec.portLevelMtls.80.mode"}},
		{"unknown field", web + "mtl: {mode: STRICT}", web + strict, []string{"unsupported spec.mtl"}},
		{"no such port", web + open + "portLevelMtls: {70000: {mode: STRICT}}", web + strict, []string{"invalid spec.portLevelMtls.70000"}},
		{"ports without a selector", open + "portLevelMtls: {80: {mode: STRICT}}", strict, []string{"invalid spec.portLevelMtls"}},
	})
}

func TestAuthorizationPolicyFailsClosed(t *testing.T) {
	const admin = `rules: [{to: [{operation: {paths: ["/admin/{**}"]}}]}]`
	checkRewrites[authzpolicy.Spec](t, "AuthorizationPolicy", []rewrite{
		{"valid", web + admin, web + admin, nil},
		{
			"short account", "rules: [{from: [{source: {serviceAccounts: [cart, ops/admin]}}]}]",
			"rules: [{from: [{source: {serviceAccounts: [shop/cart, ops/admin]}}]}]", nil,
		},
		{"custom without a provider", "action: CUSTOM, " + admin, "action: CUSTOM, " + admin, []string{"invalid spec.provider.name"}},
		{
			"custom by a token", `action: CUSTOM, provider: {name: p}, rules: [{from: [{source: {requestPrincipals: ["*"], namespaces: [a]}}]}]`,
			"action: CUSTOM, provider: {name: p}, rules: [{from: [{source: {namespaces: [a]}}]}]", []string{"invalid spec.rules[0].from[0].source"},
		},
		{"a faulty audit refuses nothing", "action: AUDIT, rules: [{form: []}]", "action: AUDIT, rules: [{}]", []string{"unsupported spec.rules[0].form"}},
		{"provider without custom", web + "provider: {name: p}, " + admin, web + "provider: {name: p}, " + denyAll, []string{"invalid spec.provider"}},
		{"misspelt action", web + "action: Deny, " + admin, web + denyAll, []string{"invalid spec.action"}},
		{"numbered action", web + "action: 9, " + admin, web + denyAll, []string{"invalid spec.action"}},
		{"unknown field", web + "rules: [{form: []}]", web + denyAll, []string{"unsupported spec.rules[0].form"}},
		{"target", "targetRefs: [{kind: Deployment, name: a}], " + admin, "targetRefs: [{kind: Deployment, name: a}], " + denyAll, []string{"unsupported spec.targetRefs[0]"}},
		{"deny without rules", "action: DENY", "action: DENY", []string{"warning spec.rules"}},
		{
			"deny keeps its other conditions", `action: DENY, rules: [{from: [{source: {notIpBlocks: [nowhere], namespaces: [a]}}]}]`,
			"action: DENY, rules: [{from: [{source: {namespaces: [a]}}]}]", []string{"invalid spec.rules[0].from[0].source.notIpBlocks[0]"},
		},
	})
}

func TestUntestableConditionsCountAgainstTheCaller(t *testing.T) {
	for rule, problem := range map[string]string{
		`from: [{}]`: "invalid from[0].source",
		`from: [{source: {requestPrincipals: [/////////////////]}}]`:      "invalid from[0].source.requestPrincipals[0]",
		`from: [{source: {principals: [""]}}]`:                            "invalid from[0].source.principals[0]",
		`from: [{source: {notIpBlocks: [10.0.0.0/33]}}]`:                  "invalid from[0].source.notIpBlocks[0]",
		`from: [{source: {serviceAccounts: ["shop/*"]}}]`:                 "invalid from[0].source.serviceAccounts[0]",
		`to: [{operation: {}}]`:                                           "invalid to[0].operation",
		`to: [{operation: {ports: ["80", http]}}]`:                        "invalid to[0].operation.ports[1]",
		`to: [{operation: {paths: ["/{**}/a/{*}"]}}]`:                     "invalid to[0].operation.paths[0]",
		`to: [{operation: {paths: ["/a/{*}.txt"]}}]`:                      "invalid to[0].operation.paths[0]",
		`when: [{key: source.ip}]`:                                        "invalid when[0]",
		`when: [{key: source.namespce, values: [a]}]`:                     "invalid when[0].key",
		`when: [{key: "request.headers[a b]", values: [a]}]`:              "invalid when[0].key",
		`when: [{key: request.auth.claims.a, values: [a]}]`:               "invalid when[0].key",
		`when: [{key: "request.auth.claims[a][]", values: [a]}]`:          "invalid when[0].key",
		`when: [{key: experimental.a, values: [a]}]`:                      "unsupported when[0].key",
		`to: [{operation: {hosts: [` + strings.Repeat("a", 1025) + `]}}]`: "invalid to[0].operation.hosts[0]",
	} {
		want := []string{strings.Replace(problem, " ", " spec.rules[0].", 1)}
		allow, problems := convert(t, "AuthorizationPolicy", "rules: [{"+rule+"}, {to: [{operation: {methods: [GET]}}]}]")
		if kept := allow.(*authzpolicy.Object).Spec.Rules; len(kept) != 1 || len(kept[0].To[0].Operation.Methods) != 1 || !slices.Equal(problems, want) {
			t.Errorf("ALLOW %s: kept %v with %q; want only the other rule, with %q", rule, kept, problems, want)
		}
		deny, _ := convert(t, "AuthorizationPolicy", "action: DENY, rules: [{"+rule+"}]")
		for _, clause := range authzpolicy.Clauses(deny.(*authzpolicy.Object).Spec.Rules[0]) {
			if len(clause[0]) > 0 {
				t.Errorf("DENY %s: still tests %v", rule, clause[0])
			}
		}
	}
}

func TestRequestAuthenticationFailsClosed(t *testing.T) {
	const remote = `issuer: a, jwksUri: "https://id.example/keys", `
	for rule, problem := range map[string]string{
		"":                                              "invalid issuer",
		"issuer: a":                                     "invalid issuer",
		"issuer: a, jwksUri: 'file:///keys'":            "invalid jwksUri",
		"issuer: a, jwks: nonsense":                     "invalid jwks",
		remote + "jwks: '{}'":                           "invalid jwks",
		remote + "audience: [a]":                        "unsupported audience",
		remote + `audiences: [""]`:                      "invalid audiences[0]",
		remote + "timeout: 0s":                          "invalid timeout",
		remote + "presence: SOMETIMES":                  "invalid presence",
		remote + "fromHeaders: [{}]":                    "invalid fromHeaders[0].name",
		remote + "fromCookies: [a=b]":                   "invalid fromCookies[0]",
		remote + "outputPayloadToHeader: Host":          "invalid outputPayloadToHeader",
		remote + "outputPayloadToHeader: Authorization": "invalid outputPayloadToHeader",
		remote + "outputClaimToHeaders: [{header: a}]":  "invalid outputClaimToHeaders[0].claim",
		remote + "outputPayloadToHeader: a, outputClaimToHeaders: [{header: A, claim: b}]": "invalid outputClaimToHeaders[0].header",
	} {
		value, problems := convert(t, "RequestAuthentication", web+"jwtRules: [{"+remote+"}, {"+rule+"}]")
		spec := value.(*requestauthn.Object).Spec
		if want := []string{strings.Replace(problem, " ", " spec.jwtRules[1].", 1)}; !spec.Invalid || spec.GetSelector() == nil || !slices.Equal(problems, want) {
			t.Errorf("%s: got %v with %q; want its workloads closed, with %q", rule, spec, problems, want)
		}
	}
}

func TestClaimsInRoutes(t *testing.T) {
	const before, after = "hosts: [a], http: [{route: [{destination: {host: a}}], match: [{headers: {", ": {exact: a}}}]}]"
	refusals{`"@request.auth.claims"`: "headers", `"@request.auth.claims.a..b"`: "headers", `"@request.auth.claims[a]b"`: "headers"}.
		check(t, "VirtualService", "gateways: [edge], "+before, after, "spec.http[0].match[0].")
	if _, problems := convert(t, "VirtualService", before+`"@request.auth.claims.a"`+after); !slices.Equal(problems, []string{"warning spec.http[0].match[0]"}) {
		t.Errorf("a sidecar's route by a claim has the problems %q", problems)
	}
}

func TestOnlyATrueAnnotationMakesADryRun(t *testing.T) {
	for annotation, want := range map[string]bool{"true": true, "false": false, "yes": false} {
		kind, object := decode(t, "AuthorizationPolicy", denyAll)
		object.Meta.Annotations = map[string]string{"istio.io/dry-run": annotation}
		if value, _ := kind.Convert(object); value.(*authzpolicy.Object).Spec.DryRun != want {
			t.Errorf("%q: dry run is %t", annotation, !want)
		}
	}
}
