package pemfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

func TestReadRefusesWhatCannotBeCertificates(t *testing.T) {
	dir := t.TempDir()
	large := filepath.Join(dir, "large")
	if err := os.WriteFile(large, make([]byte, maxSize+1), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{large: "limit of 4 MiB", dir: "not a regular file"} {
		if _, err := Read(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", path, want, err)
		}
	}
}

func TestRootsAreASet(t *testing.T) {
	a, b := testpki.NewAuthority(t).Cert, testpki.NewAuthority(t).Cert
	one, _ := ParseRoots([]byte(a + b))
	other, err := ParseRoots([]byte("# comment\n" + b + a + b))
	if err != nil || !one.Equal(other) || len(other.PEM()) != len(a+b) {
		t.Errorf("%v:\n%s\n%s", err, one.PEM(), other.PEM())
	}
	if _, err := ParseRoots([]byte(a + b[:200])); err == nil {
		t.Error("a bundle that was cut short passed")
	}
}
