// Package layout holds the repository to the layout that docs/architecture.md describes.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	root   = "../.."
	module = "github.com/fairway-mesh/fairway/"
)

// mayImport lists the other top-level folders that each folder's product code may import.
var mayImport = map[string][]string{
	"examples": {"pilot", "registry", "xds"},
	"pilot":    {"internal", "registry", "xds"},
	"cni":      {"internal"},
	"registry": {"internal"},
	"xds":      {"internal"},
}

func topFolder(pkg string) string {
	top, _, _ := strings.Cut(pkg, "/")
	return top
}

// isProduct leaves out tests, tools, and the packages that serve tests, such as sourcetest.
func isProduct(pkg string) bool {
	top := topFolder(pkg)
	return top != "test" && top != "hack" && !strings.HasPrefix(pkg+"/", "internal/testing/") && !strings.HasSuffix(pkg, "test")
}

func allowed(from, to string) bool {
	switch {
	case !isProduct(from):
		return true
	case !isProduct(to), from == "registry":
		return false
	}
	// The root package registry is only the values, and imports nothing of ours, so internal/ may use it.
	return topFolder(from) == topFolder(to) || slices.Contains(mayImport[topFolder(from)], topFolder(to)) ||
		topFolder(from) == "internal" && to == "registry"
}

func TestTheRuleRefusesEachWrongDirection(t *testing.T) {
	for _, edge := range [][2]string{
		{"cni/internal/node", "pilot"}, {"cni/internal/node", "xds"}, {"registry/kube", "xds"}, {"xds", "registry"},
		{"registry/kube", "pilot"}, {"internal/feed", "registry/files"}, {"internal/feed", "xds"}, {"registry", "internal/pmap"},
		{"pilot", "internal/testing/harness"}, {"internal/feed", "internal/testing/golden"}, {"pilot", "registry/sourcetest"}, {"pilot", "cni/cmd"},
	} {
		if allowed(edge[0], edge[1]) {
			t.Errorf("%s may import %s", edge[0], edge[1])
		}
	}
}

func TestTheDocNamesEveryInternalPackage(t *testing.T) {
	doc, err := os.ReadFile(filepath.Join(root, "docs/architecture.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, parent := range []string{"internal", "pilot/internal", "cni/internal"} {
		entries, err := os.ReadDir(filepath.Join(root, parent))
		if err != nil {
			t.Fatal(err)
		}
		for _, entry := range entries {
			if named := regexp.MustCompile("`(" + parent + "/)?" + entry.Name() + "[`/]"); !named.Match(doc) {
				t.Errorf("docs/architecture.md does not say what %s/%s is for", parent, entry.Name())
			}
		}
	}
}

// The source is read instead of built, so that the files of every platform count.
func TestImportsRunOneWay(t *testing.T) {
	checked := 0
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata"):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			if to, ours := strings.CutPrefix(imported, module); ours {
				checked++
				if !allowed(path.Dir(name), to) {
					t.Errorf("%s must not import %s", name, to)
				}
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}
