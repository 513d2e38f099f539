package sidecar

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// Lazy reports whether the suites that can run both ways have lazy sidecars, as they do unless LAZY_SIDECARS is false.
func Lazy(t testing.TB) bool {
	t.Helper()
	lazy, err := strconv.ParseBool(cmp.Or(os.Getenv("LAZY_SIDECARS"), "true"))
	if err != nil {
		t.Fatalf("LAZY_SIDECARS: %v", err)
	}
	return lazy
}

// LazyFlag returns the agent's flag for what [Lazy] says.
func LazyFlag(t testing.TB) string {
	t.Helper()
	return "--lazy=" + strconv.FormatBool(Lazy(t))
}

// An Agent says how a sidecar's agent reaches the control plane.
type Agent struct {
	Program             string // this release's `fairway` by default
	Address, ServerName string // of the TLS port, which a pod must be able to reach
	RootFile, Token     string
	Patience            time.Duration // for it to get ready, if not the harness's
}

// StartWithAgent is [Start] with `fairway agent`, whose process the result has. It returns once that is ready.
func StartWithAgent(t testing.TB, options Options, agent Agent) *Sidecar {
	t.Helper()
	const admin, status = "127.0.0.1:15000", "127.0.0.1:15021"
	pod := options.Pod
	if pod == nil {
		pod = harness.NewPod(t)
	}
	if agent.Program == "" {
		agent.Program = harness.Binary(t, "fairway")
	}
	Redirect(t, pod)
	process := harness.Start(t, harness.Command{
		Path: agent.Program, Pod: pod,
		// The redirection lets the sidecar's group pass, and root can read the test's files.
		Attr: syscall.SysProcAttr{Credential: &syscall.Credential{Gid: capture.ProxyGID}},
		Args: slices.Concat([]string{
			"agent", "--name=" + options.Name, "--namespace=" + options.Namespace, "--ip=" + cmp.Or(options.IP, pod.IP).String(),
			"--discoveryAddr=" + agent.Address, "--discoveryName=" + agent.ServerName, "--rootCert=" + agent.RootFile,
			"--tokenFile=" + harness.WriteFile(t, "token", agent.Token), "--dir=" + harness.SocketDir(t),
			"--adminAddr=" + admin, "--statusAddr=" + status, "--envoy=" + harness.Program(t, "envoy"), "--concurrency=1", "--minDrain=0",
		}, options.Args),
	})
	harness.EventuallyWithin(t, cmp.Or(agent.Patience, harness.Patience), "the agent to be ready", func() error {
		_, err := pod.Get("http://" + status + "/healthz/ready")
		if err != nil && !process.Running() {
			return harness.Hopeless(err)
		}
		return err
	})
	envoy := harness.AdoptEnvoy(t, process, admin, harness.EnvoyOptions{Pod: pod, AllowRejections: options.AllowRejections})
	return &Sidecar{Envoy: envoy, Name: options.Name, Pod: pod, Status: "http://" + status}
}
