package mesh_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/pilot/internal/jwks"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/registry"
)

const tokenRule = "jwtRules: [{issuer: 'https://id.example', outputPayloadToHeader: claims}]"

func TestNewKeysChangeOnlyTheFilterThatHasThem(t *testing.T) {
	m := meshOf(t, web, object("RequestAuthentication", "a/tokens", tokenRule))
	for namespace, want := range map[string][]string{"a": {"TypedExtensionConfig envoy.filters.http.jwt_authn"}, "b": nil} {
		before := sidecar.snapshot(m)
		origin := jwks.Origin{Namespace: namespace, URL: "https://id.example", Discover: true}
		m.Apply(feed.Batch{Records: []registry.Record{jwks.Record(origin, jwks.Result{Keys: `{"keys":[{"kty":"oct","k":"AA"}]}`})}})
		if got := changed(before, sidecar.snapshot(m)); !slices.Equal(got, want) {
			t.Errorf("the keys of namespace %s changed %q, want %q", namespace, got, want)
		}
	}
}

func TestKeysPastTheLimitAreReportedAndNotSent(t *testing.T) {
	var rules []string
	for i := range 40 {
		rules = append(rules, fmt.Sprintf("{issuer: i%d, jwksUri: 'https://id.example'}", i))
	}
	policy := object("RequestAuthentication", "a/tokens", "jwtRules: ["+strings.Join(rules, ", ")+"]")
	m, large := meshOf(t, web, policy), strings.Repeat("k", 64<<10)
	m.Apply(feed.Batch{Records: []registry.Record{jwks.Record(jwks.Origin{Namespace: "a", URL: "https://id.example"}, jwks.Result{Keys: jwks.Set(large)})}})
	problems := m.Problems()[inSource(meshtest.Records(t, policy)[0], meshtest.Cluster).Ref]
	if len(problems) != 1 || problems[0].Field != "spec.jwtRules[32]" {
		t.Errorf("got %v, want a problem of the 33rd rule", problems)
	}
	filter, _ := sidecar.snapshot(m).Get(jwtauthn.ExtensionType).Get(typed.JWTFilter)
	if sent := bytes.Count(filter.Bytes(), []byte(large)); sent != 32 {
		t.Errorf("%d rules have keys, want 32", sent)
	}
}

func TestWhatCannotBeEnforcedIsToldAtAdmissionAndAfterwards(t *testing.T) {
	pod := func(name, labels, annotations string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: " + name + ", namespace: a, labels: {app: " + name + ", " + labels + "}, annotations: {" + annotations + "}}}"
	}
	pods := []string{
		pod("ambient", "", "ambient.istio.io/redirection: enabled"), pod("grpc", "", "inject.istio.io/templates: grpc-agent"),
		pod("web", "security.istio.io/tlsMode: istio", ""), pod("db", "security.istio.io/tlsMode: istio", ""), pod("door", "", ""),
	}
	others := []string{
		web, object("Service", "a/db", "selector: {app: db}, ports: [{name: tcp, port: 5432}]"),
		object("WorkloadEntry", "a/vm", "address: 192.0.2.1, labels: {app: db, site: rack, security.istio.io/tlsMode: istio}"),
		object("Gateway", "a/door", "selector: {app: door}, servers: [{port: {number: 9000, name: tcp, protocol: TCP}, hosts: ['*']}]"),
	}
	of := func(app string) string { return "selector: {matchLabels: {app: " + app + "}}, " }
	const byToken = "rules: [{from: [{source: {requestPrincipals: ['*']}}]"
	for policy, want := range map[string][]string{
		object("RequestAuthentication", "istio-system/x", tokenRule):                                        {"ztunnel", "gRPC", "TCP ports 5432 and 9000"},
		object("RequestAuthentication", "b/x", tokenRule):                                                   nil,
		object("RequestAuthentication", "a/x", of("web")+tokenRule):                                         nil,
		object("RequestAuthentication", "a/x", of("db")+"jwtRules: [{issuer: 'https://id.example'}]"):       nil,
		object("RequestAuthentication", "a/x", of("db, site: rack")+tokenRule):                              {"TCP port 5432"},
		object("RequestAuthentication", "a/x", of("ambient, site: rack")+tokenRule):                         nil,
		object("AuthorizationPolicy", "a/x", of("ambient")+byToken+"}]"):                                    {"ztunnel cannot verify a token, so there the rule admits nothing"},
		object("AuthorizationPolicy", "a/x", of("db")+"action: DENY, "+byToken+"}]"):                        {"TCP port 5432"},
		object("AuthorizationPolicy", "a/x", of("db")+byToken+", to: [{operation: {ports: ['80']}}]}]"):     nil,
		object("AuthorizationPolicy", "a/x", "action: AUDIT, rules: [{}]"):                                  {"ztunnel cannot audit", "gRPC cannot audit"},
		object("AuthorizationPolicy", "a/x", of("grpc")+"action: CUSTOM, provider: {name: p}, rules: [{}]"): {"has no envoyExtAuthzHttp", "gRPC cannot ask a provider"},
	} {
		record := meshtest.Records(t, policy)[0]
		previewed := meshOf(t, slices.Concat(pods, others)...).Preview(record.Ref, record.Value)
		if !slices.EqualFunc(previewed, want, func(p registry.Problem, text string) bool { return strings.Contains(p.Reason, text) }) {
			t.Errorf("%s: got %v, want %q", policy, previewed, want)
		}
		m := meshOf(t, append(others, policy)...)
		apply(t, m, pods...)
		if later := m.Problems()[inSource(record, meshtest.Cluster).Ref]; !slices.Equal(later, previewed) {
			t.Errorf("%s: once the pods come it has %v, but at admission %v", policy, later, previewed)
		}
	}
}
