package agent

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/registry"
)

func TestReadLabels(t *testing.T) {
	path := filepath.Join(t.TempDir(), "labels")
	harness.Must(t, os.WriteFile(path, []byte("app=\"web\"\r\nempty=\"\"\nexample.com/tier=\"a\"\n"), 0o600))
	got, err := ReadLabels(path, registry.Labels{"app": "db"})
	if want := (registry.Labels{"app": "db", "empty": "", "example.com/tier": "a"}); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	harness.Must(t, os.WriteFile(path, []byte("app=\"web\"\ntier: a\n"), 0o600))
	if _, err := ReadLabels(path, nil); err == nil || !strings.Contains(err.Error(), "labels:2") {
		t.Errorf("got %v", err)
	}
}
