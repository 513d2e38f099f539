package mtls

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

// Ports besides those of every workload.
const (
	greetingPort = 9001 // TCP, and the server speaks first
	detectedPort = 9002 // HTTP, but declared without a protocol
	ownTLSPort   = 8443
)

// A tunnelMesh has a server that stands for an ambient pod: its labels say that it accepts HBONE and
// no other mutual TLS. So both ends of its tunnels are Envoy's.
type tunnelMesh struct {
	*mesh
	ns                        string
	alice, bob, server, plain *workload
}

// startTunnelled starts a pod whose sidecar accepts HBONE.
func (m *tunnelMesh) startTunnelled(t *testing.T, name, tlsMode string, args ...string) *workload {
	t.Helper()
	w := m.newPod(t, m.ns, name)
	w.podToken = true
	w.serve(t)
	harness.StartBackend(t, harness.BackendOptions{Name: name, Protocol: echo.ServerFirst, Address: fmt.Sprint(":", greetingPort), Pod: w.pod})
	harness.StartBackend(t, harness.BackendOptions{Name: name, Address: fmt.Sprint(":", detectedPort), Pod: w.pod})
	w.injectAs(t, tlsMode+", "+capture.TunnelLabel+": "+capture.TunnelHTTP, nil, args...)
	return w
}

