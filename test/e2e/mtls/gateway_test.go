package mtls

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

// startGateway starts a pod that runs the agent as a gateway. Its labels are in flow style.
func (m *mesh) startGateway(t *testing.T, namespace, name, labels string, args ...string) *workload {
	t.Helper()
	w := m.newPod(t, namespace, name)
	m.Apply(t, namespace, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s, %[2]s}}
spec: {serviceAccountName: %[1]s, containers: [{name: app, image: app}]}
status: {phase: Running, podIP: %[3]s, podIPs: [{ip: %[3]s}], conditions: [{type: Ready, status: "True"}]}`, name, labels, w.ip))
	w.launchAgent(t, nil, append(args, "--router")...)
	w.awaitReady(t)
	return w
}

// mayListSecrets is what Istio's rule asks of a proxy's account.
func mayListSecrets(account string) string {
	return fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: %[1]s}
rules: [{apiGroups: [""], resources: [secrets], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}
subjects: [{kind: ServiceAccount, name: %[1]s}]`, account)
}

// tlsSecret returns a Secret. Its metadata is in flow style.
func tlsSecret(metadata string, pair testpki.Pair, roots string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {%s}, stringData: {tls.crt: %q, tls.key: %q, ca.crt: %q}}", metadata, pair.Cert, pair.Key, roots)
}

// istio returns an object of Istio's networking API, with a spec in flow style.
func istio(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: networking.istio.io/v1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
}

func documents(each ...string) string { return "---\n" + strings.Join(each, "\n---\n") }

// A visit is a request from outside to a gateway's port.
type visit struct {
	echo.Request
	port   int
	roots  *testpki.Authority // nil for no TLS of the visitor's own
	sni    string             // the host by default
	client *testpki.Pair
}

func (w *workload) visit(v visit) echo.Call {
	v.Address = harness.HostPort(w.ip, v.port)
	if v.roots == nil {
		return v.Do
	}
	config := &tls.Config{RootCAs: v.roots.Pool(), ServerName: cmp.Or(v.sni, v.Host)}
	if v.client != nil { // whichever CAs the server asks for
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &v.client.TLS, nil }
	}
	if v.H2C {
		config.NextProtos = []string{"h2"}
	}
	v.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, network, address)
		return struct{ net.Conn }{conn}, err // as plaintext, for the HTTP client
	}
	return v.Do
}

func toHost(host string) echo.Request { return echo.Request{Host: host} }

func awaitStatus(t *testing.T, want int, call echo.Call) (header http.Header) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("status ", want), func() error {
		_, err := call.Once(t.Context())
		if status, ok := errors.AsType[*echo.StatusError](err); ok && status.Code == want {
			header = status.Header
			return nil
		}
		return cmp.Or(err, errors.New("status 200"))
	})
	return header
}

// requireClosed fails unless a call gets no answer at all.
func requireClosed(t *testing.T, why string, call echo.Call) {
	t.Helper()
	_, err := call.Once(t.Context())
	if _, answered := errors.AsType[*echo.StatusError](err); err == nil || answered {
		t.Errorf("%s, but the request was answered: %v", why, err)
	}
}

// awaitCertificate waits for a port to present a certificate.
func (w *workload) awaitCertificate(t *testing.T, port int, roots *testpki.Authority, want testpki.Pair) {
	t.Helper()
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots.Pool(), ServerName: want.TLS.Leaf.DNSNames[0]}}
	harness.Eventually(t, "the certificate", func() error {
		conn, err := dialer.DialContext(t.Context(), "tcp", harness.HostPort(w.ip, port))
		if err != nil {
			return err
		}
		defer conn.Close()
		if !conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Equal(want.TLS.Leaf) {
			return errors.New("it presents another")
		}
		return nil
	})
}

// startTLSBackend serves HTTPS on a port of a pod. With clients, it demands a certificate of theirs.
func startTLSBackend(t *testing.T, pod *harness.Pod, port int, name string, pair testpki.Pair, clients *testpki.Authority) {
	config := &tls.Config{Certificates: []tls.Certificate{pair.TLS}}
	if clients != nil {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, clients.Pool()
	}
	server := &http.Server{Handler: echo.Handler(name)}
	go server.Serve(tls.NewListener(pod.Listen(t, fmt.Sprint(":", port)), config)) //nolint:errcheck // It ends with Close.
	t.Cleanup(func() { _ = server.Close() })
}

// tlsEntry returns a ServiceEntry for port 8443 of a pod. Its metadata is in flow style.
func tlsEntry(metadata, host, protocol string, pod *harness.Pod) string {
	return fmt.Sprintf(`{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {%s}, spec: {hosts: [%s], resolution: STATIC,
  ports: [{name: main, number: 8443, protocol: %s}], endpoints: [{address: %s}]}}`, metadata, host, protocol, pod.IP)
}

// keyText is a line from the middle of a key.
func keyText(pair testpki.Pair) string { return strings.Split(pair.Key, "\n")[2] }
