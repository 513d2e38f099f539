package core_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// A port has one number on the service and on its backends.
type port struct {
	name     string // its protocol as a Service declares it
	number   int
	protocol echo.Protocol // what is really spoken
}

var (
	httpPort    = port{"http", 80, echo.HTTP}
	grpcPort    = port{"grpc", 7070, echo.GRPC}
	tcpPort     = port{"tcp", 9000, echo.TCP}
	tlsPort     = port{"tls", 443, echo.TLS}
	sniffedHTTP = port{"web", 8000, echo.HTTP}
	sniffedTCP  = port{"data", 8001, echo.TCP}

	everyPort = []port{httpPort, grpcPort, tcpPort, tlsPort, sniffedHTTP, sniffedTCP}
)

// A backend answers on some ports of an address of its own.
type backend struct {
	name string
	ip   netip.Addr
	stop func()
}

func startBackend(t *testing.T, name string, ports ...port) backend {
	t.Helper()
	return startBackendAt(t, name, nil, harness.NewIP(t), ports...)
}

func startBackendAt(t *testing.T, name string, pod *harness.Pod, ip netip.Addr, ports ...port) backend {
	t.Helper()
	var servers []*harness.Backend
	for _, p := range ports {
		servers = append(servers, harness.StartBackend(t, harness.BackendOptions{
			Name: name, Protocol: p.protocol, Pod: pod, Address: harness.HostPort(ip, p.number),
		}))
	}
	return backend{name, ip, func() {
		for _, server := range servers {
			server.Stop()
		}
	}}
}

func (b backend) readyPod(labels string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {%s}}, spec: {containers: [{name: a, image: a}]},
		status: {podIP: %q, conditions: [{type: Ready, status: "True"}]}}`, b.name, labels, b.ip)
}

// A site is a hostname, its address and its ports, which a Service or a ServiceEntry can declare.
type site struct {
	name  string
	host  string
	vip   netip.Addr // none for a headless Service
	ports []port
}

// lastVIP stays in the band that an API server keeps for chosen addresses.
var lastVIP = netip.MustParseAddr("10.96.0.8")

// newSite gives the address to the test too, so that what Envoy passes through is refused at once.
func newSite(t *testing.T, name, namespace string, ports ...port) site {
	t.Helper()
	lastVIP = lastVIP.Next()
	harness.AddIP(t, lastVIP)
	return site{name, name + "." + namespace + ".svc.cluster.local", lastVIP, ports}
}

// requests has one request to the site's address for each of its ports.
func (s site) requests() []echo.Request { return requestsTo(s.vip, s.host, s.ports...) }

func requestsTo(ip netip.Addr, host string, ports ...port) []echo.Request {
	var requests []echo.Request
	for _, p := range ports {
		requests = append(requests, echo.Request{Protocol: p.protocol, Address: harness.HostPort(ip, p.number), Host: host})
	}
	return requests
}

func list[T any](items []T, format func(T) string) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, format(item))
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

func (s site) kubernetesPorts() string {
	return list(s.ports, func(p port) string { return fmt.Sprintf("{name: %s, port: %d}", p.name, p.number) })
}

func (s site) service() string {
	address := "clusterIP: None"
	if s.vip.IsValid() {
		address = fmt.Sprintf("clusterIP: %q, ipFamilies: [%s]", s.vip, family(s.vip))
	}
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {%s, ports: %s}}", s.name, address, s.kubernetesPorts())
}

func family(ip netip.Addr) string {
	if ip.Is6() {
		return "IPv6"
	}
	return "IPv4"
}

// slice lists the backends as ready, each with its name as its hostname.
func (s site) slice(backends ...backend) string {
	return s.sliceOf(list(backends, func(b backend) string { return fmt.Sprintf("{addresses: [%q], hostname: %s}", b.ip, b.name) }))
}

func (s site) sliceOfPod(b backend) string {
	return s.sliceOf(fmt.Sprintf("[{addresses: [%q], targetRef: {kind: Pod, name: %s}}]", b.ip, b.name))
}

func (s site) sliceOf(endpoints string) string {
	return fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: %[1]s, labels: {kubernetes.io/service-name: %[1]s}},
		addressType: %s, ports: %s, endpoints: %s}`, s.name, family(s.vip), s.kubernetesPorts(), endpoints)
}

// entry declares the site with a ServiceEntry.
func (s site) entry(resolution string, backends ...backend) string {
	return serviceEntry(s.name, fmt.Sprintf("hosts: [%s], addresses: [%q], ports: %s, resolution: %s, endpoints: %s",
		s.host, s.vip, entryPorts(s.ports...), resolution, entryEndpoints(backends...)))
}

func serviceEntry(name, spec string) string { return istioObject("ServiceEntry", name, spec) }

func istioObject(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: networking.istio.io/v1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
}

func entryPorts(ports ...port) string {
	return list(ports, func(p port) string {
		protocol := ""
		if p.name == string(p.protocol) {
			protocol = p.name
		}
		return fmt.Sprintf("{name: %s, number: %d, protocol: %q}", p.name, p.number, protocol)
	})
}

// portsAs declares the ports' numbers with another protocol.
func portsAs(protocol string, ports ...port) string {
	return list(ports, func(p port) string {
		return fmt.Sprintf("{name: %s, number: %d, protocol: %s}", p.name, p.number, protocol)
	})
}

func entryEndpoints(backends ...backend) string {
	return list(backends, func(b backend) string { return fmt.Sprintf("{address: %q}", b.ip) })
}

// standIn answers at the site's own address, as kube-proxy would for a request that Envoy passes through.
func (s site) standIn(t *testing.T) backend {
	t.Helper()
	return startBackendAt(t, "kube-proxy", nil, s.vip, s.ports...)
}
