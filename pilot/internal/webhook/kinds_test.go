package webhook

import (
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
)

const stored = `
{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: ours}, spec: {controllerName: fairway.io/gateway-controller}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: theirs}, spec: {controllerName: example.com/other}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: ours, namespace: shop}, spec: {gatewayClassName: ours, ` + listeners + `}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: theirs, namespace: shop}, spec: {gatewayClassName: theirs, ` + listeners + `}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: ours, namespace: shop},
 spec: {parentRefs: [{name: ours}], rules: [{backendRefs: [{name: ours, port: 80}]}]}}
`

const listeners = "listeners: [{name: web, port: 80, protocol: HTTP}]"

// warningsOf returns those for a new object, which must be admitted.
func warningsOf(t *testing.T, m *mesh.Mesh, group, kind, spec string) string {
	t.Helper()
	request := &admissionv1.AdmissionRequest{
		Kind: metav1.GroupVersionKind{Group: group, Version: "v1", Kind: kind}, Name: "new", Namespace: "shop", Operation: admissionv1.Create,
	}
	if kind == "GatewayClass" {
		request.Namespace = ""
	}
	var err error
	if request.Object.Raw, err = yaml.YAMLToJSON([]byte("{metadata: {name: new}, spec: {" + spec + "}}")); err != nil {
		t.Fatal(err)
	}
	got, err := validator(mesh.Kinds(meshtest.Domain), m.Preview)(request)
	if err != nil {
		t.Errorf("%s {%s} is refused: %v", kind, spec, err)
	}
	return strings.Join(got.warnings, "\n")
}

func TestOnlyFairwaysObjectsOfTheGatewayAPIGetWarnings(t *testing.T) {
	const group, badMatch = "gateway.networking.k8s.io", "rules: [{matches: [{path: {type: RegularExpression, value: '('}}]}]"
	m := meshtest.New(meshtest.Config(t, ""), meshtest.Records(t, stored)...)
	for _, c := range []struct{ kind, spec, ours, theirs, want string }{
		{"GatewayClass", "controllerName: %s, parametersRef: {group: a, kind: B, name: c}", "fairway.io/gateway-controller", "example.com/other", "spec.parametersRef"},
		{"Gateway", "gatewayClassName: %s, listeners: [{name: web, port: 0, protocol: HTTP}]", "ours", "theirs", "spec.listeners[0].port"},
		{"ListenerSet", "parentRef: {name: %s}, listeners: [{name: web, port: 0, protocol: HTTP}]", "ours", "theirs", "spec.listeners[0].port"},
		{"HTTPRoute", "parentRefs: [{name: %s}], " + badMatch, "ours", "theirs", "spec.rules[0].matches[0].path"},
		{"HTTPRoute", "parentRefs: [{%s, name: cart}], " + badMatch, "group: '', kind: Service", "group: example.com, kind: Other", "spec.rules[0].matches[0].path"},
		{"BackendTLSPolicy", "targetRefs: [{group: '', kind: Service, name: %s}], validation: {hostname: a_b, wellKnownCACertificates: System}", "ours", "theirs", "spec.validation.hostname"},
	} {
		if got := warningsOf(t, m, group, c.kind, fmt.Sprintf(c.spec, c.ours)); strings.Count(got, c.want) != 1 {
			t.Errorf("Fairway's %s: want one warning about %s, got %q", c.kind, c.want, got)
		}
		if got := warningsOf(t, m, group, c.kind, fmt.Sprintf(c.spec, c.theirs)); got != "" {
			t.Errorf("another controller's %s got %q", c.kind, got)
		}
	}
	if got := warningsOf(t, m, group, "HTTPRoute", "parentRefs: [{name: ours}], rules: [{backendRefs: [{name: later, port: 80}]}]"); got != "" {
		t.Errorf("a route whose Service may come next got %q", got)
	}
	if got := warningsOf(t, m, group, "ReferenceGrant", "to: [{group: '', kind: Service}]"); !strings.Contains(got, "spec.from") {
		t.Errorf("a grant to nobody got %q", got)
	}
}

func TestWhatWillHaveNoEffectIsAdmittedWithAWarning(t *testing.T) {
	m := meshtest.New(meshtest.Config(t, ""))
	for _, kind := range mesh.Kinds(meshtest.Domain) {
		if kind.Unimplemented && !strings.Contains(warningsOf(t, m, kind.Group, kind.Name, "any: thing"), "not implemented") {
			t.Errorf("a %s gets no warning", kind.Name)
		}
	}
	if got := warningsOf(t, m, "telemetry.istio.io", "Telemetry", "accessLogging: [{providers: [{name: envoi}]}]"); !strings.Contains(got, `did you mean "envoy"?`) {
		t.Errorf("a mistyped provider got %q", got)
	}
}
