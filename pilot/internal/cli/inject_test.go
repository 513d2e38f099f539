package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInjectCommand(t *testing.T) {
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: web, annotations: {sidecar.istio.io/later: x}}, spec: {containers: [{name: app}]}}"
	other := filepath.Join(t.TempDir(), "other.yaml")
	if err := os.WriteFile(other, []byte("{apiVersion: v1, kind: Namespace, metadata: {name: other}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args           string
		code           int
		stdout, stderr string
	}{
		{"-f - --fairwayNamespace=mesh", 0, "--discoveryAddr=fairway.mesh.svc:15012", "warning: stdin:1: Pod web: annotation sidecar.istio.io/later"},
		{"-f - --sidecarLimits=cpu=2", 0, `cpu: "2"`, ""},
		{"-f " + other + " -f -", 0, "name: other\n---\napiVersion: v1\nkind: Pod", ""},
		{"", exitUsage, "", "name a manifest with -f"},
		{"-f - --sidecarLimits=cpu", exitUsage, "", `--sidecarLimits "cpu"`},
		{"-f - --imagePullPolicy=sometimes", exitUsage, "", "Always, IfNotPresent or Never"},
		{"-f missing.yaml", exitFailure, "", "missing.yaml"},
	} {
		var stdout, stderr strings.Builder
		code := Run(t.Context(), strings.Fields("inject "+c.args), Streams{strings.NewReader(pod), &stdout, &stderr})
		if code != c.code || !strings.Contains(stdout.String(), c.stdout) || !strings.Contains(stderr.String(), c.stderr) || code != 0 && stdout.Len() > 0 {
			t.Errorf("%q: code %d\n%s%s", c.args, code, &stdout, &stderr)
		}
	}
}
