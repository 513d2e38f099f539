package node

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// PrimaryCNI is what CNIConfig holds at first.
const PrimaryCNI = `{
  "cniVersion": "1.0.0",
  "name": "primary",
  "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "` + podRange + `", "routes": [{"dst": "0.0.0.0/0"}]}}]
}
`

const containerdConfig = `
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "` + TestImage + `"
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/opt/cni/bin"
conf_dir = "/etc/cni/net.d"
`

const kubeletConfig = `
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupRoot: /%s
clusterDNS: [%s]
clusterDomain: cluster.local
enforceNodeAllocatable: []
evictionHard: {nodefs.available: 0%%, imagefs.available: 0%%}
failSwapOn: false
featureGates: {KubeletCrashLoopBackOffMax: true}
crashLoopBackOff: {maxContainerRestartPeriod: 1s}
imageGCHighThresholdPercent: 100
nodeStatusUpdateFrequency: 1s
oomScoreAdj: 0
resolvConf: ""
syncFrequency: 5s
volumePluginDir: /var/lib/kubelet/volume-plugins
`

const corefile = `
cluster.local:53 {
  bind %s
  kubernetes cluster.local {
    kubeconfig %s test
  }
}
`

// writeDisk lays out what init.sh expects in the state folder.
func (n *Node) writeDisk(t testing.TB) {
	t.Helper()
	write := func(path string, content []byte, mode os.FileMode) {
		path = filepath.Join(n.state, path)
		harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		harness.Must(t, os.WriteFile(path, content, mode))
	}
	read := func(path string) []byte {
		content, err := os.ReadFile(path)
		harness.Must(t, err)
		return content
	}
	write("kubeconfig", read(n.Kubeconfig), 0o600)
	write("containerd.toml", []byte(containerdConfig), 0o600)
	write("kubelet.yaml", fmt.Appendf(nil, kubeletConfig, n.cgroup.name, harness.HostIP), 0o600)
	write("disk"+CNIConfig, []byte(PrimaryCNI), 0o644)
	for _, plugin := range []string{"ptp", "host-local", "loopback"} {
		write("disk/opt/cni/bin/"+plugin, read(harness.Program(t, plugin)), 0o755)
	}
}
