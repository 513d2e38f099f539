package traffic

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func TestSidecarEgressPortsAndBinds(t *testing.T) {
	other := routed(t, "\n\thttp: [{"+to("v3")+"}]")
	s := serve(t, destinationRule(versions), routing("\n\thttp: [{"+to("v1")+"}]\n\ttcp: [{"+to("v2")+"}]"), sidecarRule(`
	egress:
	- {port: {number: 7000, protocol: TCP, name: db}, bind: 127.0.0.7, captureMode: NONE, hosts: ["./*"]}
	- {port: {number: 8080, protocol: HTTP, name: web}, hosts: ["./*"]}
	- {hosts: ["`+other.namespace+`/*"]}`))
	pod := s.startSidecar(t, s.namespace).Pod
	call := func(protocol echo.Protocol, address, host string) echo.Call {
		return echo.Request{Protocol: protocol, Address: address, Host: host, Dial: pod.DialContext}.Do
	}
	reaches(t, call(echo.TCP, "127.0.0.7:7000", ""), "v2")
	reaches(t, call(echo.HTTP, harness.HostPort(s.clusterIP, httpPort), s.host), "v1")
	reaches(t, call(echo.GRPC, harness.HostPort(other.clusterIP, grpcPort), other.host), "v3")
	fails(t, call(echo.GRPC, harness.HostPort(s.clusterIP, grpcPort), s.host))                                  // a port that is not imported
	answers(t, call(echo.HTTP, harness.HostPort(other.clusterIP, httpPort), other.host), http.StatusBadGateway) // the port has a listener of its own
}

func TestAListenerSurvivesAChangeOfCaptureMode(t *testing.T) {
	rules := func(mode string) []object {
		return []object{destinationRule(versions), routing("\n\ttcp: [{" + to("v2") + "}]"), sidecarRule(`
	egress:
	- {port: {number: 7000, protocol: TCP, name: db}, bind: 127.0.0.7, captureMode: ` + mode + `, hosts: ["./*"]}
	- {hosts: ["./*"]}`)}
	}
	s := serve(t, rules("DEFAULT")...)
	// Loopback is not redirected, so only a bound listener answers there.
	call := echo.Call(echo.Request{Protocol: echo.TCP, Address: "127.0.0.7:7000", Dial: s.startSidecar(t, s.namespace).Pod.DialContext}.Do)
	for range 2 {
		s.apply(t, rules("NONE")...)
		awaitAll(t, call, "v2")
		s.apply(t, rules("DEFAULT")...)
		harness.Eventually(t, "the socket to close", func() error {
			if _, err := call.Once(t.Context()); !errors.Is(err, syscall.ECONNREFUSED) {
				return errors.New("it still accepts connections")
			}
			return nil
		})
	}
}

func TestABoundListenerStandsForItsHostWhateverTheName(t *testing.T) {
	const hosts = `captureMode: NONE, hosts: ["./echo.$NS.svc.cluster.local"]`
	s := newService(t)
	s.apply(t, destinationRule(versions), s.entry("auto.bound.example", "", "", 4436, 2, httpPort), routing(`
	tls: [{match: [{sniHosts: [echo.$NS.svc.cluster.local]}], `+to("v2")+`}]
	http: [{`+to("v1")+`}]`), sidecarRule(`
	egress:
	- {port: {number: 8443, protocol: TLS, name: tls}, bind: 127.0.0.7, `+hosts+`}
	- {port: {number: 8080, protocol: HTTP, name: http}, bind: 127.0.0.7, `+hosts+`}
	- {bind: 127.0.0.8, captureMode: NONE, hosts: [./auto.bound.example]}`))
	pod := s.startSidecar(t, s.namespace).Pod
	call := func(protocol echo.Protocol, address, host string) echo.Call {
		return echo.Request{Protocol: protocol, Address: address, Host: host, Dial: pod.DialContext}.Do
	}
	reaches(t, call(echo.TLS, "127.0.0.7:8443", s.host), "v2")
	awaitAll(t, call(echo.TLS, "127.0.0.7:8443", "localhost"), "v1", "v2", "v3")
	reaches(t, call(echo.HTTP, "127.0.0.7:8080", s.host), "v1")
	reaches(t, call(echo.HTTP, "127.0.0.8:4436", "auto.bound.example"), "v3")
	reaches(t, call(echo.HTTP, "127.0.0.8:4436", "localhost"), "v3")
}

func TestSidecarHostsLimitProxylessClient(t *testing.T) {
	other, s := serve(t), serve(t, sidecarRule(`{egress: [{hosts: ["./*"]}]}`))
	bootstrap := harness.Fairway(t, "bootstrap", "grpc", "--xds="+s.xds, "--namespace="+s.namespace)
	awaitAll(t, dialXDS(t, bootstrap, fmt.Sprint(s.host, ":", grpcPort)), "v1")
	awaitAll(t, other.proxyless(t), "v1")
	fails(t, dialXDS(t, bootstrap, fmt.Sprint(other.host, ":", grpcPort))) // after the 15 s that gRPC waits for a resource
}

