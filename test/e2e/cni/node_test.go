// Package cni_test runs the real plugin and node agent against a real API server and the kernel. The
// test plays the container runtime, through libcni, which lets it fail at exact moments.
package cni_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/standin"
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

var apiServer = harness.Shared(func(t testing.TB) *harness.APIServer {
	return harness.StartAPIServer(t, harness.APIServerOptions{WithoutIstioCRDs: true})
})

// The static plugin only reports the addresses that it is given. harness.Pod has set them up.
const primaryConfig = `{"cniVersion": "1.0.0", "name": "primary", "plugins": [{"type": "static", "ipam": {"type": "static"}}]}`

// installation is what the agent needs of the chart.
const installation = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: fairway-node}
spec:
  selector: {matchLabels: {app: node}}
  template: {metadata: {labels: {app: node}}, spec: {containers: [{name: node, image: node}]}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: fairway-cni}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fairway-node}
rules:
- {apiGroups: [""], resources: [pods, namespaces], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
- {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [fairway-cni], verbs: [create]}
- {apiGroups: [apps], resources: [daemonsets], resourceNames: [fairway-node], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fairway-cni}
rules:
- {apiGroups: [""], resources: [pods, namespaces], verbs: [get]}
- {apiGroups: [apps], resources: [daemonsets], resourceNames: [fairway-node], verbs: [get]}
`

const binding = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s-%[2]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[2]s}
subjects: [{kind: ServiceAccount, namespace: %[1]s, name: %[2]s}]
---`

// A node is an installation of its own. All share the test's network namespace, so one runs at a time.
type node struct {
	t   testing.TB
	api *harness.APIServer
	// Namespaces. The node is named after the first, in which Fairway runs.
	system, ambient, plain string

	dir   string
	gate  *gate
	args  []string
	agent *harness.Process
	pids  int
}

// newNode returns a node whose agent has yet to start.
func newNode(t testing.TB) *node {
	harness.RequireIPv6(t)
	api := apiServer(t)
	n := &node{t: t, api: api, system: api.Namespace(t), ambient: api.Namespace(t), plain: api.Namespace(t), gate: startGate(t, api), pids: 1}
	var err error
	n.dir, err = os.MkdirTemp("", "cni") // a socket's path must be short
	harness.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(n.dir) })
	t.Cleanup(n.dropHostRules)
	for _, dir := range []string{"bin", "conf", "proc"} {
		harness.Must(t, os.Mkdir(n.path(dir), 0o755))
	}
	harness.Must(t, os.Symlink(harness.Program(t, "static"), n.path("bin/static")))
	harness.Must(t, os.WriteFile(n.path("conf/10-primary.conflist"), []byte(primaryConfig), 0o644))

	n.labelNamespace(n.ambient, "ambient")
	api.Apply(t, n.system, installation+"---"+n.bindings()+fmt.Sprintf(`
apiVersion: v1
kind: Node
metadata: {name: %s}
spec: {taints: [{key: other, effect: NoSchedule}, {key: cni.istio.io/not-ready, effect: NoSchedule}]}`, n.system))
	n.args = []string{
		"--kubeconfig=" + api.WriteKubeconfig(t, n.gate.Address, api.Token(t, n.system, "fairway-node")),
		"--nodeName=" + n.system, "--namespace=" + n.system, "--httpAddr=" + harness.Loopback(0),
		"--pluginBinary=" + harness.StaticBinary(t, "fairway-cni"),
		"--cniBinDir=" + n.path("bin"), "--cniConfDir=" + n.path("conf"), "--procDir=" + n.path("proc"),
		"--runDir=" + n.path("run"), "--ztunnelSocket=" + n.path("run/ztunnel.sock"),
	}
	return n
}

// startNode returns a node with its agent ready and a stand-in connected.
func startNode(t testing.TB) (*node, *standin.Ztunnel) {
	n := newNode(t)
	n.startAgent()
	z := n.startZtunnel()
	z.AwaitPods(t)
	return n, z
}

