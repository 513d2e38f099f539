package cli

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

func TestAgentRefusesBadSettingsAtOnce(t *testing.T) {
	empty, missing := harness.WriteFile(t, "empty", ""), filepath.Join(t.TempDir(), "missing")
	good := []string{
		"agent", "--namespace=shop", "--ip=127.0.0.1", "--statusAddr=127.0.0.1:0", "--discoveryAddr=" + harness.Loopback(harness.FreePort(t)),
		"--tokenFile=" + harness.WriteFile(t, "token", "token"), "--rootCert=" + harness.WriteFile(t, "roots", testpki.NewAuthority(t).Cert),
		"--envoy=" + missing,
	}
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{nil, exitFailure, "find Envoy (--envoy)"},
		{[]string{"sidecar"}, exitUsage, "go after --"},
		{[]string{"--namespace="}, exitUsage, "--namespace is required"},
		{[]string{"--ip=web"}, exitUsage, `--ip "web"`},
		{[]string{"--interception=TPROXY"}, exitUsage, "TPROXY"},
		{[]string{"--adminAddr="}, exitUsage, "--adminAddr needs a fixed port"},
		{[]string{"--maxDrain=-1s"}, exitUsage, "cannot be negative"},
		{[]string{"--proxyConfig=concurrency: -1"}, exitUsage, "--proxyConfig: concurrency"},
		{[]string{"--traceSampling=101"}, exitUsage, "from 0 to 100"},
		{[]string{"--statsInclusionRegexp=("}, exitUsage, "missing closing )"},
		{[]string{"--dnsUpstream=dns"}, exitUsage, `--dnsUpstream "dns"`},
		{[]string{"--discoveryAddr=fairway"}, exitFailure, "use host:port"},
		{[]string{"--tokenFile=" + empty}, exitFailure, "is empty"},
		{[]string{"--rootCert=" + empty}, exitFailure, "no PEM certificate"},
		{[]string{"--lazy", "--protocol=sotw"}, exitUsage, "--lazy is for a sidecar"},
		{[]string{"--dnsCapture", "--dnsAddr=127.0.0.1:5353", "--dnsUpstream=127.0.0.1:5353", "--resolvConf=" + empty}, exitFailure, "no other name server"},
	} {
		var stderr strings.Builder
		code := Run(t.Context(), slices.Concat(good, []string{"--dir=" + harness.SocketDir(t)}, c.args), Streams{Err: &stderr})
		if code != c.code || !strings.Contains(stderr.String(), c.want) {
			t.Errorf("%q: want code %d and %q, got %d and %s", c.args, c.code, c.want, code, &stderr)
		}
	}
}
