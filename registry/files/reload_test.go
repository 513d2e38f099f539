package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
	"github.com/fairway-mesh/fairway/registry/sourcetest"
)

// follow runs the source on a new folder, and returns a function that gives paths within it.
func follow(t *testing.T, content folder) (*sourcetest.Recorder, func(string) string) {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	for name, text := range content {
		save(t, at(name), text)
	}
	return start(t, dir), at
}

func start(t *testing.T, path string) *sourcetest.Recorder {
	t.Helper()
	r := sourcetest.Start(t, files.New(options(path)))
	r.AwaitSynced(t)
	return r
}

func TestAFileThatDoesNotParseStopsTheStart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.yaml")
	save(t, path, entry("a", 80)+strings.Replace(entry("b", 80), "hosts", "host", 1))
	err := files.New(options(filepath.Dir(path))).Run(t.Context(), nil)
	if want := path + `:12: spec.host: unknown field; did you mean "hosts"?`; err == nil || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestLastGoodContentStays(t *testing.T) {
	r, at := follow(t, folder{"a.yaml": entry("a", 80) + entry("b", 80), "c.yaml": entry("c", 80)})
	r.Always(serves("a:80 b:80 c:80", "a:80 b:80 c:81", "a:82 c:81"))
	for text, problem := range map[string]string{
		strings.Replace(entry("a", 81), "ServiceEntry", "ServiceEntyr", 1): "a.yaml:2: kind",
		entry("a", 81) + "\tb: 1": "a.yaml:8: not valid YAML",
		entry("a", 81) + strings.Replace(entry("b", 81), "81", "http", 1): "a.yaml:13: spec.ports[0].number",
		entry("a", 81) + strings.Repeat(" ", manifest.MaxSize):            "larger than the limit of 16 MiB",
	} {
		save(t, at("a.yaml"), text)
		r.Await(t, "the report", reports(problem))
	}
	save(t, at("c.yaml"), entry("c", 81))
	r.Await(t, "another file's change", serves("a:80 b:80 c:81"))
	save(t, at("a.yaml"), entry("a", 82))
	r.Await(t, "the mended file", serves("a:82 c:81"))
	r.Await(t, "the report to go", reports(""))
}

func TestANewPolicyInABrokenFileFailsClosed(t *testing.T) {
	r, at := follow(t, folder{"a.yaml": entry("a", 80)})
	is := func(want policy) func(sourcetest.State) error {
		return func(s sourcetest.State) error {
			if got := s.Records[registry.Ref{Source: files.Name, Kind: policyKind.Name, Namespace: "default", Name: "p"}].Value; got != want {
				return fmt.Errorf("the policy is %+v", got)
			}
			return nil
		}
	}
	save(t, at("p.yaml"), misspeltPolicy)
	r.Await(t, "the policy to be closed", is(policy{closed: true}))
	save(t, at("p.yaml"), strings.Replace(misspeltPolicy, "mdoe", "mode", 1))
	r.Await(t, "the policy to be in force", is(policy{}))
}

func TestFoldersComeAndGo(t *testing.T) {
	r, at := follow(t, nil)
	save(t, at("x/y/a.yaml"), entry("a", 80))
	r.Await(t, "a file in a new folder", serves("a:80"))
	save(t, at("x/y/a.yaml"), entry("a", 81))
	r.Await(t, "its change", serves("a:81"))
	must(t, os.RemoveAll(at("x")))
	r.Await(t, "the folder's removal", serves(""))
}

func TestRenamingAFileDropsNothing(t *testing.T) {
	r, at := follow(t, folder{"a.yaml": entry("a", 80)})
	r.Always(serves("a:80", "a:80 b:80"))
	must(t, os.Rename(at("a.yaml"), at("z.yaml")))
	save(t, at("b.yaml"), entry("b", 80))
	r.Await(t, "a later change", serves("a:80 b:80"))
	r.Await(t, "no duplicate", reports(""))
}

func TestOneFileIsFollowed(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "mesh.txt")
	save(t, path, entry("a", 80))
	r := start(t, path)
	save(t, path, entry("a", 81))
	r.Await(t, "the change", serves("a:81"))
}

// The steps are the kubelet's: a new folder, one link swapped, then the links of keys that came or went.
func TestAConfigMapSwapsAllAtOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	publish := func(generation int, names ...string) {
		data := fmt.Sprintf("..2026_%d", generation)
		for _, name := range names {
			save(t, at(data+"/"+name+".yaml"), entry(name, generation))
		}
		must(t, os.Symlink(data, at("..data_tmp")))
		must(t, os.Rename(at("..data_tmp"), at("..data")))
		must(t, os.RemoveAll(at(fmt.Sprintf("..2026_%d", generation-1))))
	}
	publish(1, "a", "b")
	for _, name := range []string{"a.yaml", "b.yaml"} {
		must(t, os.Symlink("..data/"+name, at(name)))
	}
	r := start(t, dir)
	const last = 20
	whole := []string{"a:21", "a:21 b:20"} // the latter while the link of a removed key dangles
	for generation := 1; generation <= last; generation++ {
		whole = append(whole, fmt.Sprintf("a:%d b:%[1]d", generation))
	}
	r.Always(serves(whole...))
	for generation := 2; generation <= last; generation++ {
		if publish(generation, "a", "b"); generation%5 == 0 {
			r.Await(t, "the generation", serves(fmt.Sprintf("a:%d b:%[1]d", generation)))
		}
	}
	publish(last+1, "a")
	must(t, os.Remove(at("b.yaml")))
	r.Await(t, "a key's removal", serves("a:21"))
	r.Await(t, "no report", reports(""))
}