func (n *node) bindings() string {
	return fmt.Sprintf(binding, n.system, "fairway-node") + fmt.Sprintf(binding, n.system, "fairway-cni")
}

func (n *node) path(name string) string { return filepath.Join(n.dir, name) }

func (n *node) labelNamespace(name, mode string) {
	n.api.Apply(n.t, "", fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {istio.io/dataplane-mode: %q}}}`, name, mode))
}

func (n *node) startAgent(args ...string) {
	n.t.Helper()
	n.launchAgent(args...)
	n.agent.Await(n.t, "the agent to be ready", n.ready)
}

func (n *node) launchAgent(args ...string) {
	n.agent = harness.Start(n.t, harness.Command{Path: harness.Binary(n.t, "fairway-node"), Args: slices.Concat(n.args, args)})
}

func (n *node) get(path string) (string, error) {
	return harness.Get("http://" + n.agent.AwaitLog(n.t, `listener=httpAddr address=(\S+)\s`)[1] + path)
}

func (n *node) ready() error {
	_, err := n.get("/ready")
	return err
}

func (n *node) startZtunnel() *standin.Ztunnel { return standin.Start(n.t, n.path("run/ztunnel.sock")) }

func (n *node) awaitMetric(want float64, name string, labels ...string) {
	n.t.Helper()
	harness.Eventually(n.t, name, func() error {
		exposition, err := n.get("/metrics")
		if got := harness.SumMetric(exposition, name, labels...); err == nil && got != want {
			return fmt.Errorf("%v is %v, want %v", labels, got, want)
		}
		return err
	})
}

func (n *node) status(args ...string) string {
	n.t.Helper()
	args = append([]string{"status", "--runDir=" + n.path("run")}, args...)
	out, err := harness.Command{Path: harness.StaticBinary(n.t, "fairway-node"), Args: args}.Output(n.t.Context())
	harness.Must(n.t, err)
	return out
}

// nft runs the real program, in a pod or on the node, so that the kernel is read by other code than wrote it.
func (n *node) nft(in *harness.Pod, args ...string) string {
	n.t.Helper()
	return harness.Nft(n.t, in, args...)
}

func (n *node) dropHostRules() {
	n.nft(nil, "add table inet fairway-probes; delete table inet fairway-probes")
}

// exempted returns the probe set's addresses, each followed by its owner.
func (n *node) exempted() (entries []string) {
	var listing struct {
		Nftables []struct {
			Set struct {
				Elem []struct{ Elem struct{ Val, Comment string } }
			}
		}
	}
	harness.Must(n.t, json.Unmarshal([]byte(n.nft(nil, "--json", "list", "ruleset")), &listing))
	for _, object := range listing.Nftables {
		for _, element := range object.Set.Elem {
			entries = append(entries, element.Elem.Val+" "+element.Elem.Comment)
		}
	}
	slices.Sort(entries)
	return entries
}

func (n *node) heldNamespaces() (count int) {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", n.agent.PID()))
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); strings.HasPrefix(target, "net:") {
			count++
		}
	}
	return count
}

// awaitOnly waits until these ambient sandboxes, and nothing else, have a proxy, a descriptor in the
// agent and entries in the probe set.
func (n *node) awaitOnly(z *standin.Ztunnel, sandboxes ...*sandbox) {
	n.t.Helper()
	var uids, want []string
	for _, s := range sandboxes {
		uids = append(uids, s.uid)
		want = append(want, s.IP.String()+" "+s.uid, s.IPv6.String()+" "+s.uid)
	}
	slices.Sort(want)
	z.AwaitPods(n.t, uids...)
	harness.Eventually(n.t, "nothing to be left over", func() error {
		if got := n.exempted(); !slices.Equal(got, want) {
			return fmt.Errorf("the probe set has %q, want %q", got, want)
		}
		if held := n.heldNamespaces() - 1; held != len(sandboxes) { // one is the node's
			return fmt.Errorf("the agent holds %d namespaces, want %d", held, len(sandboxes))
		}
		return nil
	})
}
