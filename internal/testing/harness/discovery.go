package harness

import (
	"slices"
	"strings"
	"testing"
)

// Discovery is a running `fairway discovery`.
type Discovery struct {
	*Process
}

// StartDiscovery runs `fairway discovery` and waits until it is ready.
//
// The arguments, each written as --flag=value, override these defaults:
// plaintext xDS, /ready and /metrics on loopback ports that survive a Restart,
// and the TLS listeners off.
func StartDiscovery(t testing.TB, args ...string) *Discovery {
	t.Helper()
	d := LaunchDiscovery(t, args...)
	d.AwaitReady(t)
	return d
}

// LaunchDiscovery is StartDiscovery without the wait.
func LaunchDiscovery(t testing.TB, args ...string) *Discovery {
	t.Helper()
	defaults := []string{
		"discovery",
		"--grpcAddr=" + Loopback(FreePort(t)),
		"--httpAddr=" + Loopback(FreePort(t)),
		"--monitoringAddr=" + Loopback(FreePort(t)),
		"--secureGRPCAddr=",
		"--httpsAddr=",
	}
	// Whatever cluster the person running the tests works with must stay out of reach.
	env := []string{"KUBECONFIG=", "KUBERNETES_SERVICE_HOST=", "HOME=" + t.TempDir()}
	return &Discovery{Start(t, Command{Path: Binary(t, "fairway"), Args: slices.Concat(defaults, args), Env: env})}
}

// Address returns the host:port of a listener, named after its flag, such as "grpcAddr".
func (d *Discovery) Address(t testing.TB, listener string) string {
	t.Helper()
	return strings.Trim(d.AwaitLog(t, `msg=listening .*listener=`+listener+` address=(\S+)\s`)[1], `"`)
}

// AwaitReady waits for /ready to succeed.
func (d *Discovery) AwaitReady(t testing.TB) {
	t.Helper()
	url := "http://" + d.Address(t, "httpAddr") + "/ready"
	d.Await(t, "fairway to be ready", func() error {
		_, err := Get(url)
		return err
	})
}

// Metric reads /metrics and returns what SumMetric does.
func (d *Discovery) Metric(t testing.TB, name string, labels ...string) float64 {
	t.Helper()
	exposition, err := Get("http://" + d.Address(t, "monitoringAddr") + "/metrics")
	Must(t, err)
	return SumMetric(exposition, name, labels...)
}

// Fairway runs a `fairway` command to its end and returns its standard output.
func Fairway(t testing.TB, args ...string) string {
	t.Helper()
	out, err := Command{Path: Binary(t, "fairway"), Args: args}.Output(t.Context())
	Must(t, err)
	return out
}
