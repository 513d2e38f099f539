package kubeclient

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeKubeconfig(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	const text = `{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: "https://a.test"}}]}`
	if err := os.WriteFile(path, []byte("---\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestANamedKubeconfigHasNoClientSideRateLimit(t *testing.T) {
	config, err := Config(writeKubeconfig(t))
	if err != nil || config.Host != "https://a.test" || config.QPS >= 0 {
		t.Errorf("got %v, %v", config, err)
	}
}

func TestTheUsersOwnClusterIsNeverAssumed(t *testing.T) {
	t.Setenv("KUBECONFIG", writeKubeconfig(t))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if _, err := Config(""); !errors.Is(err, ErrNoCluster) {
		t.Errorf("got %v", err)
	}
	missing := filepath.Join(t.TempDir(), "missing")
	if _, err := Config(missing); err == nil || !strings.Contains(err.Error(), missing) {
		t.Errorf("got %v", err)
	}
}
