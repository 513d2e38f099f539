package gatewayrules_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel/gatewayrules"
	"github.com/fairway-mesh/fairway/registry"
)

// compiled reads rules in YAML's flow style.
func compiled[R any](t *testing.T, compile func([]R, []registry.Problem) *gatewayrules.Rules, rules string) *gatewayrules.Rules {
	t.Helper()
	documents, err := manifest.Parse("case.yaml", []byte("rules: ["+strings.Join(strings.Fields(rules), " ")+"]"))
	if err != nil {
		t.Fatal(err)
	}
	var spec struct {
		Rules []R `json:"rules"`
	}
	unreadable := kinds.DecodeStruct(documents[0].JSON, &spec, "spec")
	return compile(spec.Rules, unreadable)
}

// bound finds every backend but "absent".
func bound(rules *gatewayrules.Rules, name string, day int) *routemodel.Routes {
	ref := registry.Ref{Kind: "HTTPRoute", Namespace: "shop", Name: name}
	return rules.Bind(ref, time.Date(2026, time.January, day, 0, 0, 0, 0, time.UTC), func(b gatewayrules.BackendRef) (routemodel.Destination, bool) {
		return routemodel.Destination{Host: string(b.Name), Port: 80}, b.Name != "absent"
	})
}

const toCart = "backendRefs: [{name: cart}]"

// checkFault expects the first of two rules to be faulty at a field.
func checkFault(t *testing.T, rules *gatewayrules.Rules, field string) {
	t.Helper()
	if len(rules.Faults) != 1 || rules.AllFaulty() || !strings.HasPrefix(rules.Faults[0].Message, "spec.rules[0]."+field+":") {
		t.Errorf("got faults %+v, want one at %s", rules.Faults, field)
	}
	for _, p := range rules.Problems {
		if p.Reason == "" || p.Remedy == "" {
			t.Errorf("%s: a reason or remedy is missing", p)
		}
	}
}

func TestFaultyMatchIsLeftOut(t *testing.T) {
	for match, field := range map[string]string{
		`path: {type: RegularExpression, value: "(?=a)"}`:           "path.value",
		`path: {type: RegularExpression, value: '\pL{900}'}`:        "path.value",
		`path: {type: Prefix}`:                                      "path.type",
		`path: {value: cart}`:                                       "path.value",
		`path: {value: "/a?b"}`:                                     "path.value",
		`path: {value: /a//}`:                                       "path.value",
		`path: {value: /a/../b}`:                                    "path.value",
		`method: get`:                                               "method",
		`headers: [{name: ":path", value: a}]`:                      "headers[0].name",
		`headers: [{name: a}]`:                                      "headers[0].value",
		`headers: [{name: a, type: RegularExpression, value: "*"}]`: "headers[0].value",
		`queryParams: [{value: a}]`:                                 "queryParams[0].name",
		`heders: [{name: a, value: b}]`:                             "heders",
	} {
		rules := compiled(t, gatewayrules.HTTP, `{matches: [{`+match+`}, {path: {value: /sound}}], `+toCart+`}, {`+toCart+`}`)
		checkFault(t, rules, "matches[0]."+field)
		if got := bound(rules, "a", 1).HTTP; len(got) != 2 || got[0].Match.Path.Value != "/sound" || got[0].Action.Respond == nil {
			t.Errorf("%s: got %+v, want the sound match to fail and the next rule to stay", match, got)
		}
	}
}

