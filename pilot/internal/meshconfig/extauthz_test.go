package meshconfig

import (
	"strings"
	"testing"
)

func TestAFaultyAuthorizationProviderIsReportedAndAsksNobody(t *testing.T) {
	for fields, field := range map[string]string{
		"timeout: 0s":                                  "timeout",
		`statusOnError: "418"`:                         "statusOnError",
		"statusOnError: never":                         "statusOnError",
		"pathPrefix: check":                            "pathPrefix",
		"includeRequestBodyInCheck: {}":                "includeRequestBodyInCheck.maxRequestBytes",
		`headersToUpstreamOnAllow: [a, "*"]`:           "headersToUpstreamOnAllow[1]",
		"includeAdditionalHeadersInCheck: {Host: a}":   "includeAdditionalHeadersInCheck.Host",
		`includeAdditionalHeadersInCheck: {a: "%NO%"}`: "includeAdditionalHeadersInCheck.a",
	} {
		config := parse(t, "extensionProviders: [{name: judge, envoyExtAuthzHttp: {service: judge.example, port: 80, "+fields+"}}]")
		if config.Provider("judge").ExtAuthz != nil || len(config.Problems) != 1 || !strings.HasSuffix(config.Problems[0].Field, "envoyExtAuthzHttp."+field) {
			t.Errorf("%s: got %+v with %v, want a problem of %s", fields, config.Provider("judge").ExtAuthz, config.Problems, field)
		}
	}
}
