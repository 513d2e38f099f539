package mtls

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

func TestProbesPassUnderStrict(t *testing.T) {
	t.Parallel()
	m := sharedMesh(t)
	namespace := m.Namespace(t)
	m.Apply(t, namespace, peerAuthentication("default", strict))
	probes := fmt.Sprintf(`ISTIO_KUBE_APP_PROBERS={
		"/http": {"httpGet": {"port": %d}}, "/grpc": {"grpc": {"port": %d}}, "/tcp": {"tcpSocket": {"port": %d}},
		"/unwell": {"httpGet": {"port": %[1]d, "path": "/?status=500"}}, "/closed": {"tcpSocket": {"port": 1}}}`, httpPort, grpcPort, tcpPort)
	for _, family := range []string{"ipv4", "ipv6"} {
		t.Run(family, func(t *testing.T) {
			w := m.newPod(t, namespace, family)
			if family == "ipv6" {
				harness.RequireIPv6(t)
				w.ip = w.pod.IPv6
			}
			w.serve(t)
			sidecar.Redirect(t, w.pod)
			w.launchAgent(t, []string{probes})
			w.awaitReady(t)
			awaitRefusal(t, w.plaintext(httpPort))
			for path, passes := range map[string]bool{"/http": true, "/grpc": true, "/tcp": true, "/unwell": false, "/closed": false} {
				if _, err := harness.Get(w.status + path); (err == nil) != passes {
					t.Errorf("%s: want a pass %v, got %v", path, passes, err)
				}
			}
		})
	}
}

func TestSIGTERMWaitsForRequestsButNotForIdleClients(t *testing.T) {
	t.Parallel()
	m := sharedMesh(t)
	namespace := m.Namespace(t)
	other, w := m.startPlain(t, namespace, "other"), m.newPod(t, namespace, "web")
	arrived, release := make(chan struct{}), make(chan struct{})
	application := &http.Server{Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(arrived)
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
		echo.Handler(w.name).ServeHTTP(rw, r)
	})}
	listener := w.pod.Listen(t, fmt.Sprint(":", httpPort))
	go func() { _ = application.Serve(listener) }()
	defer application.Close()
	w.inject(t, nil, "--minDrain=0s", "--maxDrain=1h")
	address := harness.HostPort(w.ip, httpPort)
	harness.AwaitBackend(t, "other", w.call(other, httpPort))
	if response := getAndLinger(t, address); response.Close {
		t.Error("a client was asked to leave before the drain")
	}

	slow := make(chan error, 1)
	go func() {
		_, err := echo.Request{Address: address, Path: "/slow"}.Do(t.Context())
		slow <- err
	}()
	select {
	case <-arrived:
	case err := <-slow:
		t.Fatal(err)
	}
	w.agent.Signal(syscall.SIGTERM)
	w.agent.AwaitLog(t, "msg=draining")
	if err := w.ready(); err == nil || !strings.Contains(err.Error(), "shutting down") {
		t.Errorf("readiness while draining: %v", err)
	}
	if response := getAndLinger(t, address); !response.Close {
		t.Error("a late client was not asked to leave")
	}
	harness.AwaitBackend(t, "other", w.call(other, httpPort))

	close(release)
	harness.Must(t, <-slow)
	harness.Must(t, w.agent.Wait(t))
}

func TestPreStopHookAsksClientsToLeave(t *testing.T) {
	t.Parallel()
	m := sharedMesh(t)
	w := m.startInjected(t, m.Namespace(t), "web", "--minDrain=0s", "--maxDrain=1h")
	_, err := harness.Command{Path: harness.Binary(t, "fairway"), Args: []string{"agent", "drain"}, Pod: w.pod, Attr: asProxy}.Output(t.Context())
	harness.Must(t, err)
	if response := getAndLinger(t, harness.HostPort(w.ip, httpPort)); !response.Close {
		t.Error("the client was not asked to leave")
	}
	harness.Must(t, w.agent.Stop(t))
	w.agent.AwaitLog(t, "msg=drained")
}

// getAndLinger makes a request on a connection that then stays open, unless the server ends it.
func getAndLinger(t *testing.T, address string) *http.Response {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	harness.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: web\r\n\r\n")
	harness.Must(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	harness.Must(t, err)
	_, err = echo.ReadResponse(response)
	harness.Must(t, err)
	return response
}

func TestAgentOutlastsABadTokenButNotEnvoy(t *testing.T) {
	t.Parallel()
	m := sharedMesh(t)
	w := m.newPod(t, m.Namespace(t), "web")
	token := harness.WriteFile(t, "token", m.Token(t, w.namespace, w.name, "another-audience"))
	w.launchAgent(t, nil, "--tokenFile="+token)
	w.agent.AwaitLog(t, "cannot get a workload certificate.*Unauthenticated")
	if err := w.ready(); err == nil || !strings.Contains(err.Error(), "no certificate yet") {
		t.Errorf("readiness without a certificate: %v", err)
	}
	harness.ReplaceFile(t, token, m.Token(t, w.namespace, w.name, "istio-ca"))
	w.awaitReady(t)

	w.agent.Restart(t) // by SIGKILL, which must take Envoy along and leaves the sockets behind
	w.awaitReady(t)

	quit := echo.Request{Address: "127.0.0.1:15000", Method: http.MethodPost, Path: "/quitquitquit", Dial: w.pod.DialContext}
	_, _ = quit.Do(t.Context()) // the answer is not a backend's
	if err := w.agent.Wait(t); err == nil || !strings.Contains(w.agent.Log(), "envoy exited without being asked to") {
		t.Errorf("the agent ended with %v", err)
	}
}

func TestInitCheckHoldsAnUncapturedPod(t *testing.T) {
	t.Parallel()
	pod, agentCopy := harness.NewPod(t), filepath.Join(t.TempDir(), "fairway")
	check := func(timeout string) error {
		args := []string{"agent", "preflight", "--ip=" + pod.IP.String(), "--copyTo=" + agentCopy, "--timeout=" + timeout}
		if pod.IPv6.IsValid() {
			args = append(args, "--ip="+pod.IPv6.String())
		}
		_, err := harness.Command{Path: harness.Binary(t, "fairway"), Args: args, Pod: pod, Attr: asProxy}.Output(t.Context())
		return err
	}
	err := check("500ms")
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 126 || !strings.Contains(err.Error(), "not redirected") {
		t.Fatalf("without rules: %v", err)
	}
	sidecar.Redirect(t, pod)
	harness.Must(t, check("1m"))
	_, err = harness.Command{Path: agentCopy, Args: []string{"agent", "--help"}}.Output(t.Context())
	harness.Must(t, err)
}