func TestSidecarOutboundTrafficPolicy(t *testing.T) {
	s := serve(t,
		sidecarRule(`{egress: [{hosts: ["./*"]}]}`),
		sidecarRule(`{workloadSelector: {labels: {app: free}}, egress: [{hosts: ["./*"]}], outboundTrafficPolicy: {mode: ALLOW_ANY}}`).named("free"))
	unknown := func(pod *harness.Pod, protocol echo.Protocol, port int) echo.Call {
		return echo.Request{Protocol: protocol, Address: harness.HostPort(s.backends[1].ip, port), Dial: pod.DialContext}.Do
	}
	free, confined := s.startSidecar(t, s.namespace, "--labels=app=free").Pod, s.startSidecar(t, s.namespace).Pod
	reaches(t, unknown(free, echo.HTTP, httpPort), "v2")
	reaches(t, unknown(free, echo.TCP, tcpPort), "v2")
	answers(t, unknown(confined, echo.HTTP, httpPort), http.StatusBadGateway)
	fails(t, unknown(confined, echo.TCP, tcpPort))
}

func TestSidecarIngress(t *testing.T) {
	socket := filepath.Join(os.TempDir(), fmt.Sprint("fairway-ingress-", os.Getpid())) // where Envoy's user can reach it
	listener, err := net.Listen("unix", socket)
	harness.Must(t, err)
	harness.Must(t, os.Chmod(socket, 0o666))
	overSocket := &http.Server{Handler: echo.Handler("socket")}
	go func() { _ = overSocket.Serve(listener) }()
	t.Cleanup(func() { _ = overSocket.Close() })

	s := serve(t, sidecarRule(`
	egress: [{hosts: ["~/*"]}]
	ingress:
	- {port: {number: 81, protocol: HTTP}, defaultEndpoint: "127.0.0.1:3000", connectionPool: {http: {maxRequestsPerConnection: 1}}}
	- {port: {number: 82, protocol: HTTP}, defaultEndpoint: ":3000"}
	- {port: {number: 83, protocol: TCP}, defaultEndpoint: "0.0.0.0:3001"}
	- {port: {number: 84, protocol: HTTP}, defaultEndpoint: "unix://`+socket+`"}
	- {port: {number: 8085, protocol: HTTP}, bind: 127.0.0.5, captureMode: NONE, defaultEndpoint: "127.0.0.1:3000"}`))
	pod := s.startSidecar(t, s.namespace).Pod
	harness.StartBackend(t, harness.BackendOptions{Name: "loopback", Address: "127.0.0.1:3000", Pod: pod})
	harness.StartBackend(t, harness.BackendOptions{Name: "pod", Protocol: echo.TCP, Address: harness.HostPort(pod.IP, 3001), Pod: pod})
	onPort := func(port int, protocol echo.Protocol) echo.Call {
		return echo.Request{Protocol: protocol, Address: harness.HostPort(pod.IP, port)}.Do
	}
	reaches(t, onPort(81, echo.HTTP), "loopback")
	reaches(t, onPort(82, echo.HTTP), "loopback")
	reaches(t, onPort(83, echo.TCP), "pod")
	reaches(t, onPort(84, echo.HTTP), "socket")
	reaches(t, echo.Request{Address: "127.0.0.5:8085", Dial: pod.DialContext}.Do, "loopback")
	for port, reused := range map[int]bool{81: false, 82: true} {
		equal(t, fmt.Sprint("reuse on port ", port), reusesConnection(t, onPort(port, echo.HTTP)), reused)
	}
}

func TestSidecarInboundConnectionPool(t *testing.T) {
	s := serve(t, sidecarRule(`
	egress: [{hosts: ["~/*"]}]
	inboundConnectionPool: {http: {maxRequestsPerConnection: 1}}
	ingress:
	- {port: {number: 81, protocol: HTTP}, defaultEndpoint: "127.0.0.1:3000"}
	- {port: {number: 82, protocol: HTTP}, defaultEndpoint: "127.0.0.1:3000", connectionPool: {http: {idleTimeout: 1h}}}`))
	pod := s.startSidecar(t, s.namespace).Pod
	harness.StartBackend(t, harness.BackendOptions{Name: "loopback", Address: "127.0.0.1:3000", Pod: pod})
	for port, reused := range map[int]bool{81: false, 82: true} {
		equal(t, fmt.Sprint("reuse on port ", port), reusesConnection(t, echo.Request{Address: harness.HostPort(pod.IP, port)}.Do), reused)
	}
}
