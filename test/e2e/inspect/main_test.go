// Package inspect_test runs explain, check, status, config and the dashboard as a user would.
package inspect_test

import (
	"errors"
	"os/exec"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

const meshDir = "testdata/mesh"

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

// fairway runs a command with no kubeconfig at hand, and returns its output, its exit code and its error.
func fairway(t *testing.T, args ...string) (out string, code int, err error) {
	t.Helper()
	env := []string{"KUBECONFIG=", "KUBERNETES_SERVICE_HOST=", "HOME=" + t.TempDir()}
	out, err = harness.Command{Path: harness.Binary(t, "fairway"), Args: args, Env: env}.Output(t.Context())
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return out, exit.ExitCode(), err
	}
	harness.Must(t, err)
	return out, 0, nil
}
