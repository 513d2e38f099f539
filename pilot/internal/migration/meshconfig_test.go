package migration

import (
	"slices"
	"testing"

	"sigs.k8s.io/yaml"
)

func mustParse(t *testing.T, text string) (tree, []string) {
	t.Helper()
	parsed, unknown, err := parseMesh([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return parsed, unknown
}

func TestCarry(t *testing.T) {
	const (
		broken = `extensionProviders: [{name: broken, envoyExtAuthzHttp: {service: a.example, port: 0}}]`
		authz  = `{name: authz, envoyExtAuthzGrpc: {service: authz.shop.svc.cluster.local, port: 9000}}`
		zipkin = `defaultConfig: {tracing: {zipkin: {address: "zipkin:9411"}, tlsSettings: {mode: SIMPLE}}}`
	)
	for name, c := range map[string]struct {
		written, want string
		lost          []string
	}{
		"nothing":          {"", "", nil},
		"zero values":      {"enableTracing: false\noutboundTrafficPolicy: {mode: REGISTRY_ONLY}", "enableTracing: false\noutboundTrafficPolicy: {mode: REGISTRY_ONLY}", nil},
		"other names":      {"trust_domain: corp\nconnectTimeout: null", "trustDomain: corp", nil},
		"needless":         {`defaultConfig: {discoveryAddress: "istiod:15012", proxyMetadata: {ISTIO_META_ENABLE_HBONE: "true"}}`, "", nil},
		"unknown":          {"later: 1\ndefaultConfig: {concurrency: 1, later: 2}", "defaultConfig: {concurrency: 1}", []string{"defaultConfig.later", "later"}},
		"unsupported":      {"meshMTLS: {minProtocolVersion: TLSV1_3}", "", []string{"meshMTLS"}},
		"several items":    {"caCertificates: [{spiffeBundleUrl: a}, {spiffeBundleUrl: b}]", "caCertificates: []", []string{"caCertificates[0]", "caCertificates[1]"}},
		"invalid field":    {"trustDomain: NOT A DOMAIN", "", []string{"trustDomain"}},
		"invalid provider": {broken, broken, []string{"extensionProviders[0].envoyExtAuthzHttp.port"}},
		"unreadable provider": {
			"extensionProviders: [{name: broken, envoyExtAuthzHttp: {service: a.example, port: http}}, " + authz + "]",
			"extensionProviders: [" + authz + "]", []string{"extensionProviders[0].envoyExtAuthzHttp.port"},
		},
		"without it, spans would go out in plaintext": {zipkin, zipkin, []string{"defaultConfig.tracing.tlsSettings"}},
		"without it, the mode would be REGISTRY_ONLY": {
			"outboundTrafficPolicy: {mode: ALLOW_ANY_DYNAMIC_DNS}", "outboundTrafficPolicy: {mode: ALLOW_ANY_DYNAMIC_DNS}", []string{"outboundTrafficPolicy.mode"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			written, unknown := mustParse(t, c.written)
			carried, err := carry(written, unknown, "1")
			if err != nil {
				t.Fatal(err)
			}
			got, _ := yaml.Marshal(carried.values)
			if !sameYAML(string(got), "rootNamespace: istio-system\ndefaultProviders: {metrics: []}\n"+c.want) {
				t.Errorf("the values are\n%s", got)
			}
			var lost []string
			for _, problem := range carried.lost {
				lost = append(lost, problem.Field)
			}
			if !slices.Equal(lost, c.lost) {
				t.Errorf("lost %q, want %q", lost, c.lost)
			}
		})
	}
}

func TestOverlayMergesWhatIstiodDoes(t *testing.T) {
	base, _ := mustParse(t, `{trustDomainAliases: [a, b], discoverySelectors: [{}], extensionProviders: [{name: one}, {name: two}], defaultConfig: {concurrency: 1, proxyMetadata: {A: a}}}`)
	over, _ := mustParse(t, `{trustDomainAliases: [b, c], discoverySelectors: [], extensionProviders: [{name: two, prometheus: {}}], defaultConfig: {proxyMetadata: {B: b}}}`)
	overlay(base, over)
	want := `{trustDomainAliases: [a, b, c], discoverySelectors: [], extensionProviders: [{name: one}, {name: two, prometheus: {}}], defaultConfig: {concurrency: 1, proxyMetadata: {A: a, B: b}}}`
	if got := string(encode(base)); !sameYAML(got, want) {
		t.Errorf("got %s", got)
	}
}

// Whatever a ConfigMap holds, the values are ones that Fairway starts with.
func FuzzCarry(f *testing.F) {
	for _, text := range []string{"[]", "defaultConfig: 1", "defaultProviders: [1]", "extensionProviders: [1, null, {}]", "rootNamespace: {}", "discoverySelectors: {a: b}"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		written, unknown, err := parseMesh([]byte(text))
		if err != nil {
			return
		}
		if carried, err := carry(written, unknown, "10"); err == nil {
			if _, err := carried.parse(); err != nil {
				t.Errorf("%s: %v", encode(carried.values), err)
			}
		}
	})
}
