package mtls

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

const gatewayAPI = "gateway.networking.k8s.io"

// A waypointMesh has a waypoint in front of a server that stands for an ambient pod. Its callers are sidecars.
type waypointMesh struct {
	*tunnelMesh
	waypoint, db *workload

	// caller opens tunnels as ztunnel does, since a sidecar takes only a service's traffic to a waypoint.
	caller *workload
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

const judgePort = 9100

const judgeProvider = `extensionProviders: [{name: judge,
  envoyExtAuthzHttp: {service: judge.%s.svc.cluster.local, port: %d, includeRequestHeadersInCheck: [x-forwarded-client-cert]}}]`

func waypointGateway(takes string) string {
	return fmt.Sprintf(`{apiVersion: %s/v1, kind: Gateway, metadata: {name: waypoint, labels: {istio.io/waypoint-for: %s}},
  spec: {gatewayClassName: fairway-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}}`, gatewayAPI, takes)
}

func targeted(kind, name, target, spec string) string {
	version := "security.istio.io/v1"
	if kind == "Telemetry" {
		version = "telemetry.istio.io/v1"
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {targetRefs: [{%s}], %s}}", version, kind, name, target, spec)
}

const toWaypoint, toServer = "group: " + gatewayAPI + ", kind: Gateway, name: waypoint", "kind: Service, name: server"

// startWaypoint does the part of the Deployment's and the Service's controllers.
func (m *waypointMesh) startWaypoint(t *testing.T) {
	m.Apply(t, m.ns, waypointGateway("all"))
	var deployment *appsv1.Deployment
	harness.Eventually(t, "the waypoint's Deployment", func() (err error) {
		deployment, err = m.Client.AppsV1().Deployments(m.ns).Get(t.Context(), "waypoint", metav1.GetOptions{})
		return err
	})
	if !slices.Contains(deployment.Spec.Template.Spec.Containers[0].Args, "--waypoint") {
		t.Errorf("the pod is not a waypoint: %q", deployment.Spec.Template.Spec.Containers[0].Args)
	}
	var labels []string
	for key, value := range deployment.Spec.Template.Labels {
		labels = append(labels, fmt.Sprintf("%s: %q", key, value))
	}
	m.waypoint = m.startGateway(t, m.ns, "waypoint", strings.Join(labels, ", "), "--waypoint", fmt.Sprint("--statusAddr=:", capture.AgentPort))
	m.waypoint.status = "http://" + harness.HostPort(m.waypoint.ip, capture.AgentPort) // which has the metrics
	m.awaitCondition(t, "services", "early", "False WaypointIsNotReady")
	m.Apply(t, m.ns, fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: waypoint, labels: {kubernetes.io/service-name: waypoint}},
  addressType: IPv4, ports: [{name: hbone-15008, port: 15008}], endpoints: [{addresses: [%s], targetRef: {kind: Pod, namespace: %s, name: waypoint}}]}`, m.waypoint.ip, m.ns))
}

// use labels a Service, a pod or the namespace. The empty name removes the label.
func (m *waypointMesh) use(t *testing.T, resource, name, waypoint string) {
	t.Helper()
	value, namespace := "null", m.ns
	if waypoint != "" {
		value = strconv.Quote(waypoint)
	}
	if resource == "namespaces" {
		namespace = ""
	}
	patch := `{"metadata": {"labels": {"istio.io/use-waypoint": ` + value + `}}}`
	harness.Must(t, m.Client.CoreV1().RESTClient().Patch(types.MergePatchType).Namespace(namespace).Resource(resource).Name(name).Body([]byte(patch)).Do(t.Context()).Error())
}

func (m *waypointMesh) awaitCondition(t *testing.T, resource, name, want string) {
	t.Helper()
	prefix := "/api/v1"
	if resource == "serviceentries" {
		prefix = "/apis/networking.istio.io/v1"
	}
	harness.Eventually(t, "the status of "+name, func() error {
		var object struct {
			Status struct{ Conditions []metav1.Condition }
		}
		text, err := m.Client.CoreV1().RESTClient().Get().AbsPath(prefix, "namespaces", m.ns, resource, name).SetHeader("Accept", "application/json").DoRaw(t.Context())
		if err = cmp.Or(err, json.Unmarshal(text, &object)); err != nil {
			return err
		}
		if c := meta.FindStatusCondition(object.Status.Conditions, "istio.io/WaypointBound"); c == nil || string(c.Status)+" "+c.Reason != want {
			return fmt.Errorf("it is %+v, want %s", c, want)
		}
		return nil
	})
}

func (w *workload) get(to *workload, path string, header ...string) echo.Call {
	request := w.request(to.host(), to.clusterIP, httpPort)
	request.Path, request.Header = path, http.Header{}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	return request.Do
}

// awaitHeader waits for a request to arrive with some values of a header.
func awaitHeader(t *testing.T, call echo.Call, name, want string) {
	t.Helper()
	harness.Eventually(t, "the header "+name+": "+want, func() error {
		reply, err := call.Once(t.Context())
		if got := strings.Join(reply.Header.Values(name), ","); err == nil && got != want {
			return fmt.Errorf("it is %q", got)
		}
		return err
	})
}

func TestWaypoint(t *testing.T) {
	t.Parallel()
	harness.RequirePrivateNetwork(t)
	api := harness.StartAPIServer(t, harness.APIServerOptions{}) // see TestTunnels
	api.InstallGatewayCRDs(t, "standard")
	ns := api.Namespace(t)
	config := "--meshConfig=" + harness.WriteFile(t, "mesh", fmt.Sprintf(judgeProvider, ns, judgePort))
	m := &waypointMesh{tunnelMesh: &tunnelMesh{mesh: startMeshOn(t, api, api.Namespace(t), config), ns: ns}}
	m.Apply(t, m.ns, peerAuthentication("default", strict))
	m.plain = m.startPlain(t, m.ns, "plain")
	m.alice, m.bob, m.server = m.startTunnelled(t, "alice", "istio"), m.startTunnelled(t, "bob", "istio", "--protocol=sotw"), m.startTunnelled(t, "server", "disabled")
	alice, bob, server := m.alice, m.bob, m.server
	m.db = m.service(t, "db", "selector: {app: server}", fmt.Sprintf("{name: tcp, port: %d}, {name: any, port: %d}", greetingPort, detectedPort), server)
	early := m.service(t, "early", "", fmt.Sprintf("{name: http, port: %d}", httpPort), server)

	harness.AwaitBackend(t, "server", alice.call(early, httpPort))
	m.use(t, "services", "early", "waypoint")
	awaitStatus(t, http.StatusServiceUnavailable, alice.call(early, httpPort))
	m.awaitCondition(t, "services", "early", "False WaypointMissing")
	m.startWaypoint(t)
	m.awaitCondition(t, "services", "early", "True WaypointAccepted")
	awaitPeer(t, m.waypoint.identity(), alice.call(early, httpPort))
	if dump := m.waypoint.admin(t, "/config_dump"); strings.Contains(dump, server.host()) {
		t.Error("the waypoint has a Service that it does not serve")
	}

	t.Run("a namespace gains a waypoint without loss", func(t *testing.T) {
		loads := []*harness.Load{harness.StartLoad(t, alice.call(server, httpPort)), harness.StartLoad(t, bob.call(server, tcpPort))}
		m.use(t, "namespaces", m.ns, "waypoint")
		for _, client := range []*workload{alice, bob} {
			awaitPeer(t, m.waypoint.identity(), client.call(server, httpPort))
		}
		for _, load := range loads {
			load.StopWithoutLoss(t)
		}
	})
	t.Run("every protocol passes, to every kind of server", func(t *testing.T) {
		for _, to := range []*workload{server, bob, m.plain} {
			for port := range protocols {
				harness.AwaitBackend(t, to.name, alice.call(to, port))
			}
		}
		awaitPeer(t, m.waypoint.identity(), alice.call(m.db, detectedPort))
		harness.AwaitBackend(t, "server", alice.greeting(m.db.clusterIP))
	})
	t.Run("interleaved callers keep their identities", func(t *testing.T) {
		// Only a server without a proxy is shown the caller's identity, and not the waypoint's.
		(&tunnelMesh{alice: alice, bob: bob, server: m.plain}).interleave(t, nil)
	})
	t.Run("routes apply once", m.routes)
	t.Run("routes of the other kinds apply", m.otherRoutes)
	t.Run("telemetry names both ends", func(t *testing.T) {
		edge := "reporter=waypoint source_workload=alice destination_workload=server destination_service_name=server source_principal=" + alice.identity()
		m.waypoint.awaitCount(t, alice.call(server, httpPort), requests, edge+" destination_principal="+server.identity())
		m.waypoint.awaitCount(t, alice.call(server, tcpPort), opened, edge)
		m.Apply(t, m.ns, targeted("Telemetry", "server", toServer, "accessLogging: [{providers: [{name: envoy}]}]"))
		harness.Eventually(t, "the access log", func() error {
			_, err := alice.get(server, "/logged").Once(t.Context())
			if err == nil && !strings.Contains(m.waypoint.agent.Log(), "/logged") {
				return errors.New("it has no such line")
			}
			return err
		})
	})
	t.Run("policies apply to sidecars and gateways", m.policies)
	t.Run("a provider judges for the whole class", m.provider)
	t.Run("an entry is served", m.entries)
	m.startCaller(t)
	t.Run("a pod's own address is served", m.podAddresses)
	t.Run("a namespace loses its waypoint without loss", func(t *testing.T) {
		loads := []*harness.Load{harness.StartLoad(t, alice.call(server, httpPort)), harness.StartLoad(t, bob.call(server, tcpPort))}
		requireDrained := m.keepAlive(t, harness.HostPort(server.ip, httpPort))
		m.use(t, "namespaces", m.ns, "")
		for _, client := range []*workload{alice, bob} {
			awaitPeer(t, client.identity(), client.call(server, httpPort))
		}
		m.awaitCondition(t, "services", "server", "False Draining")
		requireDrained()
		for _, load := range loads {
			load.StopWithoutLoss(t)
		}
	})
	t.Run("an ALLOW without a waypoint refuses everything", func(t *testing.T) {
		m.Apply(t, m.ns, targeted("AuthorizationPolicy", "open", toServer, "rules: [{}]"))
		awaitStatus(t, http.StatusForbidden, alice.call(server, httpPort))
	})
}

func (m *waypointMesh) routes(t *testing.T) {
	rules := documents(
		istio("DestinationRule", "server", "host: server, subsets: [{name: all, labels: {app: server}}, {name: none, labels: {app: none}}]"),
		istio("VirtualService", "server", `hosts: [server], http: [{match: [{uri: {exact: /none}}], route: [{destination: {host: server, subset: none, port: {number: 8080}}}]},
  {headers: {request: {add: {x-via: rule}}}, route: [{destination: {host: server, subset: all}}]}]`),
		`{apiVersion: `+gatewayAPI+`/v1, kind: HTTPRoute, metadata: {name: plain}, spec: {parentRefs: [{group: "", kind: Service, name: plain, port: 8080}], rules: [
  {filters: [{type: RequestHeaderModifier, requestHeaderModifier: {add: [{name: x-via, value: route}]}}], backendRefs: [{name: plain, port: 8080}]},
  {matches: [{path: {value: /bob}}], backendRefs: [{name: bob, port: 8080}]}]}}`)
	m.Apply(t, m.ns, rules)
	defer m.Delete(t, m.ns, rules)
	harness.AwaitBackend(t, "bob", m.alice.get(m.plain, "/bob"))
	awaitHeader(t, m.alice.get(m.plain, "/"), "X-Via", "route")
	awaitStatus(t, http.StatusServiceUnavailable, m.alice.get(m.server, "/none"))
	awaitHeader(t, m.alice.get(m.server, "/"), "X-Via", "rule")
	if dump := m.alice.admin(t, "/config_dump?resource=dynamic_route_configs"); strings.Contains(dump, "x-via") {
		t.Error("the caller has the routes too")
	}

	other := m.Namespace(t)
	carol := m.startInjected(t, other, "carol")
	m.Apply(t, other, fmt.Sprintf(`{apiVersion: %s/v1, kind: HTTPRoute, metadata: {name: own}, spec: {parentRefs: [{group: "", kind: Service, name: plain, namespace: %s}],
  rules: [{filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]}]}}`, gatewayAPI, m.ns))
	awaitStatus(t, http.StatusFound, carol.get(m.plain, "/"))
	awaitHeader(t, m.alice.get(m.plain, "/"), "X-Via", "route")
}

// otherRoutes gives a Service without endpoints a route on each port.
func (m *waypointMesh) otherRoutes(t *testing.T) {
	tlsPort := fmt.Sprintf("{name: tls, port: %d}", ownTLSPort)
	startTLSBackend(t, m.plain.pod, ownTLSPort, "safe", testpki.NewAuthority(t).Issue("safe.example"), nil)
	m.service(t, "safe", "", tlsPort, m.plain)
	front := m.service(t, "front", "", fmt.Sprintf("{name: grpc, port: %d}, {name: tcp, port: %d}, %s", grpcPort, tcpPort, tlsPort))
	route := func(kind string, port int, backend, more string) string {
		return fmt.Sprintf(`{apiVersion: %s/v1, kind: %s, metadata: {name: front},
  spec: {parentRefs: [{group: "", kind: Service, name: front, port: %d}], rules: [{backendRefs: [{name: %s, port: %[3]d}]}], %[5]s}}`, gatewayAPI, kind, port, backend, more)
	}
	m.Apply(t, m.ns, documents(route("GRPCRoute", grpcPort, "server", ""), route("TCPRoute", tcpPort, "bob", ""), route("TLSRoute", ownTLSPort, "safe", "hostnames: [safe.example]")))
	m.awaitCondition(t, "services", "front", "True WaypointAccepted")

	awaitPeer(t, m.waypoint.identity(), m.alice.call(front, grpcPort))
	harness.AwaitBackend(t, "bob", m.alice.call(front, tcpPort))
	overTLS := func(name string) echo.Call {
		return echo.Request{Address: harness.HostPort(front.clusterIP, ownTLSPort), Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := m.alice.pod.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return tls.Client(conn, &tls.Config{ServerName: name, InsecureSkipVerify: true}), nil
		}}.Do
	}
	harness.AwaitBackend(t, "safe", overTLS("safe.example"))
	requireClosed(t, "no route has the name", overTLS("other.example"))
}

func (m *waypointMesh) provider(t *testing.T) {
	judge := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.Header.Get("X-Forwarded-Client-Cert"), "URI="+m.alice.identity()) {
			w.WriteHeader(http.StatusPaymentRequired)
		}
	})}
	go judge.Serve(m.plain.pod.Listen(t, fmt.Sprint(":", judgePort))) //nolint:errcheck // It ends with Close.
	defer judge.Close()
	m.service(t, "judge", "", fmt.Sprintf("{name: http, port: %d}", judgePort), m.plain)
	policy := targeted("AuthorizationPolicy", "judged", "group: "+gatewayAPI+", kind: GatewayClass, name: fairway-waypoint",
		`action: CUSTOM, provider: {name: judge}, rules: [{to: [{operation: {ports: ["8080"], paths: [/judged]}}]}]`)
	m.Apply(t, m.namespace, policy)
	defer m.Delete(t, m.namespace, policy)

	awaitStatus(t, http.StatusPaymentRequired, m.bob.get(m.server, "/judged", "X-Forwarded-Client-Cert", "URI="+m.alice.identity()))
	harness.AwaitBackend(t, "server", m.alice.get(m.server, "/judged"))
	harness.AwaitBackend(t, "server", m.bob.get(m.server, "/"))
}

func (m *waypointMesh) policies(t *testing.T) {
	alice, bob, server := m.alice, m.bob, m.server
	// Envoy picks among weighted clusters by another path than it takes to a single one.
	split := m.service(t, "split", "", fmt.Sprintf("{name: tcp, port: %d}", greetingPort), server)
	m.service(t, "half", "", fmt.Sprintf("{name: tcp, port: %d}", greetingPort), alice)
	objects := documents(
		istio("Gateway", "door", `selector: {app: door}, servers: [{port: {number: 8080, name: http, protocol: HTTP}, hosts: ["*"]}]`),
		istio("VirtualService", "door", `gateways: [door], hosts: ["*"], http: [{route: [{destination: {host: server, port: {number: 8080}}}]}]`),
		istio("VirtualService", "split", `hosts: [split], tcp: [{route: [{destination: {host: split}, weight: 50}, {destination: {host: half}, weight: 50}]}]`),
		targeted("AuthorizationPolicy", "bob", toWaypoint, "action: DENY, rules: [{from: [{source: {principals: ["+bob.principal()+"]}}]}]"),
		targeted("AuthorizationPolicy", "admin", toServer, `action: DENY, rules: [{to: [{operation: {ports: ["8080"], paths: [/admin]}}]}]`),
		targeted("RequestAuthentication", "server", toServer,
			`jwtRules: [{issuer: example, jwks: '{"keys": [{"kty": "oct", "alg": "HS256", "k": "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY"}]}'}]`))
	m.Apply(t, m.ns, objects)
	door := m.startGateway(t, m.ns, "door", "")

	const badToken = "Bearer not.a.token"
	awaitStatus(t, http.StatusUnauthorized, alice.get(server, "/", "Authorization", badToken))
	awaitStatus(t, http.StatusForbidden, alice.get(server, "/admin"))
	harness.AwaitBackend(t, "plain", alice.get(m.plain, "/admin", "Authorization", badToken))
	awaitPeer(t, m.waypoint.identity(), door.plaintext(httpPort))
	awaitStatus(t, http.StatusForbidden, door.visit(visit{Request: echo.Request{Path: "/admin"}, port: httpPort}))

	m.requireOnlyAlice(t, m.db)
	harness.AwaitBackend(t, "server", alice.greeting(split.clusterIP))
	harness.AwaitBackend(t, "alice", alice.greeting(split.clusterIP))
	for range 20 {
		requireClosed(t, "the greeting is not for bob", bob.greeting(split.clusterIP))
	}
	awaitStatus(t, http.StatusForbidden, bob.call(m.plain, httpPort))
	(&tunnelMesh{alice: alice, bob: bob, server: m.plain}).interleave(t, bob)

	m.Delete(t, m.ns, objects)
	harness.AwaitBackend(t, "server", alice.get(server, "/admin", "Authorization", badToken))
	harness.AwaitBackend(t, "server", bob.call(server, tcpPort))
}

func (m *waypointMesh) entries(t *testing.T) {
	startTLSBackend(t, m.plain.pod, ownTLSPort, "vault", testpki.NewAuthority(t).Issue("vault.example.com"), nil)
	m.Apply(t, m.ns, documents(
		istio("ServiceEntry", "vault", fmt.Sprintf(`hosts: [vault.example.com], resolution: STATIC, endpoints: [{address: %s}],
  ports: [{name: http, number: %d, targetPort: %d, protocol: HTTP}]`, m.plain.ip, httpPort, ownTLSPort)),
		istio("DestinationRule", "vault", "host: vault.example.com, trafficPolicy: {tls: {mode: SIMPLE, insecureSkipVerify: true}}"),
		targeted("AuthorizationPolicy", "vault", "group: networking.istio.io, kind: ServiceEntry, name: vault", "rules: [{from: [{source: {principals: ["+m.alice.principal()+"]}}]}]")))
	m.awaitCondition(t, "serviceentries", "vault", "True WaypointAccepted")
	awaitStatus(t, http.StatusForbidden, m.bob.request("vault.example.com", harness.HostIP, httpPort).Do)
	if reply := harness.AwaitBackend(t, "vault", m.alice.request("vault.example.com", harness.HostIP, httpPort).Do); reply.SNI != "vault.example.com" {
		t.Errorf("the waypoint's TLS has the name %q", reply.SNI)
	}
}

func (m *waypointMesh) startCaller(t *testing.T) {
	m.caller, _ = m.startProxyless(t, m.ns, "caller")
	pair, err := tls.LoadX509KeyPair(m.caller.file("cert-chain.pem"), m.caller.file("key.pem"))
	harness.Must(t, err)
	// A SPIFFE certificate has no host name to verify.
	transport := &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{Certificates: []tls.Certificate{pair}, InsecureSkipVerify: true}}
	t.Cleanup(transport.CloseIdleConnections)
	m.dial = func(_ context.Context, _, address string) (net.Conn, error) {
		return openTunnel(t.Context(), transport, m.waypoint.ip, address)
	}
}

// keepAlive opens a connection through the waypoint. The function that it returns waits for an answer that ends it.
func (m *waypointMesh) keepAlive(t *testing.T, address string) (requireDrained func()) {
	// An earlier change of the listener may still be on its way, and would end the connection too.
	harness.AwaitBackend(t, "server", echo.Request{Address: address, Path: "/admin", Dial: m.dial}.Do)
	conn, err := m.dial(t.Context(), "tcp", address)
	harness.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	answers := bufio.NewReader(conn)
	isLast := func() bool {
		_, err := io.WriteString(conn, "GET / HTTP/1.1\r\nHost: server\r\n\r\n")
		harness.Must(t, err)
		response, err := http.ReadResponse(answers, nil)
		harness.Must(t, err)
		if err := response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("status %d and error %v", response.StatusCode, err)
		}
		return response.Close
	}
	if isLast() {
		t.Fatal("the connection is not kept alive")
	}
	return func() {
		harness.Eventually(t, "the waypoint to end the connection", func() error {
			if !isLast() {
				return errors.New("it is kept alive")
			}
			return nil
		})
	}
}

func (m *waypointMesh) podAddresses(t *testing.T) {
	through := func(protocol echo.Protocol, ip netip.Addr, port int, path string) echo.Call {
		return echo.Request{Protocol: protocol, Address: harness.HostPort(ip, port), Path: path, Dial: m.dial}.Do
	}
	awaitPeer(t, m.waypoint.identity(), through(echo.HTTP, m.server.ip, httpPort, "/"))
	awaitPeer(t, m.caller.identity(), through(echo.HTTP, m.plain.ip, httpPort, "/"))
	harness.AwaitBackend(t, "server", through(echo.ServerFirst, m.server.ip, greetingPort, ""))
	for range 3 { // a pool must not lead to the pod that was called before
		for _, pod := range []*workload{m.server, m.bob, m.plain} {
			requireBackend(t, pod.name, through(echo.HTTP, pod.ip, httpPort, "/"))
			requireBackend(t, pod.name, through(echo.TCP, pod.ip, tcpPort, ""))
		}
	}
	requireClosed(t, "the waypoint's own pod has no waypoint", through(echo.HTTP, m.waypoint.ip, capture.HealthPort, "/healthz/ready"))
	requireClosed(t, "the Service has no such port", through(echo.HTTP, m.server.clusterIP, detectedPort, "/"))

	outside := harness.StartBackend(t, harness.BackendOptions{Name: "outside", Address: harness.HostPort(harness.NewIP(t), 0)})
	at := outside.Address
	m.Apply(t, m.ns, istio("ServiceEntry", "range", fmt.Sprintf("hosts: [range.test], addresses: [%s], ports: [{name: http, number: %d, protocol: HTTP}]",
		netip.PrefixFrom(at.Addr(), 31).Masked(), at.Port())))
	harness.AwaitBackend(t, "outside", through(echo.HTTP, at.Addr(), int(at.Port()), "/"))

	policy := targeted("AuthorizationPolicy", "pods", toWaypoint, `action: DENY, rules: [{to: [{operation: {ports: ["8080"], paths: [/admin]}}, {operation: {ports: ["9001"]}}]}]`)
	m.Apply(t, m.ns, policy)
	defer m.Delete(t, m.ns, policy)
	awaitStatus(t, http.StatusForbidden, through(echo.HTTP, m.server.ip, httpPort, "/admin"))
	awaitRefusal(t, through(echo.ServerFirst, m.server.ip, greetingPort, ""))
	harness.AwaitBackend(t, "server", through(echo.HTTP, m.server.ip, httpPort, "/"))
}

// openTunnel returns a connection to an address through a proxy's port for HBONE.
func openTunnel(ctx context.Context, transport *http.Transport, proxy netip.Addr, address string) (net.Conn, error) {
	near, far := net.Pipe()
	request, err := http.NewRequestWithContext(ctx, http.MethodConnect, "https://"+harness.HostPort(proxy, capture.TunnelPort), io.NopCloser(far))
	if err != nil {
		return nil, err
	}
	request.Host = address
	response, err := transport.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusOK {
		far.Close()
		return nil, cmp.Or(err, errors.New("the tunnel is refused"))
	}
	go func() {
		defer response.Body.Close()
		defer far.Close()
		_, _ = io.Copy(far, response.Body)
	}()
	return near, nil
}
