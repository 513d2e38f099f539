package cni_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/containernetworking/cni/pkg/types"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// wantUntouched wants no rules of Fairway's, and the redirection annotation that someone else gave the pod.
func (s *sandbox) wantUntouched(annotation string) {
	s.node.t.Helper()
	if tables, got := s.tables(), s.annotation(); tables != "" || got != annotation {
		s.node.t.Errorf("%s has %q and annotation %q", s.name, tables, got)
	}
}

func withIstiodSidecar(pod *corev1.Pod) {
	pod.Annotations[capture.StatusAnnotation] = `{"initContainers":["istio-validation","istio-proxy"],"containers":null,"volumes":["istio-envoy"],"revision":"default"}`
	pod.Spec.InitContainers = []corev1.Container{{Name: "istio-validation", Image: "proxyv2"}, {Name: capture.ProxyContainer, Image: "proxyv2"}}
}

// chainIstioCNI adds istio-cni's entry to the chain. portmap stands in for it: without ports, that only passes the result on.
func (n *node) chainIstioCNI() {
	harness.Must(n.t, os.Symlink(harness.Program(n.t, "portmap"), n.path("bin/istio-cni")))
	n.writeConfig(strings.TrimSuffix(primaryConfig, "]}") + `, {"type": "istio-cni", "ambient_enabled": true}]}`)
}

func (n *node) writeConfig(text string) {
	harness.ReplaceFile(n.t, n.path("conf/10-primary.conflist"), text)
}

