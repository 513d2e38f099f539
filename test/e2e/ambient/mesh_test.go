// Package ambient_test runs ambient mode on a real kubelet, installed from the chart. If ZTUNNEL names
// a ztunnel binary, that runs as the chart's DaemonSet. Otherwise a stand-in takes its place, and the
// tests that need traffic to be carried are skipped.
package ambient_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"regexp"
	"testing"

	"google.golang.org/grpc/credentials"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/node"
	"github.com/fairway-mesh/fairway/internal/testing/harness/standin"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

const (
	system       = "istio-system"
	agentPods    = "app.kubernetes.io/name=fairway-node"
	ztunnelPods  = "app.kubernetes.io/name=ztunnel"
	ztunnelImage = "localhost/ztunnel:test"
)

var cluster = harness.Shared(func(t testing.TB) *node.Node {
	n := node.Start(t)
	n.LoadFairway(t)
	args := []string{"--set=controlPlane.replicas=1,sidecar.resources.requests.cpu=10m"}
	if realZtunnel() {
		n.Load(t, node.ProgramImage(t, ztunnelImage, "ztunnel", harness.Peer(t, "ztunnel")))
		args = append(args, "--set=ztunnel.enabled=true", "--set=ztunnel.image="+ztunnelImage)
	}
	n.InstallChart(t, args...) // waits for ztunnel to be ready too
	harness.Eventually(t, "the API server to trust the webhooks", func() error { return n.TryApply(t.Context(), "default", strict) })
	return n
})

func realZtunnel() bool { return os.Getenv("ZTUNNEL") != "" }

// A mesh is one test's view of the cluster.
type mesh struct {
	*node.Node
	t              *testing.T
	ambient, plain string           // namespaces
	standIn        *standin.Ztunnel // nil beside a real ztunnel
	external       *harness.Backend // on the node
}

func newMesh(t *testing.T) *mesh {
	n := cluster(t)
	m := &mesh{Node: n, t: t, ambient: n.Namespace(t), plain: n.Namespace(t)}
	m.label(m.ambient, capture.DataplaneAmbient)
	m.external = harness.StartBackend(t, harness.BackendOptions{Name: "external", Address: harness.HostPort(harness.HostIP, 0)})
	m.startStandIn()
	t.Cleanup(func() {
		for _, namespace := range []string{m.ambient, m.plain} {
			n.Delete(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+namespace+"}}")
		}
	})
	return m
}

func (m *mesh) startStandIn() {
	if !realZtunnel() {
		m.standIn = standin.Start(m.t, m.Path("/var/run/ztunnel/ztunnel.sock"))
		m.standIn.AwaitSnapshots(m.t, 1)
	}
}

func (m *mesh) label(namespace, mode string) {
	m.Apply(m.t, "", fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {istio.io/dataplane-mode: %q}}}`, namespace, mode))
}

// deploy makes a pod that answers HTTP on 8080 and has a readiness probe there, and a Service and a
// service account of the same name. Extra lines join the pod's spec.
func (m *mesh) deploy(namespace, name, extra string) {
	m.Apply(m.t, namespace, fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {app: %[1]s}, ports: [{name: http, port: 80, targetPort: 8080}]}}`, name))
	harness.Eventually(m.t, "the pod to be admitted", func() error { // the API server's cache of accounts may lag
		return m.TryApply(m.t.Context(), namespace, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s}}
spec:
  serviceAccountName: %[1]s
  terminationGracePeriodSeconds: 1
  containers:
  - name: app
    image: %[2]s
    command: [testapp, serve, %[1]s, "http=:8080"]
    readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1, timeoutSeconds: 10}
  %[3]s`, name, node.TestImage, extra))
	})
}

func (m *mesh) await(namespace, name string) *corev1.Pod {
	m.t.Helper()
	return m.AwaitPod(m.t, namespace, "app="+name)
}

func (m *mesh) awaitAnnotation(pod *corev1.Pod, want string) {
	m.t.Helper()
	harness.Eventually(m.t, "the annotation of "+pod.Name, func() error {
		current, err := m.Client.CoreV1().Pods(pod.Namespace).Get(m.t.Context(), pod.Name, metav1.GetOptions{})
		if got := current.Annotations[capture.RedirectionAnnotation]; err == nil && got != want {
			return fmt.Errorf("it is %q, want %q", got, want)
		}
		return err
	})
}

// awaitCaptured calls from a pod to the node, and wants ztunnel or its stand-in to have had the connection.
func (m *mesh) awaitCaptured(pod *corev1.Pod) {
	m.t.Helper()
	target := harness.StartBackend(m.t, harness.BackendOptions{Name: "target", Address: harness.HostPort(harness.HostIP, 0)})
	call := m.CallFrom(pod, echo.Request{Address: target.Address.String()})
	if m.standIn != nil {
		harness.AwaitBackend(m.t, standin.Name(pod.Name, capture.OutboundPort), call)
		return
	}
	harness.AwaitBackend(m.t, "target", call)
	m.awaitAccessLog(`src.workload="`+pod.Name+`"`, "dst.addr="+target.Address.String())
}

// awaitAccessLog waits for a line of the real ztunnel's that has these texts, in order.
func (m *mesh) awaitAccessLog(texts ...string) {
	m.t.Helper()
	pattern := "access"
	for _, text := range texts {
		pattern += ".*" + regexp.QuoteMeta(text)
	}
	line := regexp.MustCompile(pattern)
	harness.Eventually(m.t, "ztunnel to log "+pattern, func() error {
		if !line.MatchString(m.Logs(m.t, m.AwaitPod(m.t, system, ztunnelPods), "ztunnel")) {
			return errors.New("no such line")
		}
		return nil
	})
}

func (m *mesh) agentMetric(name string, labels ...string) float64 {
	exposition, err := harness.Get("http://" + harness.HostPort(harness.HostIP, 15016) + "/metrics")
	harness.Must(m.t, err)
	return harness.SumMetric(exposition, name, labels...)
}

// connectXDS subscribes on the control plane's TLS port, with a token of ztunnel's account.
func (m *mesh) connectXDS() *xdstest.Client {
	roots := x509.NewCertPool()
	harness.Eventually(m.t, "the mesh's roots", func() error {
		published, err := m.Client.CoreV1().ConfigMaps(system).Get(m.t.Context(), "istio-ca-root-cert", metav1.GetOptions{})
		roots.AppendCertsFromPEM([]byte(published.Data["root-cert.pem"]))
		return err
	})
	service, err := m.Client.CoreV1().Services(system).Get(m.t.Context(), "fairway", metav1.GetOptions{})
	harness.Must(m.t, err)
	return standin.ConnectXDS(m.t, standin.XDSOptions{
		Address:   service.Spec.ClusterIP + ":15012",
		TLS:       credentials.NewTLS(&tls.Config{RootCAs: roots, ServerName: "fairway." + system + ".svc", MinVersion: tls.VersionTLS13}),
		Token:     m.Token(m.t, system, "ztunnel", "istio-ca"),
		Namespace: system, Node: node.Name,
	})
}
