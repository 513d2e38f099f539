package cni_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/types"
	types100 "github.com/containernetworking/cni/pkg/types/100"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestSidecarPod(t *testing.T) {
	n, z := startNode(t)
	s := n.createPod(n.ambient, "web", withSidecar).newSandbox()
	harness.StartBackend(t, harness.BackendOptions{Name: "sidecar", Address: ":15001", Pod: s.Pod})
	s.mustAdd()
	s.wantAnswer("sidecar")
	if tables, annotation := s.tables(), s.annotation(); tables != sidecarTable || annotation != "" || len(z.Pods()) > 0 {
		t.Errorf("in an ambient namespace it got %q, annotation %q and proxies %v", tables, annotation, z.Pods())
	}

	cni, list := n.cni()
	cached, err := cni.GetNetworkListCachedResult(list, s.conf())
	harness.Must(t, err)
	if ips := cached.(*types100.Result).IPs; len(ips) != 2 || ips[0].Address.IP.String() != s.IP.String() {
		t.Errorf("the chain's result has the addresses %v, want the primary's", ips)
	}

	harness.Must(t, s.check())
	n.nft(s.Pod, "flush chain inet fairway-sidecar outbound")
	if err := s.check(); err == nil || !strings.Contains(err.Error(), "chain outbound") {
		t.Errorf("CHECK of damaged rules returned %v", err)
	}
	s.mustAdd()
	harness.Must(t, s.check())

	s.del()
	s.del()
	n.awaitOnly(z)
}

func TestEditingARunningSidecarPodLeavesItsRules(t *testing.T) {
	n, _ := startNode(t)
	s := n.createPod(n.plain, "web", withSidecar).start()
	before := n.nft(s.Pod, "list", "ruleset")
	// The agent clears the last of these, which shows that it has seen them all.
	s.patch(fmt.Sprintf(`{"metadata":{"annotations":{%q:"false",%q:"",%q:"enabled"}}}`,
		capture.InjectKey, capture.IncludeInboundPorts, capture.RedirectionAnnotation))
	s.awaitAnnotation("")
	harness.Must(t, n.agent.Stop(t))
	if diff := cmp.Diff(before, n.nft(s.Pod, "list", "ruleset")); diff != "" {
		t.Error(diff)
	}
}

func TestBadAnnotationFailsAdd(t *testing.T) {
	n, _ := startNode(t)
	n.createPod(n.plain, "sidecar", withSidecar, annotated(capture.ExcludeInboundPorts, "80,http")).
		newSandbox().wantRefusal(types.ErrInvalidNetworkConfig, `excludeInboundPorts: "http": want a port`)
	n.createPod(n.ambient, "ambient", annotated(capture.AmbientDNSCapture, "maybe")).
		newSandbox().wantRefusal(types.ErrInvalidNetworkConfig, `dns-capture: "maybe": want true or false`)
}

func TestHostNamespaceNeverGetsPodRules(t *testing.T) {
	n, z := startNode(t)
	for name, edit := range map[string]func(*corev1.Pod){"ambient": func(*corev1.Pod) {}, "sidecar": withSidecar} {
		s := n.createPod(n.ambient, name, edit).newSandbox()
		s.netns = fmt.Sprintf("/proc/%d/ns/net", n.agent.PID())
		s.wantRefusal(types.ErrInvalidNetworkConfig, "the node's own")
	}
	if rules := n.nft(nil, "list", "ruleset"); rules != "" {
		t.Errorf("the node has rules:\n%s", rules)
	}
	n.awaitOnly(z)
}

func TestAgentAway(t *testing.T) {
	n, _ := startNode(t)
	sidecar := n.createPod(n.plain, "sidecar", withSidecar).newSandbox()
	ambient := n.createPod(n.ambient, "ambient").newSandbox()
	outside := n.createPod(n.plain, "outside").newSandbox()
	harness.Must(t, n.agent.Stop(t))

	outside.mustAdd()
	sidecar.wantRefusal(types.ErrTryAgainLater, "it is in the mesh (sidecar), and the node agent")
	ambient.wantRefusal(types.ErrTryAgainLater, "it is in the mesh (ambient), and the node agent")
	ambient.del()

	successor := &pod{n, outside.namespace, outside.name, "another-uid"}
	successor.newSandbox().wantRefusal(types.ErrTryAgainLater, "not another-uid")

	n.gate.Cut()
	outside.wantRefusal(types.ErrTryAgainLater, "the API server cannot say")
	for _, exempt := range []*pod{{n, "kube-system", "coredns-1", "1"}, {n, n.system, "fairway-node-1", "2"}, {n, n.system, "ztunnel-1", "3"}} {
		harness.Must(t, exempt.newSandbox().add())
	}
	for _, impostor := range []*pod{{n, n.ambient, "fairway-node-1", "4"}, {n, n.system, "other", "5"}} {
		impostor.newSandbox().wantRefusal(types.ErrTryAgainLater, "the API server cannot say")
	}

	n.gate.Restore()
	n.startAgent()
	sidecar.mustAdd()
	sidecar.awaitTables(sidecarTable)
}