// listenAsAnotherAgent takes ztunnel's socket as istio-cni does, whoever has it.
func (n *node) listenAsAnotherAgent() *net.UnixListener {
	path := n.path("run/ztunnel.sock")
	harness.Must(n.t, os.MkdirAll(n.path("run"), 0o700))
	listener, err := net.ListenUnix("unixpacket", &net.UnixAddr{Name: path + ".new"})
	harness.Must(n.t, err)
	harness.Must(n.t, os.Rename(path+".new", path))
	n.t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// wantSocketOf wants the listener's first connection to be one that is made to ztunnel's socket now.
func (n *node) wantSocketOf(listener *net.UnixListener) {
	n.t.Helper()
	client, err := net.Dial("unixpacket", n.path("run/ztunnel.sock"))
	harness.Must(n.t, err)
	defer client.Close()
	_, err = client.Write([]byte("x"))
	harness.Must(n.t, err)
	raw, err := listener.SyscallConn()
	harness.Must(n.t, err)
	harness.Must(n.t, raw.Control(func(fd uintptr) {
		waiting, pollErr := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		if err = pollErr; waiting == 0 {
			err = errors.New("the socket was taken from the other agent")
		}
	}))
	harness.Must(n.t, err)
	first, err := listener.Accept()
	harness.Must(n.t, err)
	defer first.Close()
	if _, err := first.Read(make([]byte, 1)); err != nil {
		n.t.Errorf("the other agent had an earlier connection, and would take it for a ztunnel: %v", err)
	}
}

// settle returns once the agent has looked at every earlier pod's events.
func (n *node) settle(name string) {
	n.createPod(n.plain, name, withSidecar).newSandbox().run().report().awaitTables(sidecarTable)
}

func TestBesideIstioCNI(t *testing.T) {
	n := newNode(t)
	n.chainIstioCNI()
	other := n.listenAsAnotherAgent()
	enabled := annotated(capture.RedirectionAnnotation, capture.RedirectionEnabled)
	ambient := n.createPod(n.ambient, "ambient", enabled).start()
	sidecar := n.createPod(n.plain, "sidecar", withIstiodSidecar).start()

	for _, args := range [][]string{{"--ambient=false"}, nil} {
		n.startAgent(args...)
		n.settle(fmt.Sprint("marker-", len(args)))
		harness.Must(t, n.agent.Stop(t))
	}
	// Istio's pods do not wait for Fairway's agent, nor meet its limits.
	tproxy := annotated(capture.InterceptionMode, "TPROXY")
	whileDown := n.createPod(n.plain, "while-down", withIstiodSidecar, tproxy).start()
	n.startAgent()
	newAmbient, newSidecar := n.createPod(n.ambient, "new", enabled).start(), n.createPod(n.plain, "new", withIstiodSidecar, tproxy).start()
	n.createPod(n.plain, "ours", withSidecar).start().awaitTables(sidecarTable)
	n.wantSocketOf(other)

	// Its agent restarts, and the socket is free for a moment.
	harness.Must(t, other.Close())
	n.settle("marker")
	if conn, err := net.Dial("unixpacket", n.path("run/ztunnel.sock")); err == nil {
		_ = conn.Close()
		t.Error("the agent took the socket while istio-cni was in the chain")
	}
	ambient.wantUntouched(capture.RedirectionEnabled)
	newAmbient.wantUntouched(capture.RedirectionEnabled)

	// It is uninstalled. The first snapshot must hold the pods, or a running ztunnel would drop them.
	n.writeConfig(primaryConfig)
	z := n.startZtunnel()
	z.AwaitSnapshots(t, 1)
	if pods := z.Pods(); len(pods) != 2 {
		t.Errorf("the first snapshot has %v", pods)
	}
	for _, s := range []*sandbox{ambient, newAmbient} {
		s.awaitTables(ambientTable)
		s.wantCaptured()
	}
	for _, s := range []*sandbox{sidecar, whileDown, newSidecar} {
		s.wantUntouched("")
	}
	harness.Eventually(t, "the entry to be back", n.chained)
	n.createPod(n.plain, "later", withIstiodSidecar).start().awaitTables(sidecarTable)
}

// On a new node Fairway's agent may be the first to start.
func TestAZtunnelIsHandedToAnIstioCNIThatComesLater(t *testing.T) {
	n := newNode(t)
	n.startAgent()
	n.startZtunnel().AwaitSnapshots(t, 1)
	other := n.listenAsAnotherAgent()
	n.chainIstioCNI()
	harness.Must(t, other.SetDeadline(time.Now().Add(time.Minute)))
	conn, err := other.Accept()
	if err != nil {
		t.Fatalf("ztunnel has not connected to istio-cni's agent: %v", err)
	}
	harness.Must(t, conn.Close())
}

func (n *node) chained() error {
	if config := n.config(); !strings.Contains(config, "fairway-cni") {
		return fmt.Errorf("the configuration is %s", config)
	}
	return nil
}

func TestASocketInUseIsLeftAlone(t *testing.T) {
	n := newNode(t)
	other := n.listenAsAnotherAgent()
	running := n.createPod(n.ambient, "running").start()
	n.startAgent()
	n.agent.AwaitLog(t, "not listening for ztunnel.*another process listens")
	n.createPod(n.ambient, "new").newSandbox().wantRefusal(types.ErrTryAgainLater, "another node agent")
	n.wantSocketOf(other)
	running.wantUntouched("")

	harness.Must(t, other.Close())
	z := n.startZtunnel()
	running.awaitAnnotation(capture.RedirectionEnabled)
	n.awaitOnly(z, running)

	// An agent that comes later takes the socket. Stopping must not delete that one's.
	other = n.listenAsAnotherAgent()
	running.wantCaptured()
	harness.Must(t, n.agent.Stop(t))
	n.wantSocketOf(other)
}

func TestWrongPluginFolderStopsNoPod(t *testing.T) {
	n := newNode(t)
	wrong := t.TempDir()
	n.launchAgent("--cniBinDir=" + wrong)
	n.agent.AwaitLog(t, "not in the CNI chain")
	if err := n.ready(); err == nil || !strings.Contains(err.Error(), "node.cniBinDir (--cniBinDir) is "+wrong) {
		t.Errorf("readiness is %v", err)
	}
	if !slices.Contains(n.taints(), "cni.istio.io/not-ready") {
		t.Error("the start-up taint was lifted")
	}
	harness.Must(t, n.createPod(n.plain, "web").newSandbox().add())
}
