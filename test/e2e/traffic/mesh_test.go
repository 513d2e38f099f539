// Package traffic shows real clients, Envoy and gRPC, behaving by Istio's traffic and authorization rules.
package traffic

import (
	"cmp"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

const rootNamespace = "istio-system"

// A mesh is a control plane that reads a folder.
type mesh struct {
	*harness.Discovery
	dir string
	xds string // the plaintext port, which pods can reach

	// A mesh that serves agents also has a cluster, from which they get their identities.
	cluster        *harness.APIServer
	namespace      string // the control plane's
	address, roots string // of the TLS port, and the file that verifies it
}

// closedMesh refuses unknown destinations, so that a request that comes too early fails at once.
const closedMesh = "{outboundTrafficPolicy: {mode: REGISTRY_ONLY}, rootNamespace: " + rootNamespace + "}"

var sharedCluster = harness.Shared(func(t testing.TB) *harness.APIServer {
	harness.RequirePrivateNetwork(t)
	return harness.StartAPIServer(t, harness.APIServerOptions{WithoutIstioCRDs: true})
})

// startMesh has a cluster if its sidecars need one.
func startMesh(t testing.TB, config string, args ...string) *mesh {
	t.Helper()
	if sidecar.Lazy(t) {
		return startMeshOn(t, sharedCluster(t), config, args...)
	}
	return startMeshOn(t, nil, config, args...)
}

func startMeshOn(t testing.TB, cluster *harness.APIServer, config string, args ...string) *mesh {
	t.Helper()
	harness.RequirePrivateNetwork(t)
	m := &mesh{dir: t.TempDir(), xds: harness.HostPort(harness.HostIP, harness.FreePort(t)), cluster: cluster}
	args = append(args, "--configDir="+m.dir, "--meshConfig="+harness.WriteFile(t, "mesh.yaml", config), "--grpcAddr="+m.xds,
		"--maxRuleRouteBytes=1000000000") // one test sends the largest routes that are valid
	if cluster == nil {
		m.Discovery = harness.StartDiscovery(t, args...)
		return m
	}
	namespace := cluster.Namespace(t)
	m.namespace, m.address = namespace, harness.HostPort(harness.HostIP, harness.FreePort(t))
	m.Discovery = harness.StartDiscovery(t, append(args,
		"--kubeconfig="+cluster.Kubeconfig, "--namespace="+namespace, "--rootCertConfigMap=roots-"+namespace, "--secureGRPCAddr="+m.address)...)
	m.Await(t, "the mesh's roots", func() error {
		published, err := cluster.Client.CoreV1().ConfigMaps(namespace).Get(t.Context(), "roots-"+namespace, metav1.GetOptions{})
		if err == nil {
			m.roots = harness.WriteFile(t, "roots.pem", published.Data["root-cert.pem"])
		}
		return err
	})
	return m
}

// An object is one resource of a mesh. Its namespace defaults to that of the file it is written to.
type object struct {
	kind, namespace, name string
	annotations           string
	spec                  string // YAML, in which a tab stands for two spaces
	whole                 string // the document, of a kind that has no spec
}

func (o object) in(namespace string) object {
	o.namespace = namespace
	return o
}

func (o object) named(name string) object {
	o.name = name
	return o
}

func virtualService(spec string) object  { return object{kind: "VirtualService", spec: spec} }
func destinationRule(spec string) object { return object{kind: "DestinationRule", spec: spec} }
func serviceEntry(spec string) object    { return object{kind: "ServiceEntry", spec: spec} }
func sidecarRule(spec string) object     { return object{kind: "Sidecar", spec: spec} }
func policy(spec string) object          { return object{kind: "AuthorizationPolicy", spec: spec} }

var apiVersions = map[string]string{
	"Service": "v1", "AuthorizationPolicy": "security.istio.io/v1", "PeerAuthentication": "security.istio.io/v1", "RequestAuthentication": "security.istio.io/v1",
	"HTTPRoute": gatewayAPI, "GRPCRoute": gatewayAPI, "TLSRoute": gatewayAPI, "TCPRoute": gatewayAPI,
}

const gatewayAPI = "gateway.networking.k8s.io/v1"

// write replaces a namespace's file in one step. In an object, $NS stands for that namespace.
func (m *mesh) write(t testing.TB, namespace string, objects ...object) {
	t.Helper()
	m.writeFile(t, namespace, namespace, objects...)
}

func (m *mesh) writeFile(t testing.TB, name, namespace string, objects ...object) {
	t.Helper()
	var text strings.Builder
	for _, o := range objects {
		if o.whole != "" {
			fmt.Fprintf(&text, "---\n%s\n", o.whole)
			continue
		}
		fmt.Fprintf(&text, "---\napiVersion: %s\nkind: %s\nmetadata: {namespace: %s, name: %s, annotations: {%s}}\nspec:\n  %s\n",
			cmp.Or(apiVersions[o.kind], "networking.istio.io/v1"), o.kind, cmp.Or(o.namespace, namespace), cmp.Or(o.name, namespace),
			o.annotations, o.spec)
	}
	harness.ReplaceFile(t, filepath.Join(m.dir, name+".yaml"), strings.NewReplacer("\t", "  ", "$NS", namespace).Replace(text.String()))
}

// forbidRejections fails a test during which any client, gRPC included, rejects an update.
func (m *mesh) forbidRejections(t *testing.T) {
	t.Helper()
	const metric = "fairway_xds_nacks_total"
	before := m.Metric(t, metric)
	t.Cleanup(func() {
		if rejected := m.Metric(t, metric) - before; rejected > 0 {
			t.Errorf("clients rejected %v updates", rejected)
		}
	})
}

var lastClusterIP = netip.MustParseAddr("10.96.0.1")

// newPlace returns a namespace and a ClusterIP that no other test uses.
func newPlace() (namespace string, clusterIP netip.Addr) {
	lastClusterIP = lastClusterIP.Next()
	return fmt.Sprintf("case-%x", lastClusterIP.AsSlice()[2:]), lastClusterIP
}
