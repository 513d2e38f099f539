// Package migrate_test runs check and migrate against a real API server that holds an istiod's objects.
package migrate_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

const system = "istio-system"

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

// A user runs commands against the cluster, from a folder that has the chart.
type user struct {
	*harness.APIServer
	kubeconfig, dir string
}

func startCluster(t *testing.T, options harness.APIServerOptions) user {
	u := user{APIServer: harness.StartAPIServer(t, options), dir: t.TempDir()}
	u.kubeconfig = u.Kubeconfig
	harness.Must(t, os.Symlink(filepath.Join(harness.Root(t), "manifests"), filepath.Join(u.dir, "manifests")))
	u.InstallGatewayCRDs(t, "standard")
	return u
}

func (u user) applyFile(t *testing.T, name string) {
	t.Helper()
	objects, err := os.ReadFile(filepath.Join("testdata", name))
	harness.Must(t, err)
	u.Apply(t, "", string(objects))
}

func (u user) applyWorkloads(t *testing.T) {
	u.applyFile(t, "workloads.yaml")
	harness.Eventually(t, "the new kind to be served", func() error {
		return u.TryApply(t.Context(), "shop", `{apiVersion: security.istio.io/v1alpha1, kind: Quarantine, metadata: {name: cart}}`)
	})
}

// with returns a user who has only some rules of a ClusterRole.
func (u user) with(t *testing.T, name, rules string) user {
	u.Apply(t, "default", fmt.Sprintf(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s}, rules: %[2]s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: ServiceAccount, namespace: default, name: %[1]s}]`, name, rules))
	u.kubeconfig = u.WriteKubeconfig(t, u.Address, u.Token(t, "default", name))
	harness.Eventually(t, "the role to take effect", func() error {
		_, _, err := u.shell(t, "kubectl get namespace default")
		return err
	})
	return u
}

// shell runs a command line, and returns its output, its exit code and its error.
func (u user) shell(t *testing.T, line string) (out string, code int, err error) {
	t.Helper()
	var path []string
	for _, program := range []string{harness.Binary(t, "fairway"), harness.Program(t, "kubectl"), harness.Program(t, "helm")} {
		path = append(path, filepath.Dir(program))
	}
	env := []string{"KUBECONFIG=" + u.kubeconfig, "HOME=" + u.dir, "PATH=" + strings.Join(path, ":")}
	out, err = harness.Command{Path: "/bin/sh", Args: []string{"-c", line}, Env: env, Dir: u.dir}.Output(t.Context())
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return out, exit.ExitCode(), err
	}
	harness.Must(t, err)
	return out, 0, nil
}

// expect wants an exit code, and some texts in the output or the error.
func (u user) expect(t *testing.T, line string, wantCode int, texts ...string) string {
	t.Helper()
	out, code, err := u.shell(t, line)
	_, message, _ := strings.Cut(fmt.Sprint(err), "\n")
	if code != wantCode || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(out+message, text) }) {
		t.Fatalf("%s: want exit code %d and %q, got %d, %v:\n%s", line, wantCode, texts, code, err, out)
	}
	return out
}

type findings struct {
	Errors      int
	Differences []struct {
		ID, Case string
		Security bool
		Object   struct{ Source, Kind, Namespace, Name string }
	}
	Survey struct {
		Istiods []struct{ Namespace, Revision string }
		Gaps    []struct{ What string }
	}
}

func (u user) check(t *testing.T, wantCode int, flags ...string) (f findings) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(u.expect(t, "fairway check -o json "+strings.Join(flags, " "), wantCode)), &f))
	return f
}

// setup returns the differences that do not come from the table of intended ones, as "ID[ `setting`] in NAME".
func (f findings) setup() (lines []string) {
	for _, d := range f.Differences {
		if d.Object.Source == "" && d.Object.Name != "" {
			line := d.ID
			if parts := strings.Split(d.Case, "`"); len(parts) > 1 {
				line += " `" + parts[1] + "`"
			}
			if d.Security {
				line = "security: " + line
			}
			lines = append(lines, line+" in "+d.Object.Name)
		}
	}
	return lines
}

func (f findings) wantSetup(t *testing.T, want []string) {
	t.Helper()
	if diff := cmp.Diff(want, f.setup()); diff != "" {
		t.Error(diff)
	}
}

type step struct {
	Title    string
	Commands []string
}

func (u user) steps(t *testing.T, flags ...string) []step {
	t.Helper()
	var plan struct{ Steps []step }
	harness.Must(t, json.Unmarshal([]byte(u.expect(t, "fairway migrate -o json "+strings.Join(flags, " "), 0)), &plan))
	return plan.Steps
}

// follow runs steps' commands as they are printed, but waits for no pod, since there is no node.
func (u user) follow(t *testing.T, steps ...step) {
	t.Helper()
	for _, s := range steps {
		for _, line := range s.Commands {
			if strings.HasPrefix(line, "kubectl rollout status") || strings.HasPrefix(line, "fairway check") {
				continue
			}
			u.expect(t, strings.Replace(line, " --wait", "", 1), 0)
			if strings.HasPrefix(line, "helm install") || strings.HasPrefix(line, "helm upgrade") { // nothing would answer it
				u.expect(t, "kubectl delete validatingwebhookconfiguration -l app.kubernetes.io/part-of=fairway", 0)
			}
		}
	}
}
