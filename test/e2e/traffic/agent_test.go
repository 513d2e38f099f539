package traffic

import (
	"crypto/tls"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

// A securedMesh is one that has a cluster. Its rules still come from files.
type securedMesh struct{ *mesh }

var sharedSecuredMesh = harness.Shared(func(t testing.TB) *securedMesh {
	return &securedMesh{startMeshOn(t, sharedCluster(t), closedMesh)}
})

// An agent is a running `fairway agent`.
type agent struct {
	*harness.Process
	dir string
}

// startAgent runs an agent, in a pod or beside the test, and waits until it is ready.
func (m *securedMesh) startAgent(t *testing.T, pod *harness.Pod, namespace, account string, flags ...string) agent {
	t.Helper()
	if pod != nil {
		sidecar.Redirect(t, pod)
		flags = append(flags, sidecar.LazyFlag(t))
	}
	dir, status := harness.SocketDir(t), harness.Loopback(harness.FreePort(t))
	a := agent{dir: dir, Process: harness.Start(t, harness.Command{
		Path: harness.Binary(t, "fairway"),
		Pod:  pod,
		Attr: syscall.SysProcAttr{Credential: &syscall.Credential{Gid: capture.ProxyGID}},
		Args: slices.Concat([]string{
			"agent", "--name=" + account, "--namespace=" + namespace, "--dir=" + dir, "--statusAddr=" + status,
			"--discoveryAddr=" + m.address, "--discoveryName=localhost", "--rootCert=" + m.roots,
			"--tokenFile=" + harness.WriteFile(t, "token", m.cluster.Token(t, namespace, account, "istio-ca")),
			"--envoy=" + harness.Program(t, "envoy"), "--concurrency=1", "--minDrain=0", "--maxDrain=0",
		}, flags),
	})}
	a.Await(t, "the agent to be ready", func() error {
		_, err := pod.Get("http://" + status + "/healthz/ready")
		return err
	})
	return a
}

// certificate returns what a proxyless agent has got from the CA.
func (a agent) certificate(t *testing.T) *tls.Certificate {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(filepath.Join(a.dir, "cert-chain.pem"), filepath.Join(a.dir, "key.pem"))
	harness.Must(t, err)
	return &pair
}
