package inject

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairway-mesh/fairway/internal/testing/golden"
)

func TestFilesMatchGolden(t *testing.T) {
	for _, name := range []string{"deployment", "proxyless"} {
		t.Run(name, func(t *testing.T) {
			input, err := os.ReadFile("testdata/" + name + ".yaml")
			must(t, err)
			got, warnings, err := settings().File(name, input)
			if err != nil || warnings != nil {
				t.Fatal(err, warnings)
			}
			golden.Compare(t, "testdata/"+name+".golden", string(got))
		})
	}
}

func TestEveryKindOfWorkloadIsInjected(t *testing.T) {
	const template = "{spec: {containers: [{name: app}]}}"
	for object, want := range map[string]bool{
		"{apiVersion: v1, kind: Pod, spec: {containers: [{name: app}]}}":                                               true,
		"{apiVersion: v1, kind: PodTemplate, template: " + template + "}":                                              true,
		"{apiVersion: v1, kind: ReplicationController, spec: {template: " + template + "}}":                            true,
		"{apiVersion: apps/v1, kind: DaemonSet, spec: {template: " + template + "}}":                                   true,
		"{apiVersion: apps/v1, kind: ReplicaSet, spec: {template: " + template + "}}":                                  true,
		"{apiVersion: apps/v1, kind: StatefulSet, spec: {template: " + template + "}}":                                 true,
		"{apiVersion: v1, kind: List, items: [{apiVersion: batch/v1, kind: Job, spec: {template: " + template + "}}]}": true,
		"{apiVersion: example.com/v1, kind: Job, spec: {template: " + template + "}}":                                  false,
	} {
		got, _, err := settings().File("in", []byte(object))
		if err != nil || strings.Contains(string(got), "istio-proxy") != want {
			t.Errorf("%s: want injected %v, got %v\n%s", object, want, err, got)
		}
	}
}

func TestOneBadObjectYieldsNoOutput(t *testing.T) {
	got, _, err := settings().File("app.yaml", []byte(`apiVersion: v1
kind: Pod
spec: {containers: [{name: app}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
`))
	if want := "app.yaml:5: Deployment web: it has no spec.template"; got != nil || err == nil || err.Error() != want {
		t.Errorf("got %q, %v; want only the error %q", got, err, want)
	}
}

func FuzzInjectingTwiceChangesNothing(f *testing.F) {
	for _, name := range []string{"deployment", "proxyless"} {
		input, err := os.ReadFile("testdata/" + name + ".yaml")
		must(f, err)
		f.Add(input)
	}
	f.Add([]byte(`{apiVersion: v1, kind: Pod, metadata: {annotations: {proxy.istio.io/config: "concurrency: 1",
  sidecar.istio.io/userVolume: '{"a":{"emptyDir":{}}}'}}, spec: {containers: [{name: app}, {name: istio-proxy, image: auto}]}}`))
	f.Fuzz(func(t *testing.T, input []byte) {
		once, _, err := settings().File("in", input)
		if err != nil || !strings.Contains(string(once), "sidecar.istio.io/status") {
			return
		}
		twice, _, err := settings().File("in", once)
		if diff := cmp.Diff(string(once), string(twice)); err != nil || diff != "" {
			t.Errorf("%v; -once +twice:\n%s", err, diff)
		}
	})
}
