package webhook

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/testkind"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry/serviceentry"
)

var (
	podKind   = metav1.GroupVersionKind{Version: "v1", Kind: "Pod"}
	entryKind = metav1.GroupVersionKind{Group: "networking.istio.io", Version: "v1", Kind: "ServiceEntry"}
)

func post(path string, body []byte) *httptest.ResponseRecorder {
	known := append(serviceentry.Kinds(), testkind.Kind())
	handler := NewHandler(Config{
		Kinds: known, MeshDefaults: meshconfig.Default("istio-system", "cluster.local"),
		Logger: slog.New(slog.DiscardHandler), Registerer: prometheus.NewRegistry(),
	})
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, path, bytes.NewReader(body)))
	return recorder
}

// review asks about an object's creation or, given an old one, its update.
func review(t *testing.T, path string, kind metav1.GroupVersionKind, object, old string) *admissionv1.AdmissionResponse {
	t.Helper()
	request := &admissionv1.AdmissionRequest{UID: "7", Kind: kind, Namespace: "shop", Operation: admissionv1.Create}
	request.Object.Raw, _ = yaml.YAMLToJSON([]byte(object))
	if old != "" {
		request.Operation = admissionv1.Update
		request.OldObject.Raw, _ = yaml.YAMLToJSON([]byte(old))
	}
	body, _ := json.Marshal(admissionv1.AdmissionReview{Request: request})
	var answer admissionv1.AdmissionReview
	if err := json.Unmarshal(post(path, body).Body.Bytes(), &answer); err != nil || answer.Response.UID != "7" {
		t.Fatalf("answer %v: %v", answer, err)
	}
	return answer.Response
}

func TestValidation(t *testing.T) {
	const (
		good    = "spec: {hosts: [db.example.com], ports: [{name: http, number: 80, protocol: HTTP}]}"
		bad     = "spec: {hosts: [db_!.example.com], ports: [{name: http, number: 80, protocol: HTTP}]}"
		worse   = "spec: {hosts: [db_!.example.com], ports: [{name: http, number: 99999, protocol: HTTP}]}"
		unknown = "spec: {hosts: [db.example.com], ports: [{name: http, number: 80, protocol: HTTP}], later: true}"
	)
	for name, c := range map[string]struct{ object, old, refusal, warning string }{
		"valid":                       {object: good},
		"invalid":                     {object: bad, refusal: `spec.hosts[0]: "db_!.example.com"`},
		"unsupported field":           {object: unknown, warning: "spec.later"},
		"update that breaks":          {object: bad, old: good, refusal: "spec.hosts[0]"},
		"update that breaks more":     {object: worse, old: bad, refusal: "spec.ports[0].number", warning: "spec.hosts[0]"},
		"update that mends a part":    {object: bad, old: worse, warning: "spec.hosts[0]"},
		"finalizer of a bad one goes": {object: bad, old: "metadata: {finalizers: [a]}\n" + bad, warning: "spec.hosts[0]"},
	} {
		t.Run(name, func(t *testing.T) {
			got := review(t, "/validate", entryKind, c.object, c.old)
			if got.Allowed != (c.refusal == "") || !got.Allowed && !strings.Contains(got.Result.Message, c.refusal) {
				t.Errorf("want refusal %q, got %v", c.refusal, got)
			}
			if warnings := strings.Join(got.Warnings, "\n"); (warnings == "") != (c.warning == "") || !strings.Contains(warnings, c.warning) {
				t.Errorf("want warning %q, got %q", c.warning, warnings)
			}
		})
	}
}

func TestAKindOfGoTypesIsToldFromItsNamesake(t *testing.T) {
	kind := metav1.GroupVersionKind{Group: testkind.Kind().Group, Version: "v1", Kind: entryKind.Kind}
	if got := review(t, "/validate", kind, "spec: {class: c}", ""); !got.Allowed || got.Warnings != nil {
		t.Errorf("a valid object got %v", got)
	}
	if got := review(t, "/validate", kind, "spec: {class: 1}", ""); got.Allowed || !strings.Contains(got.Result.Message, "spec.class") {
		t.Errorf("an invalid object got %v", got)
	}
}

func TestOtherKindsAndOperationsPassUntouched(t *testing.T) {
	const pod = "spec: {containers: [{name: app}]}"
	for _, got := range []*admissionv1.AdmissionResponse{
		review(t, "/validate", podKind, pod, ""),
		review(t, "/inject", entryKind, pod, ""),
		review(t, "/inject", podKind, pod, pod),
	} {
		if !got.Allowed || got.Patch != nil || got.PatchType != nil {
			t.Errorf("got %v", got)
		}
	}
	if got := review(t, "/inject", podKind, pod, ""); !got.Allowed || !bytes.Contains(got.Patch, []byte("istio-proxy")) {
		t.Errorf("a new pod got %v", got)
	}
}

func TestWhatIsNoReviewIsRefused(t *testing.T) {
	for _, body := range []string{"", "{}", "[1]"} {
		if got := post("/inject", []byte(body)); got.Code != http.StatusBadRequest {
			t.Errorf("%q: status %d", body, got.Code)
		}
	}
	got := post("/validate", make([]byte, maxReview+1))
	if got.Code != http.StatusRequestEntityTooLarge || !strings.Contains(got.Body.String(), "8 MiB") {
		t.Errorf("an oversized review got %d %s", got.Code, got.Body)
	}
}

func TestMeshConfig(t *testing.T) {
	const newer = "metadata: {labels: {app.kubernetes.io/version: 99.0.0}}\n"
	for configMap, refusal := range map[string]string{
		string(harness.Stored(t, "mesh-configmap.json")):   "",
		`data: {mesh: "connectTimeout: 1s"}`:               "",
		`data: {mesh: "connectTimeout: 0s"}`:               "connectTimeout",
		`data: {mesh: "later: true"}`:                      "later",
		newer + `data: {mesh: "later: true"}`:              "",
		newer + `data: {mesh: "trustDomain: Example.Org"}`: "not a trust domain",
	} {
		got := review(t, "/validate-mesh", metav1.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, configMap, "")
		if got.Allowed != (refusal == "") || !got.Allowed && !strings.Contains(got.Result.Message, refusal) {
			t.Errorf("%s: want refusal %q, got %v", configMap, refusal, got)
		}
	}
}
