package cni_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// injected makes a pod what Fairway's injector makes of a manifest.
func injected(t *testing.T, annotations, container string) func(*corev1.Pod) {
	manifest := fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: %s}, spec: {containers: [%s]}}`, annotations, container)
	out, err := harness.Command{Path: harness.Binary(t, "fairway"), Args: []string{"inject", "-f", "-"}, Stdin: manifest}.Output(t.Context())
	harness.Must(t, err)
	var made corev1.Pod
	harness.Must(t, yaml.Unmarshal([]byte(out), &made))
	return func(pod *corev1.Pod) {
		made.Spec.NodeName, made.Spec.ServiceAccountName = pod.Spec.NodeName, pod.Spec.ServiceAccountName
		pod.Annotations, pod.Spec = made.Annotations, made.Spec
	}
}

// Istio's real plugin shares the chain, and writes its rules in whatever it takes for a sidecar pod.
func TestBesideTheRealIstioCNI(t *testing.T) {
	plugin := harness.Peer(t, "istio-cni")
	n := newNode(t)
	kubeconfig, err := os.ReadFile(n.api.Kubeconfig)
	harness.Must(t, errors.Join(err, os.Mkdir(n.path("istio"), 0o700)))
	harness.Must(t, errors.Join(os.WriteFile(n.path("istio/istio-cni-kubeconfig"), kubeconfig, 0o600), os.Symlink(plugin, n.path("bin/istio-cni"))))
	n.writeConfig(strings.TrimSuffix(primaryConfig, "]}") + fmt.Sprintf(`, {"type": "istio-cni", "cni_agent_run_dir": %q}]}`, n.path("istio")))
	n.startAgent()

	neighbour := harness.NewPod(t)
	harness.StartBackend(t, harness.BackendOptions{Name: "neighbour", Address: ":80", Pod: neighbour})
	for name, c := range map[string]struct {
		edit              func(*corev1.Pod)
		ours, theirs      bool
		outbound, inbound string
	}{
		"istiod-sidecar":  {withIstiodSidecar, false, true, "outbound", "inbound"},
		"fairway-sidecar": {injected(t, `{}`, `{name: app, image: app}`), true, true, "outbound", "inbound"},
		"fairway-gateway": {injected(t, `{inject.istio.io/templates: gateway}`, `{name: istio-proxy, image: auto}`), false, false, "neighbour", "app"},
		"fairway-grpc":    {injected(t, `{inject.istio.io/templates: grpc-agent}`, `{name: app, image: app}`), false, false, "neighbour", "app"},
	} {
		s := n.createPod(n.plain, name, c.edit).start()
		for port, backend := range map[int]string{capture.OutboundPort: "outbound", capture.InboundPort: "inbound", 80: "app"} {
			harness.StartBackend(t, harness.BackendOptions{Name: backend, Address: fmt.Sprint(":", port), Pod: s.Pod})
		}
		for want, request := range map[string]echo.Request{
			c.outbound: {Address: harness.HostPort(neighbour.IP, 80), Dial: s.DialContext},
			c.inbound:  {Address: harness.HostPort(s.IP, 80), Dial: neighbour.DialContext},
		} {
			reply, err := echo.Call(request.Do).Once(t.Context())
			if err := errors.Join(err, reply.From(want)); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		var rules string
		for _, program := range []string{"iptables-nft-save", "iptables-legacy-save"} {
			saved, _ := harness.Command{Path: program, Pod: s.Pod}.Output(t.Context()) // a kernel may lack either
			rules += saved
		}
		if ours, theirs := strings.Contains(s.tables(), sidecarTable), strings.Contains(rules, "ISTIO_OUTPUT"); ours != c.ours || theirs != c.theirs {
			t.Errorf("%s: Fairway's rules: %t, Istio's: %t", name, ours, theirs)
		}
	}
}
