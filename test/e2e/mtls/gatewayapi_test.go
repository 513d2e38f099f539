package mtls

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

// The Gateway and its Secrets come from files here, and the backends from the cluster.
func TestGatewayAPI(t *testing.T) {
	ns, dir := cluster(t).Namespace(t), t.TempDir()
	write := func(name string, each ...string) {
		harness.ReplaceFile(t, filepath.Join(dir, name+".yaml"), documents(each...))
	}
	meta := func(name string) string { return "name: " + name + ", namespace: " + ns }
	object := func(kind, name, spec string) string {
		return fmt.Sprintf("{apiVersion: gateway.networking.k8s.io/v1, kind: %s, metadata: {%s}, spec: {%s}}", kind, meta(name), spec)
	}
	route := func(kind, name, parent, hostnames, rule string) string {
		return object(kind, name, fmt.Sprintf("parentRefs: [{name: door, %s}], %s rules: [{%s}]", parent, hostnames, rule))
	}
	toHostname := func(host string) string {
		return "backendRefs: [{group: networking.istio.io, kind: Hostname, name: " + host + ", port: 8443}]"
	}
	const toOne, toTwo = "backendRefs: [{name: one, port: 8080}]", "backendRefs: [{name: two, port: 8080}]"
	const terminate = "tls: {certificateRefs: [{name: wild}]}"

	ca, clientCA, outside := testpki.NewAuthority(t), testpki.NewAuthority(t), harness.NewPod(t)
	alice, stranger := clientCA.Issue("alice.example.org"), ca.Issue("alice.example.org")
	startTLSBackend(t, outside, 8443, "vault", ca.Issue("vault.example.com"), clientCA)
	upgrades := startUpgradeBackend(t)
	write("secret", tlsSecret(meta("wild"), ca.Issue("*.example.com"), ""), tlsSecret(meta("own"), alice, ""))
	policy := func(name, hostname string) string {
		return object("BackendTLSPolicy", name, "targetRefs: [{group: networking.istio.io, kind: ServiceEntry, name: "+name+"}], "+
			`validation: {hostname: `+hostname+`, caCertificateRefs: [{group: "", kind: ConfigMap, name: servers}]}`)
	}
	write("gateway",
		fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {%s}, data: {ca.crt: %q}}", meta("clients"), clientCA.Cert),
		fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {%s}, data: {ca.crt: %q}}", meta("servers"), ca.Cert),
		object("Gateway", "door", `gatewayClassName: fairway, tls: {backend: {clientCertificateRef: {name: own}}, frontend: {default: {}, perPort: [
  {port: 8443, tls: {validation: {caCertificateRefs: [{group: "", kind: ConfigMap, name: clients}]}}},
  {port: 9443, tls: {validation: {caCertificateRefs: [{group: "", kind: ConfigMap, name: clients}], mode: AllowInsecureFallback}}}]}},
listeners: [
  {name: any, port: 80, protocol: HTTP}, {name: own, port: 80, protocol: HTTP, hostname: own.example.com},
  {name: wild, port: 443, protocol: HTTPS, hostname: "*.example.com", `+terminate+`},
  {name: exact, port: 443, protocol: HTTPS, hostname: exact.example.com, `+terminate+`},
  {name: checked, port: 8443, protocol: HTTPS, `+terminate+`}, {name: lenient, port: 9443, protocol: HTTPS, `+terminate+`},
  {name: through, port: 7443, protocol: TLS, hostname: vault.example.com, tls: {mode: Passthrough}},
  {name: ended, port: 7443, protocol: TLS, hostname: "*.example.com", tls: {mode: Terminate, certificateRefs: [{name: wild}]}},
  {name: tcp, port: 9000, protocol: TCP}]`),
		tlsEntry(meta("raw"), "raw."+ns+".example", "TLS", outside), tlsEntry(meta("sockets"), "sockets."+ns+".example", "HTTP", upgrades),
		tlsEntry(meta("vault"), "vault."+ns+".example", "HTTPS", outside), policy("vault", "vault.example.com"),
		tlsEntry(meta("misnamed"), "misnamed."+ns+".example", "HTTPS", outside), policy("misnamed", "other.example.com"),
		route("HTTPRoute", "wide", "sectionName: any", `hostnames: ["*.example.com"],`, toOne),
		route("HTTPRoute", "narrow", "sectionName: any", "hostnames: [narrow.example.com],", "matches: [{path: {value: /two}}], "+toTwo),
		route("HTTPRoute", "vault", "sectionName: any", "hostnames: [vault.example.org],", toHostname("vault."+ns+".example")),
		route("HTTPRoute", "misnamed", "sectionName: any", "hostnames: [misnamed.example.org],", toHostname("misnamed."+ns+".example")),
		route("HTTPRoute", "sockets", "sectionName: any", "hostnames: [sockets.example.org],", toHostname("sockets."+ns+".example")),
		route("HTTPRoute", "wild", "sectionName: wild", "", toOne), route("HTTPRoute", "exact", "sectionName: exact", "", toTwo),
		route("HTTPRoute", "checked", "port: 8443", "", toOne), route("HTTPRoute", "lenient", "port: 9443", "", toOne),
		route("TLSRoute", "through", "sectionName: through", "hostnames: [vault.example.com],", toHostname("raw."+ns+".example")),
		route("TLSRoute", "ended", "sectionName: ended", "hostnames: [lines.example.com],", "backendRefs: [{name: one, port: 9000}]"),
		route("TCPRoute", "tcp", "sectionName: tcp", "", "backendRefs: [{name: two, port: 9000}]"),
	)
	m := startMesh(t, cluster(t).Namespace(t), "--configDir="+dir)
	m.startPlain(t, ns, "one")
	m.startPlain(t, ns, "two")
	const label = "gateway.networking.k8s.io/gateway-name: door"
	door := m.startGateway(t, ns, "door-fairway", label)
	plain := func(host, path string) echo.Call {
		return door.visit(visit{Request: echo.Request{Host: host, Path: path}, port: 80})
	}
	secure := func(port int, host string, client *testpki.Pair) echo.Call {
		return door.visit(visit{Request: toHost(host), port: port, roots: ca, client: client})
	}

	t.Run("a host falls through to wider routes, but not to another listener", func(t *testing.T) {
		harness.AwaitBackend(t, "two", plain("narrow.example.com:1234", "/two"))
		harness.AwaitBackend(t, "one", plain("narrow.example.com", "/other"))
		awaitStatus(t, http.StatusNotFound, plain("own.example.com", "/"))
	})
	t.Run("a request on another listener's connection gets 421", func(t *testing.T) {
		via := func(sni, host string) echo.Call {
			return door.visit(visit{Request: echo.Request{Host: host, H2C: true}, port: 443, roots: ca, sni: sni})
		}
		harness.AwaitBackend(t, "one", via("a.example.com", "b.example.com"))
		harness.AwaitBackend(t, "two", via("exact.example.com", "exact.example.com"))
		awaitStatus(t, http.StatusMisdirectedRequest, via("a.example.com", "exact.example.com"))
		awaitStatus(t, http.StatusMisdirectedRequest, via("exact.example.com", "a.example.com"))
		awaitStatus(t, http.StatusNotFound, via("exact.example.com", "example.org"))
	})
	t.Run("client certificates", func(t *testing.T) {
		harness.AwaitBackend(t, "one", secure(8443, "a.example.com", &alice))
		requireClosed(t, "it has no certificate", secure(8443, "a.example.com", nil))
		requireClosed(t, "its certificate is of another CA", secure(8443, "a.example.com", &stranger))
		for _, client := range []*testpki.Pair{&alice, &stranger, nil} {
			harness.AwaitBackend(t, "one", secure(9443, "a.example.com", client))
		}
	})
	t.Run("TLS passed through and ended on one port, and TCP", func(t *testing.T) {
		harness.AwaitBackend(t, "vault", secure(7443, "vault.example.com", &alice))
		harness.AwaitBackend(t, "one", door.visit(visit{Request: echo.Request{Protocol: echo.TCP, Host: "lines.example.com"}, port: 7443, roots: ca}))
		requireClosed(t, "no route has the name", secure(7443, "other.example.com", nil))
		harness.AwaitBackend(t, "two", door.visit(visit{Request: echo.Request{Protocol: echo.TCP}, port: 9000}))
	})
	t.Run("backend TLS with the Gateway's client certificate", func(t *testing.T) {
		if reply := harness.AwaitBackend(t, "vault", plain("vault.example.org", "/")); reply.SNI != "vault.example.com" {
			t.Errorf("the server name was %q", reply.SNI)
		}
		awaitStatus(t, http.StatusServiceUnavailable, plain("misnamed.example.org", "/"))
	})
	t.Run("WebSocket", func(t *testing.T) {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", harness.HostPort(door.ip, 80))
		harness.Must(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: sockets.example.org\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n")
		harness.Must(t, err)
		if answer, _ := io.ReadAll(conn); !strings.HasPrefix(string(answer), "HTTP/1.1 101") || !strings.HasSuffix(string(answer), "upgraded") {
			t.Errorf("the answer was %q", answer)
		}
	})
	t.Run("a file's Secret rotates without loss", func(t *testing.T) {
		load, rotated := harness.StartLoad(t, secure(443, "a.example.com", nil)), ca.Issue("*.example.com")
		write("secret", tlsSecret(meta("wild"), rotated, ""), tlsSecret(meta("own"), alice, ""))
		door.awaitCertificate(t, 443, ca, rotated)
		load.StopWithoutLoss(t)
	})
	t.Run("another account with the Gateway's label gets no key", func(t *testing.T) {
		m.Apply(t, ns, mayListSecrets("guest"))
		guest := m.startGateway(t, ns, "guest", label)
		harness.AwaitBackend(t, "one", guest.visit(visit{Request: toHost("a.example.com"), port: 80}))
		requireClosed(t, "it is not the Gateway's account", guest.visit(visit{Request: toHost("a.example.com"), port: 443, roots: ca}))
		if strings.Contains(guest.admin(t, "/config_dump"), "kubernetes-gateway://") {
			t.Error("it has, or waits for, a Secret")
		}
	})
	t.Run("a policy that targets the Gateway", func(t *testing.T) {
		m.Apply(t, ns, `{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: door}, spec: {action: DENY,
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: door}], rules: [{to: [{operation: {paths: [/admin]}}]}]}}`)
		awaitStatus(t, http.StatusForbidden, plain("a.example.com", "/x/../admin"))
		harness.AwaitBackend(t, "one", plain("a.example.com", "/"))
	})
}

// startUpgradeBackend agrees to one upgrade on port 8443, says "upgraded" and hangs up.
func startUpgradeBackend(t *testing.T) *harness.Pod {
	pod := harness.NewPod(t)
	listener := pod.Listen(t, ":8443")
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: "+request.Header.Get("Upgrade")+"\r\n\r\nupgraded")
		}
	}()
	return pod
}
