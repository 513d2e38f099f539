package main

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

// module writes a module from the declarations of each package.
func module(t *testing.T, declarations map[string]string) string {
	t.Helper()
	files := fstest.MapFS{"go.mod": {Data: []byte("module example.com/m\n\ngo 1.26\n")}}
	for path, text := range declarations {
		files[path+"/p.go"] = &fstest.MapFile{Data: []byte("package p\n" + text)}
	}
	folder := t.TempDir()
	if err := os.CopyFS(folder, files); err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestOnlyWhatBreaksAnotherModuleCounts(t *testing.T) {
	old := module(t, map[string]string{
		"a": "func Kept() {}; func Removed() {}", "gone": "const C = 1", "empty": "",
		"internal/x": "const C = 1", "internal/kinds": "type Kind struct{ Name, Group string }; func Helper() {}",
	})
	current := module(t, map[string]string{"a": "func Kept() {}; func Added() {}", "internal/kinds": "type Kind struct{ Name string }"})
	got, err := incompatible(old, current)
	want := []string{"a: Removed: removed", "gone: package removed", "internal/kinds: Kind.Group: removed"}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}
