// Package mtls tests the agent and the webhooks with a real API server, real Envoys and the real
// redirection. Each workload is a network namespace, and the tests do the kubelet's part.
package mtls

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

var cluster = harness.Shared(func(t testing.TB) *harness.APIServer {
	harness.RequirePrivateNetwork(t)
	return harness.StartAPIServer(t, harness.APIServerOptions{})
})

// sharedMesh is for tests that change nothing outside their own namespace.
var sharedMesh = harness.Shared(func(t testing.TB) *mesh { return startMesh(t, cluster(t).Namespace(t)) })

// A mesh is a control plane with its own CA and root namespace.
type mesh struct {
	*harness.APIServer
	discovery *harness.Discovery
	namespace string
	address   string // of the TLS port
}

func startMesh(t testing.TB, namespace string, args ...string) *mesh {
	t.Helper()
	return startMeshOn(t, cluster(t), namespace, args...)
}

func startMeshOn(t testing.TB, api *harness.APIServer, namespace string, args ...string) *mesh {
	t.Helper()
	m := &mesh{APIServer: api, namespace: namespace, address: harness.HostPort(harness.HostIP, harness.FreePort(t))}
	m.discovery = harness.StartDiscovery(t, slices.Concat([]string{
		"--kubeconfig=" + m.Kubeconfig,
		"--namespace=" + namespace,
		"--rootCertConfigMap=roots-" + namespace,
		"--secureGRPCAddr=" + m.address,
	}, args)...)
	return m
}

// roots returns what a pod would mount.
func (m *mesh) roots(t testing.TB) (pem string) {
	t.Helper()
	harness.Eventually(t, "the roots", func() error {
		configMap, err := m.Client.CoreV1().ConfigMaps(m.namespace).Get(t.Context(), "roots-"+m.namespace, metav1.GetOptions{})
		if err == nil {
			pem = configMap.Data["root-cert.pem"]
		}
		return err
	})
	return pem
}
