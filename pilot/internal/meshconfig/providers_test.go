package meshconfig

import (
	"fmt"
	"strings"
	"testing"
)

// The control plane must still start: a release that did not read these fields has accepted them.
func TestAFaultyProviderIsReportedAndDoesNothing(t *testing.T) {
	for provider, want := range map[string]string{
		"zipkin: {service: 'a b', port: 1}":                                                        "zipkin.service",
		"zipkin: {service: a}":                                                                     "zipkin.port",
		"zipkin: {service: a, port: 1, path: 'a b'}":                                               "zipkin.path",
		"zipkin: {service: a, port: 1, timeout: -1s}":                                              "zipkin.timeout",
		"zipkin: {service: a, port: 1, headers: [{name: ':path', value: a}]}":                      "zipkin.headers[0].name",
		`zipkin: {service: a, port: 1, headers: [{name: a, value: "hush\n"}]}`:                     "zipkin.headers[0]",
		"opentelemetry: {service: a, port: 1, http: {}, grpc: {}}":                                 "opentelemetry.grpc",
		"opentelemetry: {service: a, port: 1, grpc: {initialMetadata: [{name: a, value: hush%}]}}": "opentelemetry.grpc.initialMetadata",
		"envoyFileAccessLog: {path: /var/}":                                                        "envoyFileAccessLog.path",
		"envoyFileAccessLog: {logFormat: {text: '%NOTHING%'}}":                                     "envoyFileAccessLog.logFormat.text",
		"envoyFileAccessLog: {logFormat: {labels: {a: ['%']}}}":                                    "envoyFileAccessLog.logFormat.labels",
		"envoyOtelAls: {service: a, port: 1, logFormat: {labels: {a: '%CEL(+)%'}}}":                "envoyOtelAls.logFormat.labels.a",
		"datadog: {service: a, port: 1}":                                                           "datadog",
	} {
		config := parse(t, "extensionProviders: [{name: p, "+provider+"}]")
		if p := config.Provider("p"); p == nil || p.Takes(Traces) || p.Takes(AccessLogs) || p.Service != (ProviderService{}) {
			t.Errorf("%s gives %+v", provider, p)
		}
		if got := config.Problems; len(got) != 1 || got[0].Field != "extensionProviders[0]."+want || strings.Contains(got[0].String(), "hush") {
			t.Errorf("%s: want a problem at %s, got %v", provider, want, got)
		}
	}
}

func TestSettingsOfTelemetryAndProxiesThatHaveNoEffectAreReported(t *testing.T) {
	for text, want := range map[string]string{
		"extensionProviders: [{name: a, prometheus: {}}, {name: A, prometheus: {}}]":                  "extensionProviders[1].name",
		"extensionProviders: [{name: a, opentelemetry: {service: a, port: 1, dynatraceSampler: {}}}]": "extensionProviders[0].opentelemetry.dynatraceSampler",
		"defaultProviders: {tracing: [envoy]}":                                                        "defaultProviders.tracing[0]",
		"defaultConfig: {tracing: {zipkin: {address: zipkin}}}":                                       "defaultConfig.tracing.zipkin.address",
		"defaultConfig: {tracing: {zipkin: {address: 'z:1'}, tlsSettings: {mode: SIMPLE}}}":           "defaultConfig.tracing.tlsSettings",
		"defaultConfig: {tracing: {datadog: {}}}":                                                     "defaultConfig.tracing.datadog",
		"defaultConfig: {tracing: {sampling: 200}}":                                                   "defaultConfig.tracing.sampling",
		"defaultConfig: {concurrency: -1}":                                                            "defaultConfig.concurrency",
		"defaultConfig: {statusPort: 1}":                                                              "defaultConfig.statusPort",
		"defaultConfig: {proxyStatsMatcher: {inclusionRegexps: ['(']}}":                               "defaultConfig.proxyStatsMatcher.inclusionRegexps[0]",
	} {
		config := parse(t, text)
		if len(config.Problems) != 1 || config.Problems[0].Field != want || config.Tracing.Tracer != nil || config.Proxy.Concurrency != nil {
			t.Errorf("%s: want only a problem at %s, got %+v", text, want, config)
		}
	}
}

func TestAProvidersHeaderMayComeFromTheEnvironment(t *testing.T) {
	t.Setenv("COLLECTOR_KEY", "hush")
	config := parse(t, "extensionProviders: [{name: p, zipkin: {service: a, port: 1, headers: [{name: Key, envName: COLLECTOR_KEY}, {name: b, envName: COLLECTOR_UNSET}]}}]")
	if got := fmt.Sprint(config.Provider("p").Zipkin.Headers); got != "[{key hush}]" || len(config.Problems) != 1 {
		t.Errorf("the headers are %s, with the problems %v", got, config.Problems)
	}
}

func TestTheBuiltInLogHasTheMeshsFormatUnlessItIsReplaced(t *testing.T) {
	if got := *parse(t, "accessLogEncoding: JSON").Provider("envoy").FileLog; got != (FileLog{Path: "/dev/stdout", Encoding: EncodingJSON}) {
		t.Errorf("got %+v", got)
	}
	if got := parse(t, "extensionProviders: [{name: envoy, envoyFileAccessLog: {path: /a}}]").Provider("envoy").FileLog.Path; got != "/a" {
		t.Errorf("it writes to %s", got)
	}
}
