package harness

import (
	"slices"
	"testing"
)

// Istiod is a running istiod.
type Istiod struct {
	*Process
	XDS  string // plaintext, host:port
	HTTP string // its debug pages and, if they are turned on, its webhooks
}

// StartIstiod runs the optional peer on loopback and waits until it is ready. It has no webhooks,
// and sends nothing that a stock Envoy lacks. The variables and arguments override the defaults.
func StartIstiod(t testing.TB, env []string, args ...string) *Istiod {
	t.Helper()
	address, readiness := Loopback(FreePort(t)), Loopback(FreePort(t))
	process := Start(t, Command{
		Path: Peer(t, "istiod"), Dir: t.TempDir(),
		Env: slices.Concat([]string{
			"INJECT_ENABLED=false", "INJECTION_WEBHOOK_CONFIG_NAME=", "VALIDATION_WEBHOOK_CONFIG_NAME=", "POD_NAME=istiod",
			"PILOT_ENABLE_METADATA_EXCHANGE=false", "PILOT_ENABLE_ALPN_FILTER=false",
		}, env),
		Args: slices.Concat([]string{
			"discovery", "--grpcAddr=" + address, "--secureGRPCAddr=", "--httpsAddr=", "--httpAddr=" + readiness,
			"--monitoringAddr=" + Loopback(0), "--ctrlz_address=127.0.0.1", "--ctrlz_port=0",
		}, args),
	})
	process.Await(t, "istiod to be ready", func() error {
		_, err := Get("http://" + readiness + "/ready")
		return err
	})
	return &Istiod{process, address, readiness}
}
