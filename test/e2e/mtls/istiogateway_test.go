package mtls

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

func httpTo(name, hosts, destination string) string {
	return istio("VirtualService", name, fmt.Sprintf("gateways: [door], hosts: [%s], http: [{route: [{destination: {%s}}]}]", hosts, destination))
}

func TestIstioGateway(t *testing.T) {
	m := sharedMesh(t)
	ns := m.Namespace(t)
	m.startInjected(t, ns, "web")
	plain := m.startPlain(t, ns, "plain")
	ca, clientCA := testpki.NewAuthority(t), testpki.NewAuthority(t)
	pair, onDisk := ca.Issue("*.example.com"), ca.Issue("files.example.com")
	alice, stranger := clientCA.Issue("alice.example.org"), ca.Issue("alice.example.org")
	startTLSBackend(t, plain.pod, 8443, "vault", ca.Issue("vault.example.com"), nil)
	const toWeb, toPlain = "host: web, port: {number: 8080}", "host: plain, port: {number: 8080}"

	m.Apply(t, ns, documents(
		peerAuthentication("default", strict), mayListSecrets("door"), tlsSecret("name: wild", pair, clientCA.Cert),
		tlsEntry("name: vault", "vault."+ns+".example", "TLS", plain.pod),
		"{apiVersion: v1, kind: Service, metadata: {name: door}, spec: {selector: {app: door}, ports: [{name: http, port: 80, targetPort: 8080}]}}",
		istio("Gateway", "door", fmt.Sprintf(`selector: {team: %s}, servers: [
  {port: {number: 80, name: http, protocol: HTTP}, hosts: ["./*.example.com"]},
  {port: {number: 80, name: old, protocol: HTTP}, hosts: [old.example.com], tls: {httpsRedirect: true}},
  {port: {number: 443, name: simple, protocol: HTTPS}, hosts: ["*.example.com"], tls: {mode: SIMPLE, credentialName: wild}},
  {port: {number: 443, name: mutual, protocol: HTTPS}, hosts: [mutual.example.com], tls: {mode: MUTUAL, credentialName: wild}},
  {port: {number: 443, name: optional, protocol: HTTPS}, hosts: [optional.example.com], tls: {mode: OPTIONAL_MUTUAL, credentialName: wild}},
  {port: {number: 443, name: late, protocol: HTTPS}, hosts: [late.example.com], tls: {mode: SIMPLE, credentialName: late}},
  {port: {number: 443, name: files, protocol: HTTPS}, hosts: [files.example.com], tls: {mode: SIMPLE, serverCertificate: %q, privateKey: %q}},
  {port: {number: 443, name: through, protocol: TLS}, hosts: [vault.example.com], tls: {mode: PASSTHROUGH}},
  {port: {number: 443, name: ended, protocol: TLS}, hosts: [lines.example.com], tls: {mode: SIMPLE, credentialName: wild, minProtocolVersion: TLSV1_3}},
  {port: {number: 9000, name: tcp, protocol: TCP}, hosts: ["*"]}]`,
			ns, harness.WriteFile(t, "chain.pem", onDisk.Cert), harness.WriteFile(t, "key.pem", onDisk.Key))),
		httpTo("web", "web.example.com, mutual.example.com, optional.example.com, late.example.com, files.example.com", toWeb),
		httpTo("plain", "plain.example.com", toPlain),
		httpTo("grpc", "grpc.example.com", "host: web, port: {number: 7070}"),
		istio("VirtualService", "vault", `gateways: [door], hosts: [vault.example.com],
  tls: [{match: [{sniHosts: [vault.example.com]}], route: [{destination: {host: vault.`+ns+`.example}}]}]`),
		istio("VirtualService", "lines", "gateways: [door], hosts: [lines.example.com], tcp: [{route: [{destination: {host: web, port: {number: 9000}}}]}]"),
	))
	door := m.startGateway(t, ns, "door", "team: "+ns)
	https := func(host string, client *testpki.Pair) echo.Call {
		return door.visit(visit{Request: toHost(host), port: 443, roots: ca, client: client})
	}

	t.Run("HTTP reaches a STRICT service on the Service's target port", func(t *testing.T) {
		awaitPeer(t, door.identity(), door.visit(visit{Request: toHost("web.example.com:80"), port: 8080}))
		harness.AwaitBackend(t, "web", door.visit(visit{Request: echo.Request{Protocol: echo.GRPC, Host: "grpc.example.com"}, port: 8080}))
		awaitStatus(t, http.StatusNotFound, door.visit(visit{Request: toHost("other.example.com"), port: 8080}))
		header := awaitStatus(t, http.StatusMovedPermanently, door.visit(visit{Request: echo.Request{Host: "old.example.com", Path: "/a"}, port: 8080}))
		if got := header.Get("Location"); got != "https://old.example.com/a" {
			t.Errorf("redirected to %q", got)
		}
	})
	t.Run("a client's own forwarded and Envoy headers are dropped", func(t *testing.T) {
		claims := http.Header{}
		for _, name := range []string{
			"X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Forwarded-Ssl", "X_Forwarded_For", "X-Real-Ip", "Forwarded",
			"X-Envoy-Decorator-Operation", "X-Envoy-Peer-Metadata", "X-Forwarded-Client-Cert",
		} {
			claims.Set(name, "192.0.2.7")
		}
		reply := harness.AwaitBackend(t, "plain", door.visit(visit{Request: echo.Request{Host: "plain.example.com", Path: "/a/../b", Header: claims}, port: 8080}))
		if got := fmt.Sprint(reply.Header); strings.Contains(got, "192.0.2.7") || reply.Header.Get("X-Forwarded-Proto") != "http" || reply.Path != "/b" {
			t.Errorf("the backend got %s with %s", reply.Path, got)
		}
	})
	t.Run("servers on one port end TLS each in its own way", func(t *testing.T) {
		harness.AwaitBackend(t, "web", https("web.example.com", nil))
		harness.AwaitBackend(t, "web", https("mutual.example.com", &alice))
		requireClosed(t, "MUTUAL wants a certificate", https("mutual.example.com", nil))
		requireClosed(t, "MUTUAL wants one of its CA", https("mutual.example.com", &stranger))
		harness.AwaitBackend(t, "web", https("optional.example.com", nil))
		requireClosed(t, "OPTIONAL_MUTUAL checks what is presented", https("optional.example.com", &stranger))
		door.awaitCertificate(t, 443, ca, onDisk)
		harness.AwaitBackend(t, "vault", https("vault.example.com", nil))
		harness.AwaitBackend(t, "web", door.visit(visit{Request: echo.Request{Protocol: echo.TCP, Host: "lines.example.com"}, port: 443, roots: ca}))
		harness.AwaitBackend(t, "web", door.visit(visit{Request: echo.Request{Protocol: echo.TCP}, port: 9000}))
	})
	t.Run("a missing Secret fails its own server until it comes", func(t *testing.T) {
		requireClosed(t, "it has no certificate", https("late.example.com", nil))
		m.discovery.AwaitLog(t, `Gateway.*`+ns+`/door.*spec.servers\[5\].tls.*Secret `+ns+`/late`)
		late := tlsSecret("name: late", ca.Issue("late.example.com"), "")
		m.Apply(t, ns, late)
		harness.AwaitBackend(t, "web", https("late.example.com", nil))
		m.Delete(t, ns, late)
		awaitRefusal(t, https("late.example.com", nil))
	})
	t.Run("no request is lost to a rotation, a route change or a restart", func(t *testing.T) {
		drains := func() string { return door.admin(t, "/stats?filter=^listener_manager.listener_(modified|in_place)") }
		before, load := drains(), harness.StartLoad(t, https("plain.example.com", nil))
		pair = ca.Issue("*.example.com")
		m.Apply(t, ns, tlsSecret("name: wild", pair, clientCA.Cert))
		door.awaitCertificate(t, 443, ca, pair)
		for _, step := range [][2]string{{"web", "host: web, port: {number: 8081}"}, {"plain", "host: plain, port: {number: 8081}"}, {"plain", toPlain}} {
			m.Apply(t, ns, httpTo("plain", "plain.example.com", step[1]))
			load.AwaitBackend(t, step[0])
		}
		m.discovery.Restart(t)
		m.discovery.AwaitReady(t)
		m.Apply(t, ns, httpTo("plain", "plain.example.com", toWeb))
		load.AwaitBackend(t, "web")
		load.StopWithoutLoss(t)
		if after := drains(); after != before {
			t.Errorf("a listener changed: %s became %s", before, after)
		}
	})
	t.Run("a proxy that is not entitled gets no key", func(t *testing.T) {
		guest := m.startGateway(t, ns, "guest", "team: "+ns, "--numTrustedProxies=1")
		forwarded := echo.Request{Host: "web.example.com", Header: http.Header{"X-Forwarded-Proto": {"https"}}}
		if reply := harness.AwaitBackend(t, "web", guest.visit(visit{Request: forwarded, port: 80})); reply.Header.Get("X-Forwarded-Proto") != "https" {
			t.Errorf("a trusted proxy's header became %q", reply.Header.Get("X-Forwarded-Proto"))
		}
		requireClosed(t, "its account may not list Secrets", guest.visit(visit{Request: toHost("web.example.com"), port: 443, roots: ca}))
		if dump := guest.admin(t, "/config_dump"); strings.Contains(dump, "kubernetes://wild") {
			t.Error("it has, or waits for, the Secret")
		}
		m.discovery.AwaitLog(t, "service account "+ns+"/guest may not list")
	})
	t.Run("no key is shown", func(t *testing.T) {
		shown := harness.Fairway(t, "config", "door."+ns, "--server="+m.discovery.Address(t, "monitoringAddr"), "--output=json")
		if !strings.Contains(shown, "kubernetes://wild") || strings.Contains(shown, "private_key") {
			t.Errorf("want the Secret's name and no key in:\n%s", shown)
		}
		places := map[string]string{"the control plane's log": m.discovery.Log(), "the agent's log": door.agent.Log()}
		for _, route := range []string{"config?proxy=door." + ns, "status", "check"} { // all that the page is made of
			answer, err := harness.Get("http://" + m.discovery.Address(t, "monitoringAddr") + "/debug/fairway/" + route)
			harness.Must(t, err)
			places[route] = answer
		}
		for place, text := range places {
			if strings.Contains(text, keyText(pair)) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(pair.Key))) {
				t.Errorf("%s has the key", place)
			}
		}
	})
	t.Run("a policy that selects the gateway guards HTTP and TCP", func(t *testing.T) {
		m.Apply(t, ns, `{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: door}, spec: {selector: {matchLabels: {app: door}},
  rules: [{to: [{operation: {hosts: [web.example.com]}}]}]}}`)
		awaitStatus(t, http.StatusForbidden, https("plain.example.com", nil))
		harness.AwaitBackend(t, "web", https("web.example.com", nil))
		awaitRefusal(t, door.visit(visit{Request: echo.Request{Protocol: echo.TCP}, port: 9000}))
	})
}

