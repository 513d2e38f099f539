package traffic

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// The ports of every service, and of its backends.
const (
	httpPort = 8080
	grpcPort = 9090
	tcpPort  = 7000
	tlsPort  = 8443

	greeterPort = 7100 // of the few backends that speak first
)

// A backend is one version of the service.
type backend struct {
	version, locality string
	ip                netip.Addr
}

// A playground is what the routing tests share: a mesh, backends and a client, which is in v1's zone.
type playground struct {
	*mesh
	backends      []backend
	pod           *harness.Pod
	envoy         *harness.Envoy
	grpcBootstrap string
}

const clientNamespace = "client"

var sharedPlayground = harness.Shared(func(t testing.TB) *playground {
	p := &playground{mesh: startMesh(t, closedMesh)}
	for i, locality := range []string{"west/a", "west/b", "east/a"} {
		b := backend{version: fmt.Sprint("v", i+1), locality: locality, ip: harness.NewIP(t)}
		for port, protocol := range map[int]echo.Protocol{httpPort: echo.HTTP, grpcPort: echo.GRPC, tcpPort: echo.TCP, tlsPort: echo.TLS} {
			harness.StartBackend(t, harness.BackendOptions{Name: b.version, Protocol: protocol, Address: harness.HostPort(b.ip, port)})
		}
		p.backends = append(p.backends, b)
	}
	p.write(t, "nodes", node("own", "a"), node("neighbour", "a"), node("remote", "b"))
	client := []string{"--labels=app=client,tier=gold", "--locality=west/a", "--nodeName=own"}
	envoy := p.startSidecar(t, clientNamespace, client...)
	p.pod, p.envoy = envoy.Pod, envoy.Envoy
	p.grpcBootstrap = harness.Fairway(t, append([]string{"bootstrap", "grpc", "--xds=" + p.xds, "--namespace=" + clientNamespace}, client...)...)
	return p
})

func node(name, zone string) object {
	return object{whole: fmt.Sprintf(
		"{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {topology.kubernetes.io/region: west, topology.kubernetes.io/zone: %s}}}", name, zone)}
}

// A service is the Service "echo", in a namespace of its own, as the playground's client sees it.
type service struct {
	*playground
	namespace, host string
	clusterIP       netip.Addr
	backends        []backend
	revision        int
}

// versions gives each backend a subset.
const versions = `
	host: echo
	subsets: [{name: v1, labels: {version: v1}}, {name: v2, labels: {version: v2}}, {name: v3, labels: {version: v3}}]`

func newService(t *testing.T) *service {
	t.Helper()
	p := sharedPlayground(t)
	p.forbidRejections(t)
	s := &service{playground: p, backends: slices.Clone(p.backends)}
	s.namespace, s.clusterIP = newPlace()
	s.host = "echo." + s.namespace + ".svc.cluster.local"
	return s
}

// serve returns a new service with the given rules in force.
func serve(t *testing.T, rules ...object) *service {
	t.Helper()
	s := newService(t)
	s.apply(t, rules...)
	return s
}

// routed returns a new service with a subset for each version, and a VirtualService with the given routes.
func routed(t *testing.T, routes string) *service {
	t.Helper()
	return serve(t, destinationRule(versions), routing(routes))
}

func routing(routes string) object { return virtualService("\n\thosts: [echo]" + routes) }

func to(subset string) string { return "route: [{destination: {host: echo, subset: " + subset + "}}]" }

// apply replaces the service's rules, and waits until Envoy has them. It knows by a route of the
// same file, since routes are the last thing that a change sends. Envoy applies them port by port.
func (s *service) apply(t *testing.T, rules ...object) {
	t.Helper()
	s.revision++
	s.write(t, s.namespace, slices.Concat(s.objects(), rules, []object{
		serviceEntry(fmt.Sprintf(`{hosts: [$NS.example], resolution: STATIC,
			ports: [{number: %d, name: http, protocol: HTTP}, {number: %d, name: grpc, protocol: HTTP}]}`, httpPort, grpcPort)).named("revision"),
		virtualService(fmt.Sprintf(`{hosts: [$NS.example], http: [{directResponse: {status: 200, body: {string: '{"Name": "%d"}'}}}]}`, s.revision)).named("revision"),
	})...)
	for _, port := range []int{httpPort, grpcPort} {
		marker := echo.Request{Address: harness.HostPort(harness.HostIP, port), Host: s.namespace + ".example"}
		harness.AwaitBackend(t, fmt.Sprint(s.revision), s.call(marker))
	}
}

func (s *service) objects() []object {
	objects := []object{{kind: "Service", name: "echo", spec: fmt.Sprintf(`
		clusterIP: %s
		selector: {app: echo}
		ports: [{name: http, port: %d}, {name: grpc, port: %d}, {name: tcp, port: %d}, {name: tls, port: %d}]`,
		s.clusterIP, httpPort, grpcPort, tcpPort, tlsPort)}}
	for _, b := range s.backends {
		objects = append(objects, object{kind: "WorkloadEntry", name: b.version, spec: fmt.Sprintf(
			"{address: %s, locality: %s, labels: {app: echo, version: %s}}", b.ip, b.locality, b.version)})
	}
	return objects
}

// call sends a request through the client's sidecar, by default to the service's port for its protocol.
func (s *service) call(r echo.Request) echo.Call {
	if r.Address == "" {
		ports := map[echo.Protocol]int{"": httpPort, echo.GRPC: grpcPort, echo.TCP: tcpPort, echo.TLS: tlsPort}
		r.Address = harness.HostPort(s.clusterIP, ports[r.Protocol])
	}
	if r.Host == "" {
		r.Host = s.host
	}
	r.Dial = s.pod.DialContext
	return r.Do
}

// get is an HTTP request through the sidecar, with pairs of header names and values.
func (s *service) get(path string, headers ...string) echo.Call {
	return s.call(echo.Request{Path: path, Header: header(headers...)})
}

// proxyless is a new gRPC client's call.
func (s *service) proxyless(t *testing.T) echo.Call {
	t.Helper()
	return dialXDS(t, s.grpcBootstrap, fmt.Sprint(s.host, ":", grpcPort))
}

// A client calls a service, with pairs of header names and values.
type client func(headers ...string) echo.Call

// withEachClient runs checks that hold for Envoy and for gRPC alike.
func (s *service) withEachClient(t *testing.T, checks func(*testing.T, client)) {
	t.Helper()
	t.Run("envoy", func(t *testing.T) {
		checks(t, func(headers ...string) echo.Call { return s.get(echo.GRPCMethod, headers...) })
	})
	t.Run("grpc", func(t *testing.T) {
		call := s.proxyless(t)
		checks(t, func(headers ...string) echo.Call { return withMetadata(call, headers...) })
	})
}
