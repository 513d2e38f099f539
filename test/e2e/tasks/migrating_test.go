package tasks_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// With no node there is no pod to wait for, and none to answer Fairway's webhook.
const insteadOfWaiting = " && kubectl delete validatingwebhookconfiguration -l app.kubernetes.io/part-of=fairway"

// kubectl refuses a second restart within a second, which only a test is quick enough for.
const (
	restart       = "kubectl rollout restart -n shop deployment"
	forgetRestart = ` && kubectl patch -n shop deployment/cart -p '{"spec": {"template": {"metadata": {"annotations": null}}}}'`
)

// The page runs against an API server that holds the objects of an Istio installation, of which nothing runs.
func TestMigrating(t *testing.T) {
	t.Parallel()
	server := harness.StartAPIServer(t, harness.APIServerOptions{})
	server.InstallGatewayCRDs(t, "standard")
	server.Apply(t, "", read(t, "test/e2e/tasks/testdata/before-the-move.yaml"))
	r := newReader(t, server.Kubeconfig, " --wait", insteadOfWaiting, restart, restart+forgetRestart)
	for name, objects := range map[string]string{"istiod": read(t, "test/e2e/migrate/testdata/istio.yaml"), "istio-cni": "", "ztunnel": ""} {
		chart := t.TempDir()
		harness.Must(t, os.CopyFS(chart, fstest.MapFS{
			"Chart.yaml":             {Data: []byte("{apiVersion: v2, name: " + name + ", version: 1.0.0}")},
			"templates/objects.yaml": {Data: []byte(objects)},
		}))
		if output, code := r.run(t, "helm install -n istio-system "+name+" "+chart); code != 0 {
			t.Fatal(output)
		}
	}
	r.follow(t, filepath.Join(harness.Root(t), "docs/migrating.md"))
}
