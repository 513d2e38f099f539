package mtls

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

// Every Service has these ports, and its pods listen on the same numbers.
const (
	httpPort  = 8080
	otherPort = 8081 // HTTP too
	grpcPort  = 7070
	tcpPort   = 9000
)

var protocols = map[int]echo.Protocol{httpPort: echo.HTTP, otherPort: echo.HTTP, grpcPort: echo.GRPC, tcpPort: echo.TCP}

// A workload's name is also that of its account, its Service and its label "app".
type workload struct {
	mesh            *mesh
	namespace, name string
	pod             *harness.Pod // nil for one in the test's own network
	ip              netip.Addr
	clusterIP       netip.Addr

	agent  *harness.Process
	dir    string // holds the agent's files
	status string // the agent's URL

	mayReject bool // the test means to provoke a NACK
	podToken  bool // its token names its pod
}

func (m *mesh) newPod(t testing.TB, namespace, name string) *workload {
	t.Helper()
	pod := harness.NewPod(t)
	return &workload{mesh: m, namespace: namespace, name: name, pod: pod, ip: pod.IP}
}

// startPlain starts a pod that is outside the mesh.
func (m *mesh) startPlain(t testing.TB, namespace, name string) *workload {
	t.Helper()
	w := m.newPod(t, namespace, name)
	w.serve(t)
	w.register(t, "disabled")
	return w
}

// startInjected starts a pod with a sidecar. The arguments are the agent's.
func (m *mesh) startInjected(t *testing.T, namespace, name string, args ...string) *workload {
	t.Helper()
	w := m.newPod(t, namespace, name)
	w.serve(t)
	w.inject(t, nil, args...)
	return w
}

func (w *workload) serve(t testing.TB) {
	for port, protocol := range protocols {
		harness.StartBackend(t, harness.BackendOptions{Name: w.name, Protocol: protocol, Address: fmt.Sprint(":", port), Pod: w.pod})
	}
}

func (w *workload) inject(t testing.TB, env []string, args ...string) {
	t.Helper()
	w.injectAs(t, "istio", env, args...)
}

// injectAs is inject with another TLS mode, which further labels may follow in flow style.
func (w *workload) injectAs(t testing.TB, tlsMode string, env []string, args ...string) {
	t.Helper()
	w.register(t, tlsMode)
	sidecar.Redirect(t, w.pod, func(plan *capture.SidecarPlan) { plan.DNS = slices.Contains(args, "--dnsCapture") })
	if !slices.Contains(args, "--protocol=sotw") {
		args = append([]string{sidecar.LazyFlag(t)}, args...)
	}
	w.launchAgent(t, env, args...)
	w.awaitReady(t)
}

// register stores the workload's Pod, Service and EndpointSlice.
func (w *workload) register(t testing.TB, tlsMode string) {
	t.Helper()
	ports := fmt.Sprintf("[{name: http, port: %d}, {name: http-other, port: %d}, {name: grpc, port: %d}, {name: tcp, port: %d}]",
		httpPort, otherPort, grpcPort, tcpPort)
	w.mesh.Apply(t, w.namespace, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s, security.istio.io/tlsMode: %[2]s}}