func TestFrozenAgentDoesNotHoldAddForEver(t *testing.T) {
	n, _ := startNode(t)
	n.agent.Signal(syscall.SIGSTOP)
	n.createPod(n.ambient, "web").newSandbox().wantRefusal(types.ErrTryAgainLater, "does not answer")
}

func TestSpecification(t *testing.T) {
	plugin := harness.StaticBinary(t, "fairway-cni")
	const entry = `"name":"net","type":"fairway-cni","socket":"/nonexistent/agent.sock"`
	const result = `{"cniVersion":"1.1.0","ips":[{"address":"10.0.0.2/24"}],"future":{"field":1}}`
	const oldResult = `{"cniVersion":"0.2.0","ip4":{"ip":"10.0.0.2/24"}}`
	for name, c := range map[string]struct {
		command, args, config string
		want                  string
		code                  uint
	}{
		"not a pod":        {command: "ADD", config: `{"cniVersion":"1.1.0",` + entry + `,"prevResult":` + result + `}`, want: result},
		"old version":      {command: "ADD", config: `{"cniVersion":"0.2.0",` + entry + `,"prevResult":` + oldResult + `}`, want: oldResult},
		"first in a chain": {command: "ADD", config: `{"cniVersion":"1.1.0",` + entry + `}`, code: types.ErrInvalidNetworkConfig},
		"bad prevResult":   {command: "ADD", config: `{"cniVersion":"1.1.0",` + entry + `,"prevResult":{"ips":7}}`, code: types.ErrDecodingFailure},
		"future version":   {command: "ADD", config: `{"cniVersion":"9.0.0",` + entry + `}`, code: types.ErrIncompatibleCNIVersion},
		"not JSON":         {command: "ADD", config: `{`, code: types.ErrDecodingFailure},
		"netns gone": {
			command: "ADD", args: "K8S_POD_NAMESPACE=a;K8S_POD_NAME=b",
			config: `{"cniVersion":"1.1.0",` + entry + `,"prevResult":` + result + `}`, code: types.ErrInvalidNetNS,
		},
		"DEL with netns gone":   {command: "DEL", args: "K8S_POD_NAMESPACE=a;K8S_POD_NAME=b", config: `{"cniVersion":"1.1.0",` + entry + `}`},
		"DEL with a bare entry": {command: "DEL", config: `{"cniVersion":"1.1.0","name":"net"}`},
		"GC":                    {command: "GC", config: `{"cniVersion":"1.1.0",` + entry + `,"cni.dev/valid-attachments":[]}`},
		"STATUS":                {command: "STATUS", config: `{"cniVersion":"1.1.0",` + entry + `}`},
		"STATUS, bare entry":    {command: "STATUS", config: `{"cniVersion":"1.1.0","name":"net"}`, code: types.ErrInvalidNetworkConfig},
	} {
		t.Run(name, func(t *testing.T) {
			out, err := harness.Command{Path: plugin, Stdin: c.config, Env: []string{
				"CNI_COMMAND=" + c.command, "CNI_ARGS=" + c.args, "CNI_CONTAINERID=1", "CNI_IFNAME=eth0", "CNI_PATH=/nonexistent", "CNI_NETNS=/nonexistent/netns",
			}}.Output(t.Context())
			if c.code == 0 {
				if err != nil || out != c.want {
					t.Errorf("got %q, %v; want %q", out, err, c.want)
				}
				return
			}
			var refusal types.Error
			if err == nil || json.Unmarshal([]byte(out), &refusal) != nil || refusal.Code != c.code || refusal.Msg == "" {
				t.Errorf("got %q, %v; want an error with code %d", out, err, c.code)
			}
		})
	}

	info, err := libcni.NewCNIConfig([]string{strings.TrimSuffix(plugin, "fairway-cni")}, nil).GetVersionInfo(t.Context(), "fairway-cni")
	harness.Must(t, err)
	if diff := cmp.Diff([]string{"0.1.0", "0.2.0", "0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0"}, info.SupportedVersions()); diff != "" {
		t.Error(diff)
	}
}

func TestSocketsAndCredentialsAreRootOnly(t *testing.T) {
	n, _ := startNode(t)
	for _, name := range []string{"run/agent.sock", "run/ztunnel.sock", "conf/fairway-cni.credentials"} {
		info, err := os.Stat(n.path(name))
		harness.Must(t, err)
		if info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}

	// The agent checks its callers too, in case the modes are loosened.
	for _, name := range []string{"", "run", "run/agent.sock"} {
		harness.Must(t, os.Chmod(n.path(name), 0o777))
	}
	program, err := os.ReadFile(harness.StaticBinary(t, "fairway-node")) // the clone may be where only root can look
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(n.path("fairway-node"), program, 0o755))
	nobody := syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	_, err = harness.Command{Path: n.path("fairway-node"), Args: []string{"status", "--runDir=" + n.path("run")}, Dir: n.dir, Attr: nobody}.Output(t.Context())
	if err == nil || !strings.Contains(err.Error(), "does not answer") {
		t.Errorf("another user's status returned %v", err)
	}
}
