package harness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// InstallGatewayCRDs installs the Gateway API's CRDs of a channel, "standard" or "experimental",
// from its Go module, and waits until they are served.
func (s *APIServer) InstallGatewayCRDs(t testing.TB, channel string) {
	t.Helper()
	module, err := Command{Path: "go", Args: []string{"list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api"}, Dir: Root(t)}.Output(t.Context())
	Must(t, err)
	paths, err := filepath.Glob(filepath.Join(strings.TrimSpace(module), "config", "crd", channel, "gateway.networking.k8s.io_*"))
	Must(t, err)
	var crds []string
	for _, path := range paths {
		content, err := os.ReadFile(path)
		Must(t, err)
		if !strings.Contains(filepath.Base(path), "_vap_") { // an admission policy, against downgrades
			crds = append(crds, string(content))
		}
	}
	if len(crds) == 0 {
		t.Fatalf("the Gateway API has no channel %q", channel)
	}
	s.installCRDs(t, strings.Join(crds, "\n---\n"))
}
