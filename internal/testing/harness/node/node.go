// Package node runs a real one-node Kubernetes cluster: the control plane,
// kubelet, containerd, kube-proxy, CoreDNS and a CNI chain.
//
// The node's network is the test's private one, so a test reaches pods and
// Services directly, as the node does, and one package runs one node at a time.
// Its TestMain must call harness.MainInPrivateNetwork. Mounts and process ids
// are the node's own. No image can be pulled: each has to be loaded.
package node

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

const (
	// Name is the node's name.
	Name = "node1"
	// CNIConfig is the primary CNI's file on the node.
	CNIConfig = "/etc/cni/net.d/10-primary.conflist"

	podRange = "10.244.0.0/22"
)

// admissionConfig admits the critical priority classes only where a quota names them, as GKE does.
const admissionConfig = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: ResourceQuota
    configuration:
      apiVersion: apiserver.config.k8s.io/v1
      kind: ResourceQuotaConfiguration
      limitedResources:
        - resource: pods
          matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-cluster-critical, system-node-critical]}]`

//go:embed init.sh
var initScript string

// Node is a running cluster. Its address is harness.HostIP.
type Node struct {
	*harness.APIServer

	init     *harness.Process
	state    string
	cgroup   cgroup
	programs map[string]string
}

// Start returns once the node is ready and holds TestImage. Istio's CRDs are
// not installed, since the chart does that. Use harness.Shared to pay only once.
func Start(t testing.TB) *Node {
	t.Helper()
	harness.RequirePrivateNetwork(t)
	n := &Node{programs: map[string]string{}}
	for _, name := range []string{
		"containerd", "ctr", "runc", "iptables", "nft", "nsenter", "coredns", "helm",
		"kubelet", "kubectl", "kube-proxy", "kube-controller-manager", "kube-scheduler",
	} {
		n.programs[name] = harness.Program(t, name)
	}
	n.APIServer = harness.StartAPIServer(t, harness.APIServerOptions{
		WithoutIstioCRDs: true, WithControllers: true, Audit: true, IP: harness.HostIP,
		Args: []string{
			"--kubelet-preferred-address-types=InternalIP", "--disable-admission-plugins=TaintNodesByCondition",
			"--admission-control-config-file=" + harness.WriteFile(t, "admission.yaml", admissionConfig),
		},
	})
	n.state, n.cgroup = t.TempDir(), makeCgroup(t)
	harness.Must(t, os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0))
	n.writeDisk(t)
	n.startClusterServices(t)
	n.init = harness.Start(t, harness.Command{
		Path: "sh",
		Args: []string{"-c", initScript, "init", n.state, n.programs["containerd"], n.programs["kubelet"], Name, harness.HostIP.String()},
		Attr: syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID},
	})
	harness.OnFailure(t, n.describe)
	n.init.AwaitLog(t, "containerd is listening")
	n.Load(t, testImage(t))
	n.awaitReady(t)
	return n
}

func (n *Node) startClusterServices(t testing.TB) {
	t.Helper()
	start := func(name string, args ...string) {
		harness.Start(t, harness.Command{Path: n.programs[name], Args: args})
	}
	kubeconfig := "--kubeconfig=" + n.Kubeconfig
	start("kube-controller-manager", kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500",
		"--flex-volume-plugin-dir="+n.state, "--service-account-private-key-file="+n.SigningKeyFile, "--root-ca-file="+n.CAFile,
		"--controllers=*,-node-lifecycle-controller") // which takes a starved node for a dead one
	start("kube-scheduler", kubeconfig, "--leader-elect=false", "--secure-port=0")
	start("coredns", "-conf", harness.WriteFile(t, "Corefile", fmt.Sprintf(corefile, harness.HostIP, n.Kubeconfig)))

	// kube-proxy backs off for seconds if it does not find its node.
	n.Apply(t, "", fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s}, status: {addresses: [{type: InternalIP, address: %s}]}}`, Name, harness.HostIP))
	start("kube-proxy", kubeconfig, "--hostname-override="+Name, "--cluster-cidr="+podRange,
		"--iptables-min-sync-period=0", "--conntrack-max-per-core=0", "--oom-score-adj=0")
}

func (n *Node) awaitReady(t testing.TB) {
	t.Helper()
	n.init.Await(t, "the node to be ready", func() error {
		if _, err := n.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(t.Context(), "default", metav1.GetOptions{}); err != nil {
			return err
		}
		if _, err := harness.Get("http://127.0.0.1:10248/healthz"); err != nil {
			return err
		}
		node, err := n.Client.CoreV1().Nodes().Get(t.Context(), Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
				return nil
			}
		}
		return fmt.Errorf("conditions: %v", node.Status.Conditions)
	})
}

// Path returns where the test finds one of the node's files, until the next Reboot.
func (n *Node) Path(path string) string {
	if rest, isRun := strings.CutPrefix(path, "/var/run"); isRun {
		path = "/run" + rest // the link is absolute, and would lead off the node
	}
	return filepath.Join("/proc", strconv.Itoa(n.init.PID()), "root", path)
}

// Command describes a program that runs on the node, with its files and process ids.
func (n *Node) Command(program string, args ...string) harness.Command {
	enter := []string{"--target", strconv.Itoa(n.init.PID()), "--mount", "--pid", program}
	return harness.Command{Path: n.programs["nsenter"], Args: append(enter, args...)}
}
