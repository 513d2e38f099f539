// Package core_test sends real requests through stock Envoy and grpc-go, by what `fairway discovery`
// makes of a real API server's objects.
package core_test

import (
	"fmt"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

// shop is the namespace of the shared clients, and of most objects.
const shop = "shop"

// A mesh is shared by all tests, which run one at a time and delete what they apply.
type mesh struct {
	api       *harness.APIServer
	discovery *harness.Discovery
	xdsPort   int
	config    string             // the path of the mesh config
	clients   []*sidecar.Sidecar // one for each xDS variant
}

var sharedMesh = harness.Shared(func(t testing.TB) *mesh {
	harness.RequirePrivateNetwork(t)
	m := &mesh{xdsPort: harness.FreePort(t), config: harness.WriteFile(t, "mesh.yaml", "{}")}
	m.api = harness.StartAPIServer(t, harness.APIServerOptions{Args: []string{"--service-cluster-ip-range=10.96.0.0/16,fd00:96::/112"}})
	m.api.Apply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: istio-system}}")
	m.discovery = harness.StartDiscovery(t, "--kubeconfig="+m.api.Kubeconfig, "--meshConfig="+m.config, fmt.Sprint("--grpcAddr=:", m.xdsPort))
	for _, variant := range []string{"delta", "sotw"} {
		m.clients = append(m.clients, sidecar.Start(t, sidecar.Options{XDS: m.xds(), Name: variant, Namespace: shop, Args: []string{"--protocol=" + variant}}))
	}
	t.Cleanup(func() {
		if rejected := m.discovery.Metric(t, "fairway_xds_nacks_total"); rejected > 0 {
			t.Errorf("clients rejected %v updates", rejected)
		}
	})
	return m
})

func (m *mesh) xds() string { return harness.HostPort(harness.HostIP, m.xdsPort) }

// apply keeps objects in a namespace until the test ends.
func (m *mesh) apply(t *testing.T, namespace string, documents ...string) {
	t.Helper()
	for _, document := range documents {
		m.api.Apply(t, namespace, document)
		t.Cleanup(func() { m.api.Delete(t, namespace, document) })
	}
}

// configure replaces the mesh config until the test ends.
func (m *mesh) configure(t *testing.T, config string) {
	t.Helper()
	harness.ReplaceFile(t, m.config, config)
	t.Cleanup(func() { harness.ReplaceFile(t, m.config, "{}") })
}
