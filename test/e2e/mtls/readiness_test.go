package mtls

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

// Only the proxy can tell that it cannot open its access log, and it then rejects every listener.
func TestASidecarWithoutItsListenersIsNotReady(t *testing.T) {
	meshConfig := filepath.Join(t.TempDir(), "mesh.yaml")
	harness.ReplaceFile(t, meshConfig, "accessLogFile: /no/such/folder/log")
	m := startMesh(t, cluster(t).Namespace(t), "--meshConfig="+meshConfig)
	w := m.newPod(t, m.Namespace(t), "web")
	w.register(t, "istio")
	sidecar.Redirect(t, w.pod)
	w.mayReject = true
	w.launchAgent(t, nil, sidecar.LazyFlag(t))

	w.agent.Await(t, "the agent to miss a listener", func() error {
		if err := w.ready(); err == nil || !strings.Contains(err.Error(), "lacks its listener virtualInbound") {
			return fmt.Errorf("its readiness is %v", err) //nolint:errorlint // It may be nil.
		}
		return nil
	})
	if state := w.admin(t, "/ready"); state != "LIVE\n" {
		t.Errorf("Envoy calls itself %q, so the agent's check was not needed", state)
	}

	harness.ReplaceFile(t, meshConfig, "accessLogFile: /dev/null")
	w.awaitReady(t)
}
