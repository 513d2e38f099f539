package mesh_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
)

func TestEveryKindHasValidExamplesToMutate(t *testing.T) {
	m := newMutator(t, nil)
	for _, kind := range mesh.Kinds(meshtest.Domain) {
		if !kind.Unimplemented && !slices.Contains(m.kinds, kind.RefKind()) {
			t.Errorf("add testdata/awkward/%s.yaml, with valid objects that use every field", kind.RefKind())
		}
	}
	for _, object := range m.examples {
		for _, record := range meshtest.Records(t, string(object)) {
			if record.Value == nil || slices.ContainsFunc(record.Problems, func(p registry.Problem) bool { return p.Severity == registry.Invalid }) {
				t.Errorf("%s: %v", record.Ref, record.Problems)
			}
		}
	}
}

// Each step gives Envoy the examples with a few awkward values in them, of those that Fairway accepts.
func TestEnvoyAcceptsWhateverFairwayDoes(t *testing.T) {
	const steps, mutationsPerStep = 60, 12
	seeds(t, 2, func(t *testing.T, w *world) {
		m, live := newMutator(t, w.random), newLiveMesh(t, meshtest.Config(t, "accessLogFile: /dev/null"))
		path := filepath.Join(t.TempDir(), "object.json")
		var examples []registry.Record
		for _, object := range m.examples {
			examples = append(examples, accepted(t, path, object)...)
		}
		if len(examples) != len(m.examples) {
			t.Fatal("an example is not valid")
		}
		live.replace(examples)
		envoy := live.startEnvoy(t, podNode("a", "pod-1", func(n *proxy.Node) { n.IPs, n.DNSCapture = dualStack, true }))
		first := live.settled(t, envoy)[0]
		dump := envoy.ConfigDump(t)
		for _, feature := range []string{"RING_HASH", "MAGLEV", "file-cert:", "/teapot", "envoy.filters.http.rbac", "/nonexistent/a.sock", "127.0.0.9"} {
			if !strings.Contains(dump, feature) {
				t.Fatalf("the examples do not give Envoy %s: %+v", feature, first)
			}
		}

		for range steps {
			objects, records := map[int]example{}, slices.Clone(examples)
			var mutations []string
			for len(mutations) < mutationsPerStep {
				at := pick(w.random, m.sites)
				if objects[at.example] == nil {
					objects[at.example] = m.examples[at.example]
				}
				object, how := m.mutate(t, []byte(objects[at.example]), at.path)
				if valid := accepted(t, path, example(object)); len(valid) == 1 {
					objects[at.example], records[at.example] = example(object), valid[0]
					mutations = append(mutations, fmt.Sprintf("%s: %s %s", examples[at.example].Ref, strings.Join(at.path, "."), how))
				}
			}
			live.replace(records)
			var rejections []inspect.Rejection
			for _, p := range live.settled(t, envoy) {
				rejections = append(rejections, p.Rejections...)
			}
			for _, rejection := range rejections {
				// Only the proxy knows which addresses it has.
				if !strings.Contains(rejection.Message, "cannot bind") {
					t.Errorf("%s: %.600s\nafter:\n%s", rejection.Type, rejection.Message, strings.Join(mutations, "\n"))
				}
			}
		}
	})
}

// accepted returns the record of an object, unless Fairway leaves it out or cannot read all of it.
func accepted(t *testing.T, path string, object example) []registry.Record {
	t.Helper()
	harness.Must(t, os.WriteFile(path, object, 0o600))
	records, err := files.Load(files.Options{Path: path, Domain: meshtest.Domain, Kinds: mesh.Kinds(meshtest.Domain)})
	if err != nil || len(records) != 1 || records[0].Value == nil ||
		slices.ContainsFunc(records[0].Problems, func(p registry.Problem) bool { return strings.Contains(p.Reason, "unknown field") }) {
		return nil
	}
	return []registry.Record{inSource(records[0], meshtest.Cluster)}
}

// replace makes some records all that the mesh has.
func (l *liveMesh) replace(records []registry.Record) {
	batch := map[registry.Ref]registry.Record{}
	for _, ref := range l.refs {
		batch[ref] = registry.Record{Ref: ref}
	}
	l.refs = nil
	for _, record := range records {
		batch[record.Ref], l.refs = record, append(l.refs, record.Ref)
	}
	l.put(slices.Collect(maps.Values(batch))...)
}
