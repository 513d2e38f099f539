package status_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/testing/golden"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/status"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/registry"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func inCluster(t *testing.T, yaml string) []registry.Record {
	t.Helper()
	records := meshtest.Records(t, yaml)
	for i := range records {
		records[i].Ref.Source = meshtest.Cluster
	}
	return records
}

func held(kind, namespace, name string, value *credential.Value) registry.Record {
	return registry.Record{Ref: registry.Ref{Source: gatewaystate.CredentialSource, Kind: kind, Namespace: namespace, Name: name}, Value: value}
}

// credentials are the same in each namespace. Any other name is still being fetched.
func credentials() (records []registry.Record) {
	for _, namespace := range []string{"edge", "shop", "vault"} {
		records = append(records,
			held(credential.KindSecret, namespace, "cert", &credential.Value{Chain: "chain", RootsFault: "it has no ca.crt"}),
			held(credential.KindSecret, namespace, "garbled", &credential.Value{PairFault: "tls.crt does not hold valid certificates in PEM"}),
			held(credential.KindSecret, namespace, "absent", credential.Absent("it does not exist")),
			held(credential.KindConfigMap, namespace, "ca", &credential.Value{Roots: "roots of " + namespace}),
			held(credential.KindConfigMap, namespace, "absent", credential.Absent("it does not exist")))
	}
	return records
}

// newMesh holds the records beside the common objects and credentials of a cluster.
func newMesh(t *testing.T, records ...registry.Record) *mesh.Mesh {
	t.Helper()
	options := meshtest.Options()
	options.FetchesCredentials = true
	m := mesh.New(meshtest.Config(t, ""), options)
	m.Apply(feed.Batch{Records: slices.Concat(inCluster(t, read(t, "testdata/common.yaml")), credentials(), records), Ready: true})
	return m
}

func TestStatusAndProblems(t *testing.T) {
	paths, err := filepath.Glob("testdata/cases/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			m := newMesh(t, inCluster(t, read(t, path))...)
			golden.Compare(t, strings.TrimSuffix(path, ".yaml")+".golden", statusOf(m)+"\n"+problemsOf(m))
		})
	}
}

// Files have neither a class nor a status, and nothing else would report what is wrong with them.
func TestProblemsOfFiles(t *testing.T) {
	m := meshtest.New(meshtest.Config(t, ""), meshtest.Records(t, read(t, "testdata/files.yaml"))...)
	golden.Compare(t, "testdata/files.golden", statusOf(m)+problemsOf(m))
}

func statusOf(m *mesh.Mesh) string {
	var desired map[string]*gatewaystate.Desired
	m.Read(func(c *incr.Ctx, s *mesh.State) { desired = maps.Collect(status.Desired(c, s.Store).All()) })
	var lines []string
	add := func(indent, heading string, conditions []metav1.Condition) {
		var faults []string
		for _, c := range conditions {
			if c.Message == "" && c.Status == metav1.ConditionTrue && c.Reason == c.Type {
				heading += " " + c.Type
			} else if c.Reason != "NoConflicts" {
				faults = append(faults, fmt.Sprintf("%s    %s=%s %s: %s", indent, c.Type, c.Status, c.Reason, c.Message))
			}
		}
		lines = append(append(lines, indent+heading), faults...)
	}
	for _, name := range slices.Sorted(maps.Keys(desired)) {
		d := desired[name]
		if d.Deployment != nil {
			name += fmt.Sprintf(", ports %v, %d sets", d.Deployment.Ports, d.ListenerSets)
		}
		add("", name+":", d.Conditions)
		for _, l := range d.Listeners {
			var kinds []string
			for _, kind := range l.SupportedKinds {
				kinds = append(kinds, string(kind.Kind))
			}
			add("  ", fmt.Sprintf("listener %s %v, %d routes:", l.Name, kinds, l.AttachedRoutes), l.Conditions)
		}
		for _, p := range d.Parents {
			add("  ", fmt.Sprintf("on %s %s, by %s:", ptr.Deref(p.ParentRef.Kind, "Gateway"), p.ParentRef.Name, p.ControllerName), p.Conditions)
		}
	}
	return strings.Join(append(lines, ""), "\n")
}

func problemsOf(m *mesh.Mesh) (text string) {
	problems := m.Problems()
	for _, ref := range slices.SortedFunc(maps.Keys(problems), registry.Ref.Compare) {
		for _, p := range problems[ref] {
			p.Position = ""
			text += fmt.Sprintf("%s %s/%s: %s\n", p.Severity, ref.Namespace, ref.Name, p)
		}
	}
	return text
}
