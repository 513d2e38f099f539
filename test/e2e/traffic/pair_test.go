package traffic

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

const (
	autoPort   = 8081 // HTTP, on a port that names no protocol
	scriptPort = 8082 // HTTP, from [serveScript]
	digestPort = 7200 // TCP, from [serveDigests]
)

// A pair is a client and a server that both have a sidecar and certificates, and a server that has neither.
type pair struct {
	*securedMesh
	namespace             string
	client, server, plain *harness.Pod
	clusterIP             netip.Addr // of the Service "cart", which has the server
	clientAgent           agent
	revision              int
}

// startPair gives both agents the flags.
func startPair(t *testing.T, flags ...string) *pair {
	t.Helper()
	m := sharedSecuredMesh(t)
	m.forbidRejections(t)
	p := &pair{securedMesh: m, namespace: m.cluster.Namespace(t), client: harness.NewPod(t), server: harness.NewPod(t), plain: harness.NewPod(t)}
	_, p.clusterIP = newPlace()
	for name, pod := range map[string]*harness.Pod{"server": p.server, "plain": p.plain} {
		for port, protocol := range map[int]echo.Protocol{httpPort: echo.HTTP, autoPort: echo.HTTP, tcpPort: echo.TCP, greeterPort: echo.ServerFirst} {
			harness.StartBackend(t, harness.BackendOptions{Name: name, Protocol: protocol, Address: harness.HostPort(pod.IP, port), Pod: pod})
		}
	}
	serveScript(t, p.server.Listen(t, harness.HostPort(p.server.IP, scriptPort)))
	go serveDigests(p.server.Listen(t, harness.HostPort(p.server.IP, digestPort)))
	p.write(t, p.namespace, p.objects()...)
	p.clientAgent = m.startAgent(t, p.client, p.namespace, "client", append(flags, "--ip="+p.client.IP.String())...)
	m.startAgent(t, p.server, p.namespace, "server", append(flags, "--ip="+p.server.IP.String())...)
	return p
}

var pairPorts = fmt.Sprintf(
	"ports: [{name: http, port: %d}, {name: web, port: %d}, {name: http-script, port: %d}, {name: tcp, port: %d}, {name: tcp-greeter, port: %d}, {name: tcp-digest, port: %d}]",
	httpPort, autoPort, scriptPort, tcpPort, greeterPort, digestPort)

func (p *pair) objects() []object {
	pod := func(name, tlsMode string, ip netip.Addr) object {
		return object{whole: fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: $NS, name: %[1]s, labels: {app: %[1]s, security.istio.io/tlsMode: %[2]s}},
			spec: {serviceAccountName: %[1]s, nodeName: far, containers: [{name: app, image: app}]},
			status: {phase: Running, podIP: %[3]s, podIPs: [{ip: %[3]s}], conditions: [{type: Ready, status: "True"}]}}`, name, tlsMode, ip)}
	}
	return append(serviceOf("cart", "clusterIP: "+p.clusterIP.String(), pairPorts, member("server", p.server, "")),
		pod("server", "istio", p.server.IP), pod("plain", "disabled", p.plain.IP))
}

// serviceOf returns a Service and its slice.
func serviceOf(name, settings, ports string, members ...string) []object {
	return []object{
		{kind: "Service", name: name, spec: "{" + settings + ", " + ports + "}"},
		{whole: fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, %s, endpoints: [%s],
			metadata: {namespace: $NS, name: %[3]s, labels: {kubernetes.io/service-name: %[3]s}}}`, ports, strings.Join(members, ", "), name)},
	}
}

func member(name string, pod *harness.Pod, conditions string) string {
	return fmt.Sprintf("{addresses: [%s], targetRef: {kind: Pod, namespace: $NS, name: %s}, conditions: {%s}}", pod.IP, name, conditions)
}

func peerAuthentication(mode string) object {
	return object{kind: "PeerAuthentication", spec: "{mtls: {mode: " + mode + "}}"}
}

// apply replaces all but the pods and "cart", and waits until both sidecars have the change.
func (p *pair) apply(t *testing.T, objects ...object) {
	t.Helper()
	p.revision++
	host := fmt.Sprint("r", p.revision, ".", p.namespace, ".example")
	// A listener of its own comes with or after every other listener, and its route after those.
	marker := []object{
		serviceEntry(fmt.Sprintf(`{hosts: [%s], ports: [{number: %d, name: http, protocol: HTTP}], resolution: STATIC}`, host, 20000+p.revision)).named("revision"),
		virtualService(fmt.Sprintf(`{hosts: [%s], http: [{directResponse: {status: 200, body: {string: '{"Name": "marker"}'}}}]}`, host)).named("revision"),
	}
	p.write(t, p.namespace, slices.Concat(p.objects(), objects, marker)...)
	for _, pod := range []*harness.Pod{p.client, p.server} {
		harness.AwaitBackend(t, "marker", echo.Request{Address: harness.HostPort(harness.HostIP, 20000+p.revision), Host: host, Dial: pod.DialContext}.Do)
	}
}

// call is the client's request to a port of an address, by default that of "cart".
func (p *pair) call(ip netip.Addr, port int, r echo.Request) echo.Call {
	r.Address, r.Dial = harness.HostPort(cmp.Or(ip, p.clusterIP), port), p.client.DialContext
	r.Protocol = map[int]echo.Protocol{tcpPort: echo.TCP, greeterPort: echo.ServerFirst}[port]
	return r.Do
}

func (p *pair) cart(port int) echo.Call { return p.call(netip.Addr{}, port, echo.Request{}) }

// TestBetweenSidecars has the cases that need a sidecar at both ends.
func TestBetweenSidecars(t *testing.T) {
	p := startPair(t)
	t.Run("a headless Service's pods get mutual TLS", p.testHeadless)
	t.Run("a server speaks first", p.testServerFirst)
	t.Run("HTTP keeps its protocol", p.testHTTP)
	t.Run("a change leaves other connections open", p.testChanges)
	t.Run("a route's timeout does not fill the log", p.testDeprecations)
}
