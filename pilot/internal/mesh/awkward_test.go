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
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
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

// triedConfig has the providers that the examples name.
const triedConfig = `
accessLogFile: /dev/null
extensionProviders:
- {name: file, envoyFileAccessLog: {path: /dev/null, logFormat: {labels: {code: "%RESPONSE_CODE%"}}}}
- {name: otel-logs, envoyOtelAls: {service: web.a.svc.cluster.local, port: 80}}
- {name: otel, opentelemetry: {service: web.a.svc.cluster.local, port: 80}}
- {name: zipkin, zipkin: {service: web.a.svc.cluster.local, port: 80}}`

// triedProxies get the mutated objects. Their features show that the examples reach them.
var triedProxies = []struct {
	node     proxy.Node
	features []string
}{
	{
		podNode("a", "pod-1", func(n *proxy.Node) { n.IPs, n.DNSCapture = dualStack, true }),
		[]string{"RING_HASH", "MAGLEV", "file-cert:", "/teapot", "envoy.filters.http.rbac", "x-payload", "/nonexistent/a.sock", "127.0.0.9", "envoy.tracers.zipkin"},
	},
	{
		podNode("a", "istio-gateway", asGateway("app", "web")),
		[]string{"kubernetes://ec", "file-cert:", "/teapot", "envoy.filters.http.rbac", "127.0.0.8", "through.example.org", "RING_HASH"},
	},
	{
		podNode("a", "front", func(n *proxy.Node) {
			asGateway(gatewaystate.NameLabel, "front")(n)
			n.IPs, n.ServiceAccount = dualStack, "front-fairway"
		}),
		[]string{"kubernetes-gateway://a/ec", "near.example.org", "near.example.com", "/shop.Cart/Add", "tls.example.com", "outbound|5432||queue"},
	},
}

// gatewaySecrets are those that the examples name.
func gatewaySecrets(t *testing.T) (records []registry.Record) {
	t.Helper()
	ca := testpki.NewAuthority(t)
	for _, name := range []string{"ec", "other", "ca"} {
		pair := ca.Issue("b.example.com")
		records = append(records, meshtest.Records(t, fmt.Sprintf(
			"kind: Secret\napiVersion: v1\nmetadata: {name: %s, namespace: a}\nstringData: {ca.crt: %q, tls.crt: %q, tls.key: %q}", name, ca.Cert, pair.Cert, pair.Key))...)
	}
	return records
}

// Each step gives each Envoy the examples with a few awkward values in them, of those that Fairway accepts.
func TestEnvoyAcceptsWhateverFairwayDoes(t *testing.T) {
	const steps, mutationsPerStep = 60, 12
	seeds(t, 2, func(t *testing.T, w *world) {
		t.Parallel()
		m, live := newMutator(t, w.random), newLiveMesh(t, meshtest.Config(t, triedConfig))
		path := filepath.Join(t.TempDir(), "object.json")
		var examples []registry.Record
		for _, object := range m.examples {
			examples = append(examples, accepted(t, path, object)...)
		}
		if len(examples) != len(m.examples) {
			t.Fatal("an example is not valid")
		}
		live.put(gatewaySecrets(t)...)
		live.replace(examples)
		var envoy *harness.Envoy
		for _, tried := range triedProxies {
			envoy = live.startEnvoy(t, tried.node)
			status, dump := live.settled(t, envoy), envoy.ConfigDump(t)
			for _, feature := range tried.features {
				if !strings.Contains(dump, feature) {
					t.Fatalf("the examples do not give %s %s: %+v", tried.node.Name, feature, status)
				}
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
			for _, p := range live.settled(t, envoy) {
				for _, rejection := range p.Rejections {
					// Only the proxy knows which addresses it has.
					if !strings.Contains(rejection.Message, "cannot bind") {
						t.Errorf("%s, %s: %.600s\nafter:\n%s", p.Name, rejection.Type, rejection.Message, strings.Join(mutations, "\n"))
					}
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