func TestFaultyRuleAnswers500(t *testing.T) {
	filter := func(kind, field, settings string) string {
		return fmt.Sprintf("filters: [{type: %s, %s: {%s}}]", kind, field, settings)
	}
	headers := func(settings string) string {
		return filter("ResponseHeaderModifier", "responseHeaderModifier", settings)
	}
	redirect := func(settings string) string { return filter("RequestRedirect", "requestRedirect", settings) }
	mirror := func(settings string) string {
		return filter("RequestMirror", "requestMirror", "backendRef: {name: a}, "+settings)
	}
	const prefix = "path: {type: ReplacePrefixMatch, replacePrefixMatch: /a}"
	for rule, field := range map[string]string{
		headers(`set: [{name: host, value: a}]`):      "filters[0].responseHeaderModifier.set[0].name",
		headers(`add: [{name: a, value: "\0"}]`):      "filters[0].responseHeaderModifier.add[0].value",
		headers(`remove: [":status"]`):                "filters[0].responseHeaderModifier.remove[0]",
		headers(`remove: [""]`):                       "filters[0].responseHeaderModifier.remove[0]",
		redirect(`statusCode: 304`):                   "filters[0].requestRedirect.statusCode",
		redirect(`scheme: ftp`):                       "filters[0].requestRedirect.scheme",
		redirect(`port: 65536`):                       "filters[0].requestRedirect.port",
		redirect(`hostname: "a\nb"`):                  "filters[0].requestRedirect.hostname",
		redirect(`path: {type: ReplaceFullPath}`):     "filters[0].requestRedirect.path",
		redirect(``) + ", " + toCart:                  "backendRefs",
		mirror(`percent: 101`):                        "filters[0].requestMirror.percent",
		mirror(`fraction: {numerator: 101}`):          "filters[0].requestMirror.fraction.numerator",
		filter("CORS", "cors", `allowOrigins: [a]`):   "filters[0].cors.allowOrigins[0]",
		filter("CORS", "urlRewrite", ``):              "filters[0]",
		filter("Cors", "cors", ``):                    "filters[0].type",
		filter("ExternalAuth", "externalAuth", ``):    "filters[0].externalAuth",
		filter("ExtensionRef", "extensionRef", ``):    "filters[0].extensionRef",
		`sessionPersistence: {}`:                      "sessionPersistence",
		`timeouts: {request: 1.5s}`:                   "timeouts.request",
		`timeouts: {request: 1s, backendRequest: 2s}`: "timeouts.backendRequest",
		`retry: {attempts: -1}`:                       "retry.attempts",
		`retry: {codes: [200]}`:                       "retry.codes[0]",
		`backendRefs: [{name: a, weight: -1}]`:        "backendRefs[0].weight",
		`filtres: []`:                                 "filtres",

		`backendRefs: [{name: a, ` + redirect(``) + `}]`:                                              "backendRefs[0].filters[0].requestRedirect",
		`matches: [{path: {type: Exact}}], ` + redirect(prefix):                                       "filters[0].requestRedirect.path.replacePrefixMatch",
		`filters: [{type: CORS, cors: {}}, {type: CORS, cors: {}}]`:                                   "filters[1].type",
		`filters: [{type: URLRewrite, urlRewrite: {}}, {type: RequestRedirect, requestRedirect: {}}]`: "filters",
	} {
		rules := compiled(t, gatewayrules.HTTP, `{`+rule+`}, {`+toCart+`}`)
		checkFault(t, rules, field)
		want := &routemodel.Action{Respond: &routemodel.Response{Status: 500}}
		if got := bound(rules, "a", 1).HTTP; len(got) != 2 || !cmp.Equal(got[0].Action, want) || got[1].Action.Forward == nil {
			t.Errorf("%s: got %+v, want status 500 and the next rule to stay", rule, got)
		}
	}
}

func TestFaultyMethodMatch(t *testing.T) {
	for method, field := range map[string]string{
		``: "", `service: a/b`: ".service", `method: a.b`: ".method", `type: RegularExpression, service: "a)|(b"`: ".service",
	} {
		rules := compiled(t, gatewayrules.GRPC, `{matches: [{method: {`+method+`}}], `+toCart+`}, {`+toCart+`}`)
		checkFault(t, rules, "matches[0].method"+field)
	}
}

