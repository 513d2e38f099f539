package config_test

import (
	"slices"
	"strings"
	"testing"
)

func TestTelemetryRefusals(t *testing.T) {
	refusals{
		"tracing: [{randomSamplingPercentage: 101}]":                             "tracing[0].randomSamplingPercentage",
		"tracing: [{providers: [{}]}]":                                           "tracing[0].providers[0].name",
		"tracing: [{customTags: {a: {}}}]":                                       "tracing[0].customTags.a",
		"tracing: [{customTags: {a: {header: {name: 'a b'}}}}]":                  "tracing[0].customTags.a",
		"tracing: [{customTags: {a: {formatter: {value: '%NOTHING%'}}}}]":        "tracing[0].customTags.a",
		"accessLogging: [{filter: {expression: 'response.code >='}}]":            "accessLogging[0].filter.expression",
		"accessLogging: [{filter: {expression: 'request.path.lowerAscii()'}}]":   "accessLogging[0].filter.expression",
		"metrics: [{overrides: [{tagOverrides: {a: {}}}]}]":                      "metrics[0].overrides[0].tagOverrides.a.value",
		"targetRefs: [{kind: Gateway, name: door}]":                              "targetRefs[0].group",
		"selector: {matchLabels: {a: b}}, targetRefs: [{" + gatewayTarget + "}]": "selector",
	}.check(t, "Telemetry", "", "", "spec.")
	refusals{"tracing: [{customTags: {a: {literal: {value: " + strings.Repeat("a", 20000) + "}}}}]": "spec"}.check(t, "Telemetry", "", "", "")
}

const gatewayTarget = "group: gateway.networking.k8s.io, kind: Gateway, name: door"

func TestProxyConfigRefusals(t *testing.T) {
	refusals{
		"concurrency: -1": "concurrency",
		"environmentVariables: {ISTIO_META_IDLE_TIMEOUT: soon}": "environmentVariables.ISTIO_META_IDLE_TIMEOUT",
	}.check(t, "ProxyConfig", "", "", "spec.")
}

func TestWhatIsNotHonouredOfTelemetryAndProxyConfigIsReported(t *testing.T) {
	for _, c := range []struct {
		kind, spec, field string
		served            bool
	}{
		{"Telemetry", "tracing: [{providers: [{name: a}, {name: b}]}]", "tracing[0].providers[1]", true},
		{"Telemetry", "metrics: [{overrides: [{match: {customMetric: mine}}]}]", "metrics[0].overrides[0].match.customMetric", true},
		{"Telemetry", "targetRefs: [{kind: Deployment, name: a}, {" + gatewayTarget + "}]", "targetRefs[0]", true},
		{"ProxyConfig", "image: {imageType: debug}", "image", true},
		{"ProxyConfig", "environmentVariables: {LD_PRELOAD: a}", "environmentVariables.LD_PRELOAD", true},
		{"ProxyConfig", "environmentVariables: {SECRET_TTL: 1h}", "environmentVariables.SECRET_TTL", true},
		{"ProxyConfig", "environmentVariables: {ISTIO_META_DNS_AUTO_ALLOCATE: 'false'}", "environmentVariables.ISTIO_META_DNS_AUTO_ALLOCATE", true},
		// These would otherwise apply to their whole namespace.
		{"Telemetry", "targetRefs: [{kind: Deployment, name: a}]", "targetRefs[0]", false},
		{"Telemetry", "selector: {labels: {a: b}}", "selector.labels", false},
		{"ProxyConfig", "selector: {labels: {a: b}}", "selector.labels", false},
	} {
		value, problems := convert(t, c.kind, c.spec)
		if want := []string{"unsupported spec." + c.field}; (value != nil) != c.served || !slices.Equal(problems, want) {
			t.Errorf("%s: served: %t, problems: %q; want %t and %q", c.spec, value != nil, problems, c.served, want)
		}
	}
}
