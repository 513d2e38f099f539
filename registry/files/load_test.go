package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
)

// load describes what the working directory holds: a line for each value and for each problem.
func load(t *testing.T) (lines []string) {
	t.Helper()
	records, err := files.Load(options("."))
	must(t, err)
	for _, record := range records {
		if record.Value != nil {
			lines = append(lines, strings.TrimSuffix(record.Ref.String(), " (files)"))
		}
		for _, problem := range record.Problems {
			lines = append(lines, fmt.Sprintf("%s %s", problem.Severity, problem))
		}
	}
	return lines
}

type folder map[string]string

const misspeltPolicy = "apiVersion: security.istio.io/v1\nkind: PeerAuthentication\nmetadata: {name: p}\nspec: {mtls: {mdoe: STRICT}}\n"

var folders = map[string]struct {
	files folder
	want  []string
}{
	"endings, subfolders and what editors leave": {
		folder{
			"a.yaml": entry("a", 80), "sub/deep/b.yml": entry("b", 80), "C.YAML": entry("c", 80), "empty.yaml": "",
			"d.json":    `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "d", "namespace": "shop"}, "spec": {"ports": [{"port": 80}]}}`,
			"README.md": "{", "a.yaml~": "{", ".a.yaml.swp": "{", "._a.yaml": "{", ".git/x.json": "{",
		},
		[]string{"ServiceEntry default/a", "ServiceEntry default/b", "ServiceEntry default/c", "Service shop/d"},
	},
	"every served version": {
		folder{"a.yaml": entry("a", 80) + strings.Replace(entry("b", 80), "/v1", "/v1beta1", 1) + strings.Replace(entry("c", 80), "/v1", "/v1alpha3", 1)},
		[]string{"ServiceEntry default/a", "ServiceEntry default/b", "ServiceEntry default/c"},
	},
	"kinds of one name in two groups": {
		folder{"a.yaml": entry("a", 80) + `{apiVersion: test.fairway.example/v1, kind: ServiceEntry, metadata: {name: a, namespace: ignored}, spec: {class: c}}
---
{apiVersion: test.fairway.example/v1, kind: ServiceEntry, metadata: {name: b}, spec: {klass: c}}
---
{apiVersion: test.fairway.example/v1, kind: UDPRoute, metadata: {name: c}}`},
		[]string{
			"ServiceEntry.test.fairway.example a",
			`invalid a.yaml:10: spec.klass: unknown field; did you mean "class"?`,
			"ServiceEntry default/a",
			`unsupported a.yaml:12: kind: "UDPRoute": Fairway does not implement this kind; it has no effect, so remove it`,
		},
	},
	"other kinds are skipped": {
		folder{"a.yaml": `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {anything: 1}}
---
{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: a}, spec: {template: {}}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: a}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}
---
{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, resources: [a.yaml]}`},
		nil,
	},
	"kinds that their author expects to work are reported": {
		folder{"a.yaml": `{apiVersion: networking.istio.io/v1, kind: ServiceEnrty, metadata: {name: a}}
---
{apiVersion: v1, kind: Endpoints, metadata: {name: b}}
---
{apiVersion: install.istio.io/v1alpha1, kind: IstioOperator, metadata: {name: c}}
---
replicas: 2
---
{apiVersion: v1, kind: Ｐｏｄ, metadata: {name: d}}`},
		[]string{
			`invalid a.yaml:1: kind: "ServiceEnrty": unknown kind; did you mean "ServiceEntry"?`,
			`invalid a.yaml:9: kind: "Ｐｏｄ": unknown kind; use one of Service, Pod, Namespace, Node, Secret, ConfigMap`,
			`warning a.yaml:7: skipped, as it is not a Kubernetes object; move it out of this folder`,
			`unsupported a.yaml:3: kind: "Endpoints": Fairway does not implement this kind; write an EndpointSlice instead`,
			`unsupported a.yaml:5: kind: "IstioOperator": Fairway does not implement this kind; it has no effect, so remove it`,
		},
	},
	"misspelt fields and wrong types": {
		folder{"a.yaml": entry("a", 80) + `apiVersion: networking.istio.io/v2
kind: ServiceEntry
metadata:
  namepsace: shop
spec:
  hosts: b.example.com
  ports:
  - {name: http, number: 80}
  - name: grpc
    numbr: 81
`},
		[]string{
			`invalid a.yaml:11: metadata.namepsace: unknown field; did you mean "namespace"?`,
			`invalid a.yaml:8: apiVersion: "networking.istio.io/v2": not a version of ServiceEntry; use networking.istio.io/v1`,
			`invalid a.yaml:10: metadata.name: the object has no name; give it one`,
			`invalid a.yaml:13: spec.hosts: "b.example.com": must be a list; start each item with "- ", or put the items in [ ]`,
			`invalid a.yaml:17: spec.ports[1].numbr: unknown field; did you mean "number"?`,
			"ServiceEntry default/a",
		},
	},
	"an invalid object harms no other": {
		folder{"a.yaml": entry("a", 80) + entry("b", 70000)},
		[]string{"ServiceEntry default/a", `invalid a.yaml:13: spec.ports[0].number: "70000": not a port number; use a number from 1 to 65535`},
	},
	"an object that is defined twice": {
		folder{"a.yaml": entry("a", 80), "b.yaml": entry("a", 81)},
		[]string{"ServiceEntry default/a", "warning a.yaml:1: this definition is ignored, as the object is defined again at b.yaml:1; remove or rename one of the two"},
	},
}

