package files_test

import (
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/fairway-mesh/fairway/registry/files"
	"github.com/fairway-mesh/fairway/registry/serviceentry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func options(path string) files.Options {
	return files.Options{Path: path, Kinds: serviceentry.Kinds()}
}

// save replaces a file in one step.
func save(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	scratch := filepath.Join(filepath.Dir(path), ".scratch")
	must(t, os.WriteFile(scratch, []byte(text), 0o600))
	must(t, os.Rename(scratch, path))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
