package harness

import (
	"os"
	"path/filepath"
	"testing"
)

// StoredPath returns the path of a fixture of what release 0.1.0 left in a cluster or on a node.
// The upgrade test of test/e2e/revisions writes them from a running installation of that release.
func StoredPath(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(Root(t), "test", "testdata", "0.1.0", name)
}

// Stored returns the content of such a fixture.
func Stored(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(StoredPath(t, name))
	Must(t, err)
	return content
}
