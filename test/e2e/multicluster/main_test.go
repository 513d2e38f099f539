// Package multicluster_test joins two real API servers into one mesh, and sends requests to both
// through stock Envoy.
package multicluster_test

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

// clusters are shared by all tests. Each test has its own control plane and its own Secrets.
type clusters struct{ west, east *harness.APIServer } // west is the local one

var sharedClusters = harness.Shared(func(t testing.TB) clusters {
	harness.RequirePrivateNetwork(t)
	return clusters{
		west: harness.StartAPIServer(t, harness.APIServerOptions{WithoutIstioCRDs: true}),
		east: harness.StartAPIServer(t, harness.APIServerOptions{}),
	}
})

type mesh struct {
	*testing.T
	clusters
	namespace string // of the control plane, the Secrets and the applications
	discovery *harness.Discovery
	xds       string
}

func newMesh(t *testing.T) *mesh {
	m := &mesh{T: t, clusters: sharedClusters(t), xds: harness.HostPort(harness.HostIP, harness.FreePort(t))}
	m.namespace = m.west.Namespace(t)
	return m
}

func (m *mesh) start(args ...string) {
	m.Helper()
	m.discovery = harness.StartDiscovery(m.T, append([]string{
		"--kubeconfig=" + m.west.Kubeconfig, "--clusterID=west", "--namespace=" + m.namespace, "--grpcAddr=" + m.xds,
	}, args...)...)
}

func (m *mesh) client(cluster string) *sidecar.Sidecar {
	m.Helper()
	return sidecar.Start(m.T, sidecar.Options{XDS: m.xds, Name: "client", Namespace: m.namespace, Args: []string{"--clusterID=" + cluster}})
}

// secret returns east's remote Secret.
func (m *mesh) secret(kubeconfig string) string {
	text, err := os.ReadFile(kubeconfig)
	harness.Must(m.T, err)
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: remote-east, labels: {istio/multiCluster: "true"}}, stringData: {east: %q}}`, text)
}

func (m *mesh) join(kubeconfig string) { m.west.Apply(m.T, m.namespace, m.secret(kubeconfig)) }

func (m *mesh) awaitEast(state string) {
	m.Helper()
	harness.Eventually(m.T, "east to be "+state, func() error {
		if m.discovery.Metric(m.T, "fairway_source_state", `source="east"`, `state="`+state+`"`) == 0 {
			return errors.New("it is not")
		}
		return nil
	})
}

// A service is one cluster's copy of a Service with one HTTP port.
type service struct {
	api             *harness.APIServer
	namespace, name string
	port            int
	vip             netip.Addr
}

var lastVIP = netip.MustParseAddr("10.96.0.8")

func (m *mesh) service(api *harness.APIServer, namespace, name string, port int) service {
	m.Helper()
	lastVIP = lastVIP.Next()
	harness.AddIP(m.T, lastVIP) // so that what Envoy passes through is refused at once
	s := service{api, namespace, name, port, lastVIP}
	s.create(m.T)
	return s
}

func (s service) create(t *testing.T) {
	t.Helper()
	s.api.Apply(t, s.namespace, fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %[1]s},
		spec: {clusterIP: %s, selector: {app: %[1]s}, ports: [{name: http, port: %[3]d}]}}`, s.name, s.vip, s.port))
}

// runOn makes a new backend the copy's only endpoint.
func (s service) runOn(t *testing.T, name string) {
	t.Helper()
	backend := harness.StartBackend(t, harness.BackendOptions{Name: name, Address: harness.HostPort(harness.NewIP(t), s.port)})
	s.api.Apply(t, s.namespace, fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
		metadata: {name: %[1]s, labels: {kubernetes.io/service-name: %[1]s}}, ports: [{name: http, port: %d}], endpoints: [{addresses: [%[3]s]}]}`,
		s.name, s.port, backend.Address.Addr()))
}

func (s service) from(client *sidecar.Sidecar) echo.Call {
	return client.Call(echo.Request{Address: harness.HostPort(s.vip, s.port), Host: s.name + "." + s.namespace})
}

// awaitBackends waits until the named backends, and no others, answer a run of requests.
func awaitBackends(t *testing.T, call echo.Call, want ...string) {
	t.Helper()
	harness.Eventually(t, "replies from "+strings.Join(want, " and "), func() error {
		var got []string
		for range 30 {
			reply, err := call.Once(t.Context())
			if err != nil {
				return err
			}
			got = append(got, reply.Name)
		}
		slices.Sort(got)
		if got = slices.Compact(got); !slices.Equal(got, want) {
			return fmt.Errorf("they came from %v", got)
		}
		return nil
	})
}
