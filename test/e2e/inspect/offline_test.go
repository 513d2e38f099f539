package inspect_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/golden"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestOutput(t *testing.T) {
	for name, c := range map[string]struct {
		command string
		code    int
	}{
		"explain-contested.txt":  {"explain cart.shop --from legacy", 0},
		"explain-contested.json": {"explain cart.shop --from legacy -o json", 0},
		"explain-own-entry.txt":  {"explain payments.example.com --from qa", 0},
		"explain-private.txt":    {"explain ledger.shop", 1},
		"explain-unknown.txt":    {"explain crat.shop", 1},
		"check.txt":              {"check", 1},
		"check.json":             {"check -o json", 1},
	} {
		t.Run(name, func(t *testing.T) {
			out, code, err := fairway(t, append(strings.Fields(c.command), "-f", meshDir)...)
			if code != c.code {
				t.Errorf("exit code %d, want %d: %v", code, c.code, err)
			}
			golden.Compare(t, filepath.Join("testdata", name), out)
		})
	}
}

func TestWarningsAloneDoNotFailTheCheck(t *testing.T) {
	if out, code, _ := fairway(t, "check", "-f", meshDir+"/shop.yaml"); code != 0 || !strings.Contains(out, "0 errors, 1 warning") {
		t.Errorf("exit code %d:\n%s", code, out)
	}
}

func TestWhatCannotBeAskedHasItsOwnExitCodeAndSaysWhy(t *testing.T) {
	nobody := harness.Loopback(harness.FreePort(t))
	for command, want := range map[string]string{
		"check":                            "2 -f",
		"explain":                          "2 HOST",
		"check -f testdata -o xml":         "2 text or json",
		"dashboard --address 0.0.0.0:0":    "2 loopback",
		"check -f testdata/absent":         "3 testdata/absent",
		"status --server " + nobody:        "3 refused",
		"status --kubeconfig testdata/nil": "3 kubeconfig",
	} {
		_, code, err := fairway(t, strings.Fields(command)...)
		wantCode, text, _ := strings.Cut(want, " ")
		if _, message, _ := strings.Cut(fmt.Sprint(err), "\n"); fmt.Sprint(code) != wantCode || !strings.Contains(message, text) {
			t.Errorf("%s: exit code %d and %q, want %s", command, code, message, want)
		}
	}
}

func TestCheckReadsAClusterThatHasNoFairway(t *testing.T) {
	cluster := harness.StartAPIServer(t, harness.APIServerOptions{})
	namespace := cluster.Namespace(t)
	entry := func(host string) string {
		return "apiVersion: networking.istio.io/v1\nkind: ServiceEntry\nmetadata: {name: squat, namespace: " + namespace + "}\n" +
			"spec: {hosts: [" + host + "], ports: [{name: tls, number: 443, protocol: TLS}]}\n"
	}
	cluster.Apply(t, namespace, entry("kubernetes.default.svc.cluster.local"))
	out, code, err := fairway(t, "check", "--kubeconfig", cluster.Kubeconfig)
	if code != 1 || !strings.Contains(out, "loses to Service default/kubernetes") || !strings.Contains(out, "istiod gives it the hostname") {
		t.Errorf("exit code %d (%v):\n%s", code, err, out)
	}

	mended := filepath.Join(t.TempDir(), "entry.yaml")
	harness.Must(t, os.WriteFile(mended, []byte(entry("api.example.com")), 0o600))
	if out, code, _ := fairway(t, "check", "--kubeconfig", cluster.Kubeconfig, "-f", mended); code != 0 {
		t.Errorf("with the entry replaced by a file, exit code %d:\n%s", code, out)
	}

	cluster.Apply(t, namespace, "{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: all, labels: {istio.io/rev: canary}}, spec: {rules: [{}]}}")
	expect(t, "explain reviews:9080 -X PUT --from deploy/web --expect denied -f "+bookshop+" --kubeconfig "+cluster.Kubeconfig, 1, "it is for revision canary")

	expect(t, "config web -n "+namespace+" --kubeconfig "+cluster.Kubeconfig, 3, "write: fairway config web."+namespace)
	expect(t, "explain web -n "+namespace+" --kubeconfig "+cluster.Kubeconfig, 3, "write: fairway explain web --from "+namespace)
	expect(t, "config web --kubeconfig "+cluster.Kubeconfig, 3, "no control plane in namespace istio-system", "--server")

	powerless := cluster.WriteKubeconfig(t, cluster.Address, cluster.Token(t, namespace, "nobody"))
	if _, code, err := fairway(t, "check", "--kubeconfig", powerless); code != 3 || !strings.Contains(err.Error(), "forbidden") {
		t.Errorf("with no right to list, exit code %d: %v", code, err)
	}
}