// service makes another Service of some pods. Its spec and ports are in flow style.
func (m *tunnelMesh) service(t *testing.T, name, spec, ports string, pods ...*workload) *workload {
	t.Helper()
	var endpoints []string
	for _, w := range pods {
		endpoints = append(endpoints, fmt.Sprintf("{addresses: [%s], targetRef: {kind: Pod, namespace: %s, name: %s}}", w.ip, m.ns, w.name))
	}
	m.Apply(t, m.ns, documents(
		fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {ports: [%s], %s}}", name, ports, spec),
		fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: %[1]s, labels: {kubernetes.io/service-name: %[1]s}},
  addressType: IPv4, ports: [%s], endpoints: [%s]}`, name, ports, strings.Join(endpoints, ", "))))
	service := &workload{mesh: m.mesh, namespace: m.ns, name: name}
	if !strings.Contains(spec, "None") {
		service.readClusterIP(t)
	}
	return service
}

func (m *tunnelMesh) authorize(t *testing.T, spec string) {
	t.Helper()
	m.Apply(t, m.ns, "{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: server}, spec: {selector: {matchLabels: {app: server}}, "+spec+"}}")
}

func (w *workload) principal() string { return strings.TrimPrefix(w.identity(), "spiffe://") }

func (w *workload) greeting(ip netip.Addr) echo.Call {
	return echo.Request{Protocol: echo.ServerFirst, Address: harness.HostPort(ip, greetingPort), Dial: w.pod.DialContext}.Do
}

// listenerParts returns each chain of each listener, and each of its other fields. Envoy closes connections when one of
// them changes, but not when a chain is added, as a lazy sidecar's is for a new Service.
func (w *workload) listenerParts(t *testing.T) (parts []string) {
	t.Helper()
	var dump struct {
		Configs []struct {
			Name   string
			Active struct{ Listener map[string]json.RawMessage } `json:"active_state"`
		}
	}
	harness.Must(t, json.Unmarshal([]byte(w.admin(t, "/config_dump?resource=dynamic_listeners")), &dump))
	for _, listener := range dump.Configs {
		for field, value := range listener.Active.Listener {
			values := []json.RawMessage{value}
			if field == "filter_chains" {
				values = nil
				harness.Must(t, json.Unmarshal(value, &values))
			}
			for _, value := range values {
				var decoded any // so that it is printed with its keys in order
				harness.Must(t, json.Unmarshal(value, &decoded))
				parts = append(parts, fmt.Sprint(listener.Name, " ", field, " ", decoded))
			}
		}
	}
	if len(parts) == 0 {
		t.Fatal("Envoy has no listeners")
	}
	return parts
}

func TestTunnels(t *testing.T) {
	t.Parallel()
	harness.RequirePrivateNetwork(t)
	// The first pod that needs a tunnel changes the clusters of every proxy, so no other test shares this cluster.
	api := harness.StartAPIServer(t, harness.APIServerOptions{})
	m := &tunnelMesh{mesh: startMeshOn(t, api, api.Namespace(t)), ns: api.Namespace(t)}
	m.Apply(t, m.ns, peerAuthentication("default", strict))
	m.plain = m.startPlain(t, m.ns, "plain")
	alice, bob := m.startTunnelled(t, "alice", "istio"), m.startTunnelled(t, "bob", "istio", "--protocol=sotw")
	m.alice, m.bob = alice, bob

	headlessPorts := fmt.Sprintf("{name: http, port: %d}, {name: tcp, port: %d}", httpPort, tcpPort)
	headless := m.service(t, "headless", "clusterIP: None", headlessPorts, bob, m.plain)
	harness.AwaitBackend(t, "bob", alice.request("", bob.ip, tcpPort).Do)
	harness.AwaitBackend(t, "bob", alice.call(bob, tcpPort))
	if dump := alice.admin(t, "/config_dump"); strings.Contains(dump, "connect_originate") || strings.Contains(dump, "connect_terminate") {
		t.Error("a sidecar has tunnels in a mesh that needs none")
	}
	before := alice.listenerParts(t)

	server := m.startTunnelled(t, "server", "disabled")
	m.server = server
	awaitPeer(t, alice.identity(), alice.call(server, httpPort))
	now := alice.listenerParts(t)
	for _, part := range before {
		if !slices.Contains(now, part) {
			t.Errorf("the mesh's first tunnel changed a listener, which closes its connections: %.500s", part)
		}
	}
	db := m.service(t, "db", "selector: {app: server}", fmt.Sprintf("{name: tcp, port: %d}, {name: any, port: %d}", greetingPort, detectedPort), server)

	t.Run("every protocol passes under STRICT", func(t *testing.T) {
		for _, client := range []*workload{alice, bob} {
			for port := range protocols {
				harness.AwaitBackend(t, "server", client.call(server, port))
			}
			awaitPeer(t, client.identity(), client.call(server, grpcPort))
			awaitPeer(t, client.identity(), client.call(db, detectedPort))
			harness.AwaitBackend(t, "server", client.greeting(db.clusterIP))
		}
		awaitPeer(t, server.identity(), server.call(server, httpPort))
		awaitRefusal(t, server.plaintext(httpPort))
	})
	t.Run("two sidecars use no tunnel", func(t *testing.T) {
		awaitPeer(t, alice.identity(), alice.call(bob, httpPort))
		const none = "http.connect_terminate.downstream_cx_total: 0\n"
		harness.Eventually(t, "a listener without connections", func() error {
			if got := bob.admin(t, "/stats?filter=^http.connect_terminate.downstream_cx_total"); got != none {
				return fmt.Errorf("it has %q", got)
			}
			return nil
		})
	})
	t.Run("interleaved callers keep their identities", func(t *testing.T) { m.interleave(t, nil) })
	t.Run("metrics name the peer", func(t *testing.T) {
		edge := "source_workload=alice destination_workload=server source_principal=" + alice.identity() + " destination_principal=" + server.identity()
		for metric, port := range map[string]int{requests: httpPort, opened: tcpPort} {
			server.awaitCount(t, alice.call(server, port), metric, edge+" reporter=destination connection_security_policy=mutual_tls destination_service_name=server")
			alice.awaitCount(t, alice.call(server, port), metric, edge+" reporter=source")
		}
	})
	t.Run("a pod of a headless Service is reached as it requires", func(t *testing.T) {
		for _, pods := range [][]*workload{{server, bob, m.plain}, {server}} {
			m.service(t, "headless", "clusterIP: None", headlessPorts, pods...)
			harness.Eventually(t, "the Service's pods", func() error {
				if listeners := alice.admin(t, "/listeners"); strings.Contains(listeners, fmt.Sprint(bob.ip, "_", tcpPort)) != (len(pods) > 1) {
					return errors.New(listeners)
				}
				return nil
			})
			awaitPeer(t, alice.identity(), alice.request(headless.host(), server.ip, httpPort).Do)
			harness.AwaitBackend(t, "server", alice.request("", server.ip, tcpPort).Do)
			harness.AwaitBackend(t, "server", alice.request("", server.ip, httpPort).Do)
			for range 3 { // a pool must not lead to the pod that was dialled before
				for _, pod := range pods {
					requireBackend(t, pod.name, alice.request("", pod.ip, tcpPort).Do)
					requireBackend(t, pod.name, alice.request("", pod.ip, httpPort).Do)
				}
			}
		}
	})
	t.Run("a server must prove the endpoint's own identity", m.exactIdentity)
	t.Run("a DestinationRule applies", func(t *testing.T) {
		startTLSBackend(t, server.pod, ownTLSPort, "vault", testpki.NewAuthority(t).Issue("vault.example.com"), nil)
		vault := m.service(t, "vault", "", fmt.Sprintf("{name: tcp, port: %d}", ownTLSPort), server)
		m.Apply(t, m.ns, istio("DestinationRule", "vault", `host: vault, trafficPolicy: {tls: {mode: SIMPLE, insecureSkipVerify: true, sni: vault.example.com},
  connectionPool: {tcp: {tcpKeepalive: {time: 30s}}}, loadBalancer: {consistentHash: {useSourceIp: true}}, outlierDetection: {consecutive5xxErrors: 100}}`))
		if reply := harness.AwaitBackend(t, "vault", alice.call(vault, ownTLSPort)); reply.SNI != "vault.example.com" {
			t.Errorf("the application's TLS has the name %q", reply.SNI)
		}
	})
	t.Run("a gateway starts tunnels", func(t *testing.T) {
		m.Apply(t, m.ns, documents(
			istio("Gateway", "door", `selector: {app: door}, servers: [
  {port: {number: 8080, name: http, protocol: HTTP}, hosts: ["*"]}, {port: {number: 9001, name: tcp, protocol: TCP}, hosts: ["*"]}]`),
			istio("VirtualService", "door", `gateways: [door], hosts: ["*"], http: [{route: [{destination: {host: server, port: {number: 8080}}}]}],
  tcp: [{route: [{destination: {host: db, port: {number: 9001}}}]}]`)))
		door := m.startGateway(t, m.ns, "door", "")
		awaitPeer(t, door.identity(), door.plaintext(httpPort))
		harness.AwaitBackend(t, "server", door.visit(visit{Request: echo.Request{Protocol: echo.ServerFirst}, port: greetingPort}))
	})
	t.Run("a tunnel leads only to the pod's application", m.authorities)
	t.Run("a DENY holds", func(t *testing.T) {
		m.authorize(t, "action: DENY, rules: [{from: [{source: {principals: ["+bob.principal()+"]}}]}]")
		m.requireOnlyAlice(t, db)
		m.interleave(t, bob)
	})
	t.Run("an ALLOW goes by namespace and addresses", func(t *testing.T) {
		allow := func(caller *workload) {
			m.authorize(t, fmt.Sprintf(`rules: [{from: [{source: {namespaces: [%s], ipBlocks: [%s], remoteIpBlocks: [%s, %s]}}],
  when: [{key: destination.ip, values: [%s]}]}]`, m.ns, caller.ip, alice.ip, bob.ip, server.ip))
		}
		allow(bob)
		awaitRefusal(t, alice.greeting(db.clusterIP))
		harness.AwaitBackend(t, "server", bob.greeting(db.clusterIP))
		harness.AwaitBackend(t, "server", bob.call(server, httpPort))
		allow(alice)
		m.requireOnlyAlice(t, db)
		forged := bob.request(server.host(), server.clusterIP, httpPort)
		forged.Header = http.Header{"X-Forwarded-For": {alice.ip.String()}}
		if reply, err := forged.Do(t.Context()); err == nil {
			t.Errorf("a header changed the caller's address: %+v", reply)
		}
	})
	t.Run("tokens are verified, and an audit names the caller", func(t *testing.T) {
		m.authorize(t, "action: AUDIT, rules: [{}]")
		m.Apply(t, m.ns, `{apiVersion: security.istio.io/v1, kind: RequestAuthentication, metadata: {name: server}, spec: {selector: {matchLabels: {app: server}},
  jwtRules: [{issuer: example, jwks: '{"keys": [{"kty": "oct", "alg": "HS256", "k": "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY"}]}'}]}}`)
		request := bob.request(server.host(), server.clusterIP, httpPort)
		request.Header = http.Header{"Authorization": {"Bearer not.a.token"}}
		awaitStatus(t, http.StatusUnauthorized, request.Do)
		harness.Eventually(t, "the audit log", func() error {
			_, err := bob.call(server, httpPort).Once(t.Context())
			if err == nil && !strings.Contains(server.agent.Log(), `"source_principal":"`+bob.identity()+`"`) {
				return errors.New("no line names the caller")
			}
			return err
		})
	})
}

// requireBackend fails unless a call is answered at the first try.
func requireBackend(t *testing.T, name string, call echo.Call) {
	t.Helper()
	reply, err := call.Once(t.Context())
	harness.Must(t, err)
	harness.Must(t, reply.From(name))
}

// requireOnlyAlice waits for a policy that refuses bob on each kind of port.
func (m *tunnelMesh) requireOnlyAlice(t *testing.T, db *workload) {
	t.Helper()
	for _, call := range []func(*workload) echo.Call{
		func(w *workload) echo.Call { return w.call(m.server, httpPort) },
		func(w *workload) echo.Call { return w.call(db, detectedPort) },
	} {
		awaitStatus(t, http.StatusForbidden, call(m.bob))
		harness.AwaitBackend(t, "server", call(m.alice))
	}
	awaitRefusal(t, m.bob.call(m.server, tcpPort))
	harness.AwaitBackend(t, "server", m.alice.greeting(db.clusterIP))
	for range 20 {
		requireClosed(t, "the greeting is not for bob", m.bob.greeting(db.clusterIP))
		requireBackend(t, "server", m.alice.greeting(db.clusterIP))
	}
}

// interleave sends 1,000 requests, by turns from alice and bob, each of whom claims to be the other.
// All of denied's must be refused.
func (m *tunnelMesh) interleave(t *testing.T, denied *workload) {
	const total, atOnce = 1000, 8
	callers := []*workload{m.alice, m.bob}
	var sent, wrong atomic.Int32
	var senders sync.WaitGroup
	for range atOnce {
		senders.Go(func() {
			for n := sent.Add(1); n <= total; n = sent.Add(1) {
				caller := callers[n%2]
				request := caller.request(m.server.host(), m.server.clusterIP, httpPort)
				request.Header = http.Header{"X-Forwarded-Client-Cert": {"URI=" + callers[1-n%2].identity()}}
				reply, err := echo.Call(request.Do).Once(t.Context())
				_, identity, _ := strings.Cut(reply.Header.Get("X-Forwarded-Client-Cert"), "URI=")
				status, _ := errors.AsType[*echo.StatusError](err)
				right := err == nil && identity == caller.identity()
				if caller == denied {
					right = status != nil && status.Code == http.StatusForbidden
				}
				if !right && wrong.Add(1) == 1 {
					t.Errorf("a request of %s came as %q, with the error %v", caller.name, identity, err)
				}
			}
		})
	}
	senders.Wait()
	if n := wrong.Load(); n > 0 {
		t.Errorf("%d of %d requests went wrong", n, total)
	}
}

func (m *tunnelMesh) exactIdentity(t *testing.T) {
	entry := func(account string) string {
		return istio("ServiceEntry", "bank", fmt.Sprintf(`hosts: [bank.test], location: MESH_INTERNAL, resolution: STATIC, ports: [{name: http, number: %d, protocol: HTTP}],
  endpoints: [{address: %s, serviceAccount: %s, labels: {%s: disabled, %s: http}}]`, httpPort, m.server.ip, account, capture.TLSModeLabel, capture.TunnelLabel))
	}
	call := echo.Call(m.alice.request("bank.test", harness.HostIP, httpPort).Do)
	m.Apply(t, m.ns, entry("server"))
	awaitPeer(t, m.alice.identity(), call)

	// The address passes to another identity while a tunnel to it is open.
	m.Apply(t, m.ns, entry("server-two"))
	awaitStatus(t, http.StatusServiceUnavailable, call)
	harness.Eventually(t, "the log to say why", func() error {
		if reply, err := call.Once(t.Context()); err == nil {
			return harness.Hopeless(fmt.Errorf("answered: %+v", reply))
		}
		if log := m.alice.agent.Log(); !strings.Contains(log, "tunnel to "+harness.HostPort(m.server.ip, httpPort)+" failed") {
			return errors.New("it has no such line")
		}
		return nil
	})
	requireBackend(t, "server", m.alice.call(m.server, httpPort))
}

// authorities opens tunnels as ztunnel does, with the certificate of a pod that has no Envoy.
func (m *tunnelMesh) authorities(t *testing.T) {
	caller, _ := m.startProxyless(t, m.ns, "caller")
	pair, err := tls.LoadX509KeyPair(caller.file("cert-chain.pem"), caller.file("key.pem"))
	harness.Must(t, err)
	connect := func(authority string, certificates ...tls.Certificate) (int, error) {
		// A SPIFFE certificate has no host name to verify.
		transport := &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{Certificates: certificates, InsecureSkipVerify: true}}
		defer transport.CloseIdleConnections()
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		defer cancel()
		inner := strings.NewReader("GET / HTTP/1.1\r\nHost: server\r\nConnection: close\r\n\r\n")
		open, hold := io.Pipe() // Envoy would drop a request whose sender has closed
		defer hold.Close()
		body := struct {
			io.Reader
			io.Closer
		}{io.MultiReader(inner, open), open}
		request, err := http.NewRequestWithContext(ctx, http.MethodConnect, "https://"+harness.HostPort(m.server.ip, capture.TunnelPort), body)
		harness.Must(t, err)
		request.Host = authority
		request.Header.Set("Baggage", "k8s.namespace.name=forged,k8s.deployment.name=forged")
		response, err := transport.RoundTrip(request)
		if err != nil {
			return 0, err
		}
		_, _ = response.Body.Read(make([]byte, 1)) // the inner request has been served, if ever
		hold.Close()
		return response.StatusCode, response.Body.Close()
	}
	own := harness.HostPort(m.server.ip, httpPort)
	for authority, want := range map[string]int{
		own:                                    http.StatusOK,
		harness.HostPort(m.plain.ip, httpPort): http.StatusNotFound,
		"127.0.0.1:15000":                      http.StatusNotFound,
		m.server.host() + ":8080":              http.StatusNotFound,
		m.server.ip.String() + ":015006":       http.StatusNotFound,
		m.server.ip.String() + ":15001":        http.StatusForbidden,
		m.server.ip.String() + ":15006":        http.StatusForbidden,
		m.server.ip.String() + ":15008":        http.StatusForbidden,
	} {
		if got, err := connect(authority, pair); got != want {
			t.Errorf("CONNECT %s: status %d and error %v, want %d", authority, got, err, want)
		}
	}
	m.server.awaitCount(t, func(context.Context) (echo.Reply, error) {
		_, err := connect(own, pair)
		return echo.Reply{}, err
	}, requests, "source_principal="+caller.identity()+" source_workload_namespace="+m.ns)
	for name, certificates := range map[string][]tls.Certificate{"no": nil, "a stranger's": {testpki.NewAuthority(t).Issue("stranger.example").TLS}} {
		if status, err := connect(own, certificates...); err == nil {
			t.Errorf("status %d with %s certificate", status, name)
		}
	}
}
