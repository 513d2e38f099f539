// Package security tests the election, the leader's controllers, the CA and authentication, with
// real processes against a real API server.
package security

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

const (
	rootConfigMap = "istio-ca-root-cert"
	rootKey       = "root-cert.pem"
)

func TestMain(m *testing.M) { harness.Main(m) }

var sharedAPIServer = harness.Shared(func(t testing.TB) *harness.APIServer {
	return harness.StartAPIServer(t, harness.APIServerOptions{Audit: true})
})

// A mesh is one test's control plane. It selects only its own namespaces, so that tests can share
// an API server.
type mesh struct {
	*harness.APIServer
	t      *testing.T
	home   string // the control plane's namespace, and the value of the label that it selects
	config string // the mesh config's path
}

func newMesh(t *testing.T) *mesh {
	t.Helper()
	m := &mesh{APIServer: sharedAPIServer(t), t: t}
	m.home = m.Namespace(t)
	m.label(m.home, m.home)
	m.config = harness.WriteFile(t, "mesh.yaml", selecting(m.home))
	m.Apply(t, m.home, fmt.Sprintf(roles, m.home))
	return m
}

// run is t.Run, with the mesh's and its replicas' failures going to the subtest.
func (m *mesh) run(name string, subtest func(*testing.T)) {
	parent := m.t
	defer func() { m.t = parent }()
	parent.Run(name, func(t *testing.T) {
		m.t = t
		subtest(t)
	})
}

func selecting(label string) string {
	return "discoverySelectors: [{matchLabels: {mesh: " + label + "}}]\n"
}

// roles hold what the registry reads and what docs/security.md lists, and no more.
const roles = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s}
rules:
- {apiGroups: [""], resources: [services, pods, nodes, namespaces], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io, apiextensions.k8s.io, networking.istio.io, security.istio.io, telemetry.istio.io, extensions.istio.io],
   resources: ["*"], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [istio-ca-root-cert, other-roots], verbs: [list, watch, update]}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [networking.istio.io], resources: [serviceentries/status], verbs: [patch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{kind: Group, name: "system:serviceaccounts:%[1]s"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: fairway}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [list, watch, create]}
- {apiGroups: [""], resources: [secrets], resourceNames: [cacerts, istio-ca-secret, fairway-ca-state], verbs: [get]}
- {apiGroups: [""], resources: [secrets], resourceNames: [fairway-ca-state], verbs: [update]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: fairway}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fairway}
subjects: [{kind: Group, name: "system:serviceaccounts:%[1]s"}]
`

func (m *mesh) label(namespace, value string) {
	m.t.Helper()
	m.Apply(m.t, "", fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {mesh: %s}}}", namespace, value))
}

func (m *mesh) addNamespace() string {
	m.t.Helper()
	name := m.Namespace(m.t)
	m.label(name, m.home)
	return name
}

// A replica has an account and a relay of its own, to be told apart in the audit log and cut off.
type replica struct {
	*harness.Discovery
	mesh  *mesh
	user  string
	relay *harness.Relay
}

// launch starts a replica whose Lease outlasts the test, so that load cannot move the lead.
func (m *mesh) launch(name string, args ...string) *replica {
	m.t.Helper()
	r := &replica{mesh: m, user: "system:serviceaccount:" + m.home + ":" + name, relay: harness.StartRelay(m.t, m.Address)}
	r.Discovery = harness.LaunchDiscovery(m.t, slices.Concat([]string{
		"--kubeconfig=" + m.WriteKubeconfig(m.t, r.relay.Address, m.Token(m.t, m.home, name)),
		"--namespace=" + m.home, "--meshConfig=" + m.config,
		"--leaseDuration=1h", "--leaseRenewDeadline=30m", "--leaseRetryPeriod=100ms",
	}, args)...)
	return r
}

func (m *mesh) start(name string, args ...string) *replica {
	m.t.Helper()
	r := m.launch(name, args...)
	r.AwaitReady(m.t)
	return r
}

func (r *replica) metric(name string, labels ...string) float64 {
	r.mesh.t.Helper()
	return r.Metric(r.mesh.t, name, labels...)
}

func (r *replica) awaitMetric(want float64, name string, labels ...string) {
	r.mesh.t.Helper()
	r.Await(r.mesh.t, name, func() error { return differs(r.metric(name, labels...), want) })
}

// requests counts those of the replica's that the audit log shows at a stage.
func (r *replica) requests(stage, resource string, verbs ...string) (count int) {
	for _, event := range r.mesh.AuditLog(r.mesh.t) {
		if event.User.Username == r.user && event.Stage == stage && event.ObjectRef.Resource == resource && slices.Contains(verbs, event.Verb) {
			count++
		}
	}
	return count
}

func (m *mesh) configMap(namespace, name string) (*corev1.ConfigMap, error) {
	return m.Client.CoreV1().ConfigMaps(namespace).Get(m.t.Context(), name, metav1.GetOptions{})
}

// roots waits for the mesh to publish any, and returns them.
func (m *mesh) roots() (roots string) {
	m.t.Helper()
	harness.Eventually(m.t, "the roots", func() error {
		configMap, err := m.configMap(m.home, rootConfigMap)
		roots = configMap.Data[rootKey]
		return err
	})
	return roots
}

func (m *mesh) awaitRoots(namespace, want string) {
	m.t.Helper()
	harness.Eventually(m.t, "the roots in "+namespace, func() error {
		configMap, err := m.configMap(namespace, rootConfigMap)
		if err != nil {
			return err
		}
		return differs(configMap.Data[rootKey], want)
	})
}

func differs[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}
