package difference_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/golden"
	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/registry"
)

func TestTheDocsHaveTheTable(t *testing.T) {
	const path = "../../../docs/istiod.md"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var table strings.Builder
	table.WriteString("| ID | Case | istiod | Fairway |\n|---|---|---|---|\n")
	for _, row := range difference.Table {
		fmt.Fprintf(&table, "| `%s` | %s | %s | %s |\n", row.ID, row.Case, capitalized(row.Istiod), capitalized(row.Fairway))
	}
	written := regexp.MustCompile(`(?m)^\| ID \|.*\n(\|.*\n)*`)
	if !written.Match(page) {
		t.Fatal("the page has no table of IDs")
	}
	golden.Compare(t, path, written.ReplaceAllLiteralString(string(page), table.String()))
}

func capitalized(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// check returns what `fairway check` finds in the plain mesh together with some more objects.
func check(t *testing.T, more string) []difference.Difference {
	t.Helper()
	var records []registry.Record
	for cluster, objects := range map[string]string{meshtest.Cluster: plain, "remote": more} {
		for _, record := range meshtest.Records(t, objects) {
			if service, ok := record.Value.(*registry.Service); ok && service.Class == registry.ClassFile {
				service.Class, record.Ref.Source = registry.ClassKubernetes, cluster
			}
			records = append(records, record)
		}
	}
	findings, err := inspect.Local{Mesh: meshtest.New(meshtest.Config(t, ""), records...)}.Check(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return findings.Differences
}

func TestAPlainMeshHasOnlyTheDifferencesOfEveryMesh(t *testing.T) {
	found := check(t, "")
	if len(found) == 0 {
		t.Error("found none")
	}
	for _, d := range found {
		if d.Place != (difference.Place{}) {
			t.Errorf("%s touches %v", d.ID, d.Place)
		}
	}
}

func TestEachRowIsFoundInItsExample(t *testing.T) {
	for _, row := range difference.Table {
		t.Run(row.ID, func(t *testing.T) {
			want := "" // a row without an example must touch the whole mesh
			if examples[row.ID] != "" {
				want = regexp.MustCompile(`metadata: \{name: (\w+)`).FindStringSubmatch(examples[row.ID])[1]
			}
			found := check(t, examples[row.ID])
			if !slices.ContainsFunc(found, func(d difference.Difference) bool { return d.ID == row.ID && d.Object.Name == want }) {
				t.Errorf("it is not found in %q: %+v", want, found)
			}
		})
	}
}