func TestFaultyConnectionRuleHasNoBackends(t *testing.T) {
	rules := compiled(t, gatewayrules.TCP, `{backendRefs: [{name: a}, {name: b, weight: 1000001}]}`)
	if got := bound(rules, "a", 1).TCP; !rules.AllFaulty() || len(got) != 1 || len(got[0].Backends) > 0 {
		t.Errorf("got %+v with faults %+v, want one rule that closes its connections", got, rules.Faults)
	}
	if got := rules.Faults[0].Reason; got != gatewayv1.RouteReasonUnsupportedValue {
		t.Errorf("got reason %s", got)
	}
}

func names(rules []routemodel.HTTPRule) (names []string) {
	for _, rule := range rules {
		names = append(names, strings.TrimPrefix(rule.Name, "shop."))
	}
	return names
}

func TestPrecedence(t *testing.T) {
	const one, two = "[{name: a, value: a}]", "[{name: a, value: a}, {name: b, value: b}]"
	check := func(matches []string, compile func(rules string) *gatewayrules.Rules) {
		t.Helper()
		var rules, want []string
		for i, match := range matches {
			rules, want = append(rules, fmt.Sprintf("{name: r%d, matches: [{%s}]}", i, match)), append(want, fmt.Sprint("a.r", i))
		}
		slices.Reverse(rules)
		if diff := cmp.Diff(want, names(routemodel.Sorted(bound(compile(strings.Join(rules, ",")), "a", 1).HTTP))); diff != "" {
			t.Errorf("-want +got:\n%s", diff)
		}
	}
	check([]string{
		"path: {type: Exact, value: /a}", "path: {value: /ab}", "path: {value: /a/}, method: GET", "path: {value: /a}, headers: " + two,
		"path: {value: /a}, headers: " + one, "path: {value: /a}, queryParams: " + two, "path: {value: /a}",
		"path: {type: RegularExpression, value: /abc.*}", "method: GET", "",
	}, func(rules string) *gatewayrules.Rules { return compiled(t, gatewayrules.HTTP, rules) })
	check([]string{
		"method: {service: ab}", "method: {service: a, method: b}", "method: {service: a}, headers: " + one, "method: {service: a}",
		"method: {method: abc}", "headers: " + two, "",
	}, func(rules string) *gatewayrules.Rules { return compiled(t, gatewayrules.GRPC, rules) })

	same := compiled(t, gatewayrules.HTTP, "{}, {}")
	got := names(routemodel.Sorted(slices.Concat(bound(same, "b", 2).HTTP, bound(same, "a", 2).HTTP, bound(same, "old", 1).HTTP)))
	if diff := cmp.Diff([]string{"old.0", "old.1", "a.0", "a.1", "b.0", "b.1"}, got); diff != "" {
		t.Errorf("ties (-want +got):\n%s", diff)
	}
}

func TestBoundRulePrints(t *testing.T) {
	rules := compiled(t, gatewayrules.HTTP, `{
		matches: [{path: {value: /a/}}], timeouts: {backendRequest: 1m30s}, retry: {attempts: 0},
		filters: [{type: RequestMirror, requestMirror: {backendRef: {name: copy}, fraction: {numerator: 1, denominator: 8}}},
			{type: RequestMirror, requestMirror: {backendRef: {name: absent}}}],
		backendRefs: [{name: cart, weight: 3}, {name: absent}, {name: idle, weight: 0}]}`)
	got, err := json.Marshal(bound(rules, "a", 1).HTTP[0])
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"origin":{"object":{"source":"","kind":"HTTPRoute","namespace":"shop","name":"a"},"field":"spec.rules[0]"},"name":"shop.a.0",` +
		`"match":{"path":{"kind":"segments","value":"/a"}},"action":{"forward":{` +
		`"backends":[{"destination":{"host":"cart","port":80},"weight":3},{"weight":1}],"invalidStatus":500,"timeout":"1m30s",` +
		`"mirrors":[{"destination":{"host":"copy","port":80},"percent":12.5}]}}}`
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	if len(rules.Backends) != 5 {
		t.Errorf("got references %+v, want all five", rules.Backends)
	}
}
