package traffic

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	xdscredentials "google.golang.org/grpc/credentials/xds"
	"google.golang.org/grpc/status"
	grpcxds "google.golang.org/grpc/xds"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// A caller is a client of the guarded workloads.
type caller struct {
	name, namespace string // the name is its service account's
	ip              netip.Addr
	certificate     *tls.Certificate // nil outside the mesh
	serverName      string
}

// dial connects as the caller's sidecar would.
func (c caller) dial(alpn ...string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: c.ip.AsSlice()}}
		if c.certificate == nil {
			return dialer.DialContext(ctx, network, address)
		}
		config := &tls.Config{Certificates: []tls.Certificate{*c.certificate}, ServerName: c.serverName, NextProtos: alpn, InsecureSkipVerify: true} // only the server's verdict is tested
		return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, network, address)
	}
}

// An enforcer is something that applies policies to a main port, and to the one after it.
type enforcer struct {
	name            string
	port            int
	seesHTTP        bool
	refusesStranger bool // whatever the policies say, or is not asked about it
	// admits returns an error if the request ends in neither a reply nor a refusal.
	admits func(ctx context.Context, from caller, port int, r echo.Request) (bool, error)
}

const guardedLabels = "app=vault"

// guardedByEnvoy starts a pod with a sidecar.
func guardedByEnvoy(t *testing.T, m *securedMesh, pod *harness.Pod, namespace string) (overHTTP, overTCP, greeting enforcer) {
	t.Helper()
	for port, protocol := range map[int]echo.Protocol{
		httpPort: echo.HTTP, httpPort + 1: echo.HTTP, tcpPort: echo.TCP, tcpPort + 1: echo.TCP, greeterPort: echo.ServerFirst, greeterPort + 1: echo.ServerFirst,
	} {
		harness.StartBackend(t, harness.BackendOptions{Name: "vault", Protocol: protocol, Address: harness.HostPort(pod.IP, port), Pod: pod})
	}
	m.startAgent(t, pod, namespace, "vault", "--ip="+pod.IP.String(), "--labels="+guardedLabels)
	overHTTP = enforcer{name: "Envoy for HTTP", port: httpPort, seesHTTP: true}
	overHTTP.admits = func(ctx context.Context, from caller, port int, r echo.Request) (bool, error) {
		r.Address, r.Dial = harness.HostPort(pod.IP, port), from.dial("istio-http/1.1", "istio")
		_, err := echo.Call(r.Do).Once(ctx)
		if response, ok := errors.AsType[*echo.StatusError](err); ok && response.Code == http.StatusForbidden {
			return false, nil
		}
		return true, err
	}
	connects := func(protocol echo.Protocol) func(context.Context, caller, int, echo.Request) (bool, error) {
		return func(ctx context.Context, from caller, port int, _ echo.Request) (bool, error) {
			_, err := echo.Call(echo.Request{Protocol: protocol, Address: harness.HostPort(pod.IP, port), Dial: from.dial("istio")}.Do).Once(ctx)
			if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
				return false, nil
			}
			return true, err
		}
	}
	overTCP = enforcer{name: "Envoy for TCP", port: tcpPort, admits: connects(echo.TCP)}
	// A silent stranger is judged only after a wait, too long for every case.
	greeting = enforcer{name: "Envoy for a server that speaks first", port: greeterPort, refusesStranger: true, admits: connects(echo.ServerFirst)}
	return overHTTP, overTCP, greeting
}

// guardedByGRPC starts a proxyless server.
func guardedByGRPC(t *testing.T, m *securedMesh, ip netip.Addr, namespace string) enforcer {
	t.Helper()
	a := m.startAgent(t, nil, namespace, "vault-grpc", "--proxyless", "--ip="+ip.String(), "--labels=proxyless=yes,"+guardedLabels)
	bootstrap, err := os.ReadFile(filepath.Join(a.dir, "grpc-bootstrap.json"))
	harness.Must(t, err)
	credentials, err := xdscredentials.NewServerCredentials(xdscredentials.ServerOptions{FallbackCreds: insecure.NewCredentials()})
	harness.Must(t, err)
	server, err := grpcxds.NewGRPCServer(grpc.Creds(credentials), grpcxds.BootstrapContentsForTesting(bootstrap))
	harness.Must(t, err)
	t.Cleanup(server.Stop)
	echo.RegisterGRPC(server, "vault")
	for _, port := range []int{grpcPort, grpcPort + 1} {
		listener, err := net.Listen("tcp", harness.HostPort(ip, port))
		harness.Must(t, err)
		go func() { _ = server.Serve(listener) }()
	}
	return enforcer{
		name: "gRPC", port: grpcPort, seesHTTP: true, refusesStranger: true,
		admits: func(ctx context.Context, from caller, port int, r echo.Request) (bool, error) {
			r.Protocol, r.Address, r.Dial = echo.GRPC, harness.HostPort(ip, port), from.dial("h2")
			_, err := echo.Call(r.Do).Once(ctx)
			if status.Code(err) == codes.PermissionDenied {
				return false, nil
			}
			return true, err
		},
	}
}

// A vault is a namespace whose workloads, one behind each kind of enforcer, have the same labels.
type vault struct {
	*securedMesh
	namespace                                     string
	web, admin, stranger                          caller
	envoy, envoyTCP, envoyGreeting, grpc, ztunnel enforcer
}

func openVault(t *testing.T) *vault {
	t.Helper()
	m := sharedSecuredMesh(t)
	m.forbidRejections(t)
	v := &vault{securedMesh: m, namespace: m.cluster.Namespace(t), stranger: caller{name: "stranger", ip: harness.NewIP(t)}}
	enrol := func(namespace, account string) caller {
		ip := harness.NewIP(t)
		certificate := m.startAgent(t, nil, namespace, account, "--proxyless", "--ip="+ip.String()).certificate(t)
		return caller{name: account, namespace: namespace, ip: ip, certificate: certificate, serverName: account + ".example"}
	}
	v.web, v.admin = enrol(v.namespace, "web"), enrol("ops", "admin")

	pod, grpcIP, ambientIP := harness.NewPod(t), harness.NewIP(t), harness.NewIP(t)
	workload := func(account string, ip netip.Addr, labels string) object {
		return object{kind: "WorkloadEntry", name: account, spec: fmt.Sprintf("{address: %s, serviceAccount: %s, labels: {app: vault, %s}}", ip, account, labels)}
	}
	m.write(t, v.namespace,
		workload("vault", pod.IP, ""), workload("vault-grpc", grpcIP, `proxyless: "yes"`), workload("vault-ambient", ambientIP, ""),
		object{kind: "Service", name: "vault", spec: fmt.Sprintf("{selector: {app: vault}, ports: [{name: http, port: %d}, {name: tcp, port: %d}]}", httpPort, tcpPort)},
		object{kind: "PeerAuthentication", spec: `{selector: {matchLabels: {proxyless: "yes"}}, mtls: {mode: STRICT}}`},
	)
	v.envoy, v.envoyTCP, v.envoyGreeting = guardedByEnvoy(t, m, pod, v.namespace)
	v.grpc = guardedByGRPC(t, m, grpcIP, v.namespace)
	v.ztunnel = guardedByZtunnel(t, m.mesh, ambientIP)
	return v
}
