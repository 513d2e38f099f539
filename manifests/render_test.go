package manifests

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/fairway-mesh/fairway/internal/testing/golden"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

const crdsHeader = "# Copied from the module istio.io/api by `make manifests`. Copyright Istio Authors, under the Apache License 2.0 in istio-crds.LICENSE.\n"

const licencePath = "fairway/files/istio-crds.LICENSE"

const installHeader = "# Rendered from the chart by `make manifests`. Do not edit.\n" + `apiVersion: v1
kind: Namespace
metadata:
  name: istio-system
  labels:
    # The node agent needs the host's network and folders.
    pod-security.kubernetes.io/enforce: privileged
`

func TestCRDsAreInStepWithTheModule(t *testing.T) {
	module, err := harness.Command{Path: "go", Args: []string{"list", "-f", "{{.Module.Dir}}", "istio.io/api/label"}}.Output(t.Context())
	harness.Must(t, err)
	crds, err := os.ReadFile(filepath.Join(strings.TrimSpace(module), "kubernetes", "customresourcedefinitions.gen.yaml"))
	harness.Must(t, err)
	requireContent(t, "fairway/files/istio-crds.yaml", crdsHeader+string(crds))
	licence, err := os.ReadFile(filepath.Join(strings.TrimSpace(module), "LICENSE"))
	harness.Must(t, err)
	requireContent(t, licencePath, string(licence))
}

func TestInstallYAMLIsInStepWithTheChart(t *testing.T) {
	rendered, err := template(t)
	harness.Must(t, err)
	var tidy strings.Builder // versions of helm differ in the blank lines between documents
	for document := range strings.SplitSeq(strings.TrimPrefix(rendered, "---\n"), "\n---\n") {
		tidy.WriteString("---\n" + strings.TrimSpace(document) + "\n")
	}
	// The file travels alone, so it carries the licence itself.
	licence, err := os.ReadFile(licencePath)
	harness.Must(t, err)
	tidy.WriteString("# istio-crds.LICENSE, for the CustomResourceDefinitions above:\n")
	for line := range strings.Lines(string(licence)) {
		tidy.WriteString(strings.TrimSpace("# "+line) + "\n")
	}
	requireContent(t, "install.yaml", installHeader+tidy.String())
}

// requireContent prints no diff, since the files have 20,000 lines.
func requireContent(t *testing.T, path, want string) {
	t.Helper()
	if golden.Updating() {
		harness.Must(t, os.WriteFile(path, []byte(want), 0o644))
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("manifests/%s is out of date: run `make manifests`", path)
	}
}

func template(t *testing.T, args ...string) (string, error) {
	t.Helper()
	return harness.Command{
		Path: harness.Program(t, "helm"),
		Args: append([]string{"template", "fairway", "fairway", "--namespace=istio-system", "--kube-version=1.34.0"}, args...),
	}.Output(t.Context())
}

// render returns the chart's objects of one type, by name. A field that Kubernetes does not know is an error.
func render[T metav1.Object](t *testing.T, args ...string) map[string]T {
	t.Helper()
	rendered, err := template(t, append(args, "--set=crds.install=false")...)
	harness.Must(t, err)
	strict := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	objects := map[string]T{}
	for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(rendered)); ; {
		var document runtime.RawExtension
		if err = documents.Decode(&document); errors.Is(err, io.EOF) {
			break
		}
		harness.Must(t, err)
		object, _, err := strict.Decode(document.Raw, nil, nil)
		harness.Must(t, err)
		if typed, ok := object.(T); ok {
			objects[typed.GetName()] = typed
		}
	}
	if len(objects) == 0 {
		t.Fatalf("the chart has no %T", *new(T))
	}
	return objects
}
