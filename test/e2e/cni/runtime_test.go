package cni_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/invoke"
	"github.com/containernetworking/cni/pkg/types"
	"github.com/containernetworking/cni/pkg/version"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8stypes "k8s.io/apimachinery/pkg/types"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/standin"
)

var background = context.Background()

// A pod is an object on the API server.
type pod struct {
	node                 *node
	namespace, name, uid string
}

func (n *node) createPod(namespace, name string, edits ...func(*corev1.Pod)) *pod {
	n.t.Helper()
	object := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}, Annotations: map[string]string{}},
		Spec:       corev1.PodSpec{NodeName: n.system, ServiceAccountName: "app", Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
	for _, edit := range edits {
		edit(object)
	}
	created, err := n.api.Client.CoreV1().Pods(namespace).Create(background, object, metav1.CreateOptions{})
	harness.Must(n.t, err)
	return &pod{n, namespace, name, string(created.UID)}
}

func withSidecar(pod *corev1.Pod) {
	pod.Annotations[capture.StatusAnnotation] = "{}"
	pod.Spec.InitContainers = []corev1.Container{{Name: capture.ProxyContainer, Image: "envoy"}}
}

func annotated(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Annotations[key] = value }
}

func (p *pod) patch(patch string, subresource ...string) {
	p.node.t.Helper()
	_, err := p.node.api.Client.CoreV1().Pods(p.namespace).Patch(background, p.name, k8stypes.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	harness.Must(p.node.t, err)
}

func (p *pod) label(mode string) {
	p.patch(fmt.Sprintf(`{"metadata":{"labels":{%q:%q}}}`, capture.DataplaneModeLabel, mode))
}

func (p *pod) delete() {
	harness.Must(p.node.t, p.node.api.Client.CoreV1().Pods(p.namespace).Delete(background, p.name, *metav1.NewDeleteOptions(0)))
}

func (p *pod) annotation() string {
	found, err := p.node.api.Client.CoreV1().Pods(p.namespace).Get(background, p.name, metav1.GetOptions{})
	harness.Must(p.node.t, err)
	return found.Annotations[capture.RedirectionAnnotation]
}

func (p *pod) awaitAnnotation(want string) {
	p.node.t.Helper()
	harness.Eventually(p.node.t, "the annotation of "+p.name, func() error {
		if got := p.annotation(); got != want {
			return fmt.Errorf("it is %q, want %q", got, want)
		}
		return nil
	})
}

// A sandbox is a network namespace that the runtime has made for a pod.
type sandbox struct {
	*pod
	*harness.Pod
	id    string
	netns string
}

func (p *pod) newSandbox() *sandbox {
	network := harness.NewPod(p.node.t)
	p.node.pids++
	return &sandbox{p, network, fmt.Sprint(p.node.pids), network.Path()}
}

// start does all that a kubelet does to bring up a pod.
func (p *pod) start() *sandbox {
	p.node.t.Helper()
	s := p.newSandbox()
	s.mustAdd()
	return s.run().report()
}

// run gives the sandbox a process, in the folder that the agent takes for /proc.
func (s *sandbox) run() *sandbox {
	t, process := s.node.t, filepath.Join(s.node.path("proc"), s.id)
	harness.Must(t, os.MkdirAll(process+"/ns", 0o755))
	harness.Must(t, os.Symlink(s.Path(), process+"/ns/net"))
	harness.Must(t, os.WriteFile(process+"/cgroup", []byte("0::/kubepods/besteffort/pod"+s.uid+"/"+s.id+"\n"), 0o644))
	return s
}

func (s *sandbox) kill() {
	harness.Must(s.node.t, os.RemoveAll(filepath.Join(s.node.path("proc"), s.id)))
}

func (s *sandbox) report() *sandbox {
	s.patch(fmt.Sprintf(`{"status":{"phase":"Running","podIP":%[1]q,"podIPs":[{"ip":%[1]q},{"ip":%q}]}}`, s.IP, s.IPv6), "status")
	return s
}

func (n *node) cni() (*libcni.CNIConfig, *libcni.NetworkConfigList) {
	list, err := libcni.ConfListFromFile(n.path("conf/10-primary.conflist"))
	harness.Must(n.t, err)
	exec := &invoke.DefaultExec{RawExec: &invoke.RawExec{Stderr: io.Discard}, PluginDecoder: version.PluginDecoder{}}
	return libcni.NewCNIConfigWithCacheDir([]string{n.path("bin")}, n.path("cache"), exec), list
}

func (s *sandbox) conf() *libcni.RuntimeConf {
	return &libcni.RuntimeConf{ContainerID: s.id, NetNS: s.netns, IfName: "eth0", Args: [][2]string{
		{"IgnoreUnknown", "1"}, {"IP", fmt.Sprintf("%s/16,%s/64", s.IP, s.IPv6)},
		{"K8S_POD_NAMESPACE", s.namespace}, {"K8S_POD_NAME", s.name}, {"K8S_POD_UID", s.uid},
	}}
}

func (s *sandbox) add() error {
	cni, list := s.node.cni()
	_, err := cni.AddNetworkList(background, list, s.conf())
	return err
}

func (s *sandbox) check() error {
	cni, list := s.node.cni()
	return cni.CheckNetworkList(background, list, s.conf())
}

func (s *sandbox) del() {
	s.node.t.Helper()
	cni, list := s.node.cni()
	harness.Must(s.node.t, cni.DelNetworkList(background, list, s.conf()))
}

// mustAdd tries again if told to, as a kubelet does: a loaded machine can outlast the plugin's patience.
func (s *sandbox) mustAdd() {
	s.node.t.Helper()
	harness.Eventually(s.node.t, "ADD of "+s.name, func() error {
		err := s.add()
		if refusal, ok := errors.AsType[*types.Error](err); ok && refusal.Code != types.ErrTryAgainLater {
			return harness.Hopeless(err)
		}
		return err
	})
}

// wantRefusal wants ADD to fail, and in the end to name the cause.
func (s *sandbox) wantRefusal(code uint, cause string) {
	s.node.t.Helper()
	harness.Eventually(s.node.t, "a refusal of "+s.name, func() error {
		err := s.add()
		refusal, ok := errors.AsType[*types.Error](err)
		if !ok {
			return harness.Hopeless(fmt.Errorf("ADD returned %w, want an error in the specification's form", err))
		}
		if refusal.Code != code || !strings.Contains(refusal.Error(), cause) {
			return fmt.Errorf("got code %d, %w; want code %d and %q", refusal.Code, refusal, code, cause)
		}
		return nil
	})
}

func (s *sandbox) tables() string { return strings.TrimSpace(s.node.nft(s.Pod, "list", "tables")) }

func (s *sandbox) awaitTables(want string) {
	s.node.t.Helper()
	harness.Eventually(s.node.t, "the rules of "+s.name, func() error {
		if got := s.tables(); got != want {
			return fmt.Errorf("it has %q, want %q", got, want)
		}
		return nil
	})
}

const (
	ambientTable = "table inet fairway-ambient"
	sidecarTable = "table inet fairway-sidecar"
)

// wantAnswer opens one connection over each IP version, to a port on which nothing listens.
func (s *sandbox) wantAnswer(name string) {
	s.node.t.Helper()
	for _, ip := range []netip.Addr{harness.HostIP, harness.HostIPv6} {
		reply, err := echo.Call(echo.Request{Address: harness.HostPort(ip, 9), Dial: s.DialContext}.Do).Once(background)
		if err := errors.Join(err, reply.From(name)); err != nil {
			s.node.t.Fatalf("from %s to %s: %v", s.name, ip, err)
		}
	}
}

func (s *sandbox) wantCaptured() {
	s.node.t.Helper()
	s.wantAnswer(standin.Name(s.name, capture.OutboundPort))
}