func TestEgressGateway(t *testing.T) {
	m := sharedMesh(t)
	ns := m.Namespace(t)
	ca, outside, host := testpki.NewAuthority(t), harness.NewPod(t), "bank."+ns+".example"
	startTLSBackend(t, outside, 8443, "bank", ca.Issue(host), ca)
	m.Apply(t, ns, documents(mayListSecrets("exit"), mayListSecrets("client"), tlsSecret("name: bank", ca.Issue("us.example"), ca.Cert)))
	client, exit := m.startInjected(t, ns, "client"), m.startGateway(t, ns, "exit", "team: "+ns)
	exit.register(t, "disabled")
	originate := "host: " + host + ", trafficPolicy: {tls: {mode: MUTUAL, credentialName: bank}}"
	detour := istio("VirtualService", "bank", fmt.Sprintf(`hosts: [%[1]s], gateways: [mesh, exit], http: [
  {match: [{gateways: [mesh]}], route: [{destination: {host: exit, port: {number: 8080}}}]},
  {match: [{gateways: [exit]}], route: [{destination: {host: %[1]s}}], headers: {request: {set: {via: exit}}}}]`, host))
	m.Apply(t, ns, documents(
		tlsEntry("name: bank", host, "HTTP", outside), detour, istio("DestinationRule", "bank", originate),
		istio("DestinationRule", "exit", "host: exit, trafficPolicy: {tls: {mode: ISTIO_MUTUAL, sni: "+host+"}}"),
		istio("Gateway", "exit", "selector: {app: exit}, servers: [{port: {number: 8080, name: out, protocol: HTTPS}, hosts: ["+host+"], tls: {mode: ISTIO_MUTUAL}}]"),
	))
	call := echo.Request{Host: host, Address: harness.HostPort(outside.IP, 8443), Dial: client.pod.DialContext}.Do

	reply := harness.AwaitBackend(t, "bank", call)
	if reply.Header.Get("Via") != "exit" || !strings.Contains(reply.Header.Get("X-Forwarded-Client-Cert"), "URI="+client.identity()) {
		t.Errorf("it did not pass the gateway with the client's identity: %v", reply.Header)
	}
	requireClosed(t, "ISTIO_MUTUAL wants the mesh's TLS", exit.visit(visit{Request: toHost(host), port: 8080}))

	// A sidecar gets the Secret only by a rule that selects it.
	m.Delete(t, ns, detour)
	awaitStatus(t, http.StatusServiceUnavailable, call)
	m.Apply(t, ns, istio("DestinationRule", "own", originate+", workloadSelector: {matchLabels: {app: client}}"))
	if reply := harness.AwaitBackend(t, "bank", call); reply.Header.Get("Via") != "" {
		t.Error("it still passes the gateway")
	}

	guest := m.startInjected(t, ns, "guest")
	m.Apply(t, ns, istio("DestinationRule", "guest", originate+", workloadSelector: {matchLabels: {app: guest}}"))
	m.discovery.AwaitLog(t, "DestinationRule "+ns+"/guest.*service account "+ns+"/guest may not list")
	refused := echo.Call(echo.Request{Host: host, Address: harness.HostPort(outside.IP, 8443), Dial: guest.pod.DialContext}.Do)
	harness.Eventually(t, "its cluster to name the Secret", func() error {
		_, _ = refused.Once(t.Context()) // a lazy sidecar has the cluster only then
		if !strings.Contains(guest.admin(t, "/config_dump?resource=dynamic_active_clusters"), `"kubernetes://bank"`) {
			return errors.New("it does not")
		}
		return nil
	})
	awaitStatus(t, http.StatusServiceUnavailable, refused)
}