spec: {serviceAccountName: %[1]s, containers: [{name: app, image: app}]}
status: {phase: Running, podIP: %[3]s, podIPs: [{ip: %[3]s}], conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {selector: {app: %[1]s}, ports: %[4]s}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: %[1]s, labels: {kubernetes.io/service-name: %[1]s}}
addressType: IPv4
ports: %[4]s
endpoints: [{addresses: [%[3]s], targetRef: {kind: Pod, namespace: %[5]s, name: %[1]s}}]
`, w.name, tlsMode, w.ip, ports, w.namespace))
	w.readClusterIP(t)
}

func (w *workload) readClusterIP(t testing.TB) {
	t.Helper()
	service, err := w.mesh.Client.CoreV1().Services(w.namespace).Get(t.Context(), w.name, metav1.GetOptions{})
	harness.Must(t, err)
	w.clusterIP = netip.MustParseAddr(service.Spec.ClusterIP)
}

// asProxy has the sidecar's group, which the redirection lets pass, and stays root, who can read the test's files.
var asProxy = syscall.SysProcAttr{Credential: &syscall.Credential{Gid: capture.ProxyGID}}

func (w *workload) launchAgent(t testing.TB, env []string, args ...string) {
	t.Helper()
	dir, status := harness.SocketDir(t), harness.HostPort(w.ip, capture.HealthPort)
	w.dir, w.status = dir, "http://"+status
	if w.podToken {
		harness.ReplaceFile(t, w.file("token"), w.mesh.PodToken(t, w.namespace, w.name, w.name, "istio-ca"))
	} else {
		harness.ReplaceFile(t, w.file("token"), w.mesh.Token(t, w.namespace, w.name, "istio-ca"))
	}
	harness.ReplaceFile(t, w.file("roots"), w.mesh.roots(t))
	w.agent = harness.Start(t, harness.Command{Path: harness.Binary(t, "fairway"), Pod: w.pod, Env: env, Attr: asProxy, Args: slices.Concat([]string{
		"agent", "--name=" + w.name, "--namespace=" + w.namespace, "--serviceAccount=" + w.name, "--ip=" + w.ip.String(), "--labels=app=" + w.name,
		"--discoveryAddr=" + w.mesh.address, "--discoveryName=fairway." + w.mesh.namespace + ".svc",
		"--tokenFile=" + w.file("token"), "--rootCert=" + w.file("roots"), "--dir=" + dir, "--statusAddr=" + status,
		"--envoy=" + harness.Program(t, "envoy"), "--concurrency=1",
	}, args)})
	t.Cleanup(func() {
		for line := range strings.Lines(w.agent.Log()) {
			if strings.Contains(line, " rejected") && !w.mayReject {
				t.Errorf("%s: %s", w.name, line)
			}
		}
	})
}

func (w *workload) file(name string) string { return filepath.Join(w.dir, name) }

func (w *workload) ready() error {
	_, err := harness.Get(w.status + "/healthz/ready")
	return err
}

func (w *workload) awaitReady(t testing.TB) {
	t.Helper()
	w.agent.Await(t, w.name+" to be ready", w.ready)
}

// admin returns a page of Envoy's admin interface.
func (w *workload) admin(t testing.TB, path string) string {
	t.Helper()
	page, err := w.pod.Get("http://127.0.0.1:15000" + path)
	harness.Must(t, err)
	return page
}

func (w *workload) identity() string {
	return "spiffe://cluster.local/ns/" + w.namespace + "/sa/" + w.name
}

func (w *workload) host() string { return w.name + "." + w.namespace + ".svc.cluster.local" }

// call is a request to a port of another workload's Service.
func (w *workload) call(to *workload, port int) echo.Call {
	return w.request(to.host(), to.clusterIP, port).Do
}

func (w *workload) request(host string, ip netip.Addr, port int) echo.Request {
	return echo.Request{Protocol: protocols[port], Host: host, Address: harness.HostPort(ip, port), Dial: w.pod.DialContext}
}

// plaintext is a request from outside the mesh, straight to the pod.
func (w *workload) plaintext(port int) echo.Call {
	return echo.Request{Protocol: protocols[port], Address: harness.HostPort(w.ip, port)}.Do
}

// awaitPeer waits for an HTTP or gRPC call to arrive with a client's identity, or with none.
func awaitPeer(t *testing.T, identity string, call echo.Call) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("a request from %q", identity), func() error {
		reply, err := call.Once(t.Context())
		if err != nil {
			return err
		}
		if _, got, _ := strings.Cut(reply.Header.Get("X-Forwarded-Client-Cert"), "URI="); got != identity {
			return fmt.Errorf("it came from %q", got)
		}
		return nil
	})
}

func awaitRefusal(t *testing.T, call echo.Call) {
	t.Helper()
	harness.Eventually(t, "a refusal", func() error {
		if _, err := call.Once(t.Context()); err == nil {
			return errors.New("the request was answered")
		}
		return nil
	})
}

// peerAuthentication returns a policy with a spec in flow style.
func peerAuthentication(name, spec string) string {
	return "{apiVersion: security.istio.io/v1, kind: PeerAuthentication, metadata: {name: " + name + "}, spec: {" + spec + "}}"
}

const strict = "mtls: {mode: STRICT}"