func TestLoad(t *testing.T) {
	for name, c := range folders {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			for path, text := range c.files {
				save(t, path, text)
			}
			if diff := cmp.Diff(c.want, load(t)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestLinksAreFollowedOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "sub/a.yaml", entry("a", 80))
	must(t, os.Symlink("..", "sub/up"))
	must(t, os.Symlink("sub", "twin"))
	must(t, os.Symlink("nowhere", "dangling.yaml"))
	want := []string{
		"invalid dangling.yaml: cannot be read: no such file or directory; check its permissions or, if it is a link, its target",
		"ServiceEntry default/a",
	}
	if diff := cmp.Diff(want, load(t)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestWhatKubectlPrintsIsRead(t *testing.T) {
	o := options(filepath.Join("testdata", "kubectl-get.yaml"))
	o.Domain = "mesh.test"
	records, err := files.Load(o)
	must(t, err)
	var got []string
	for _, record := range records {
		got = append(got, fmt.Sprint(record.Ref.Kind, record.Problems))
		if service, ok := record.Value.(*registry.Service); ok {
			got = append(got, fmt.Sprint(service.Hostnames, service.Ports[0].Protocol, service.Class == registry.ClassFile))
		}
	}
	want := []string{
		"Namespace[]", "Pod[]", "Service[]", "[cart.shop.svc.mesh.test]HTTPtrue", "EndpointSlice[]", "ServiceEntry[]", "[db.example.com]TCPfalse", "WorkloadEntry[]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func FuzzLoad(f *testing.F) {
	printed, err := os.ReadFile(filepath.Join("testdata", "kubectl-get.yaml"))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(printed))
	f.Add(misspeltPolicy)
	for _, c := range folders {
		f.Add(c.files["a.yaml"])
	}
	path := filepath.Join(f.TempDir(), "a.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		records, err := files.Load(options(path))
		must(t, err)
		again, err := files.Load(options(path))
		must(t, err)
		for i, record := range records {
			if !record.Equal(again[i]) {
				t.Errorf("%s differs between two readings", record.Ref)
			}
			for _, problem := range record.Problems {
				if !strings.HasPrefix(problem.Position, path+":") {
					t.Errorf("a problem without a line: %s", problem)
				}
			}
		}
	})
}
