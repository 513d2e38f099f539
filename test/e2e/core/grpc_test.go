package core_test

import (
	"fmt"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/xds"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func (m *mesh) grpcBootstrap(t *testing.T, name string, ip netip.Addr) []byte {
	t.Helper()
	return []byte(harness.Fairway(t, "bootstrap", "grpc", "--xds="+m.xds(), "--name="+name, "--namespace="+shop, "--ip="+ip.String()))
}

// grpcProbes calls each host from one proxyless client.
func (m *mesh) grpcProbes(t *testing.T, hosts ...string) []probe {
	t.Helper()
	resolver, err := xds.NewXDSResolverWithConfigForTesting(m.grpcBootstrap(t, "caller", harness.HostIP))
	harness.Must(t, err)
	var probes []probe
	for _, host := range hosts {
		target := fmt.Sprintf("xds:///%s:%d", host, grpcPort.number)
		conn, err := grpc.NewClient(target, grpc.WithResolvers(resolver), grpc.WithTransportCredentials(insecure.NewCredentials()))
		harness.Must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		probes = append(probes, probe{target, echo.CallGRPC(conn)})
	}
	return probes
}

// startGRPCServer starts a proxyless server, which serves only once Fairway has sent it a listener.
func (m *mesh) startGRPCServer(t *testing.T, name string) backend {
	t.Helper()
	ip := harness.NewIP(t)
	serving := make(chan struct{})
	announce := sync.OnceFunc(func() { close(serving) })
	server, err := xds.NewGRPCServer(xds.BootstrapContentsForTesting(m.grpcBootstrap(t, name, ip)),
		xds.ServingModeCallback(func(_ net.Addr, change xds.ServingModeChangeArgs) {
			if change.Mode == connectivity.ServingModeServing {
				announce()
			}
		}))
	harness.Must(t, err)
	echo.RegisterGRPC(server, name)
	listener := (*harness.Pod)(nil).Listen(t, harness.HostPort(ip, grpcPort.number))
	var running sync.WaitGroup
	running.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() {
		server.Stop()
		running.Wait()
	})
	select {
	case <-serving:
	case <-time.After(harness.Patience):
		t.Fatalf("server %s got no listener", name)
	}
	return backend{name, ip, server.GracefulStop}
}

func grpcMover(t *testing.T, name string) mover {
	m := sharedMesh(t)
	s := newSite(t, name, shop, grpcPort)
	return mover{m, s, m.grpcProbes(t, s.host), m.startGRPCServer}
}

func TestProxylessGRPC(t *testing.T) {
	t.Run("rolling a Service", func(t *testing.T) { grpcMover(t, "grpc-service").rollService(t) })
	t.Run("rolling a ServiceEntry", func(t *testing.T) { grpcMover(t, "grpc-entry").rollEntry(t) })
	t.Run("handing a name over", func(t *testing.T) { grpcMover(t, "grpc-handover").handOver(t, "STATIC") })
	t.Run("short names, aliases and headless Services", func(t *testing.T) {
		m := sharedMesh(t)
		s, headless, server := newSite(t, "rpc", shop, grpcPort), site{name: "rpc-pods", ports: []port{grpcPort}}, m.startGRPCServer(t, "server")
		m.apply(t, shop, s.service(), s.slice(server), headless.service(), headless.slice(server), externalName("rpc-alias", s.host))
		reach(t, server, m.grpcProbes(t, "rpc", "rpc.shop", "rpc.shop.svc", "rpc-alias.shop", "rpc-pods.shop"))
	})
	t.Run("a server and Envoy", func(t *testing.T) {
		m := sharedMesh(t)
		s, server := newSite(t, "mixed", shop, grpcPort), m.startGRPCServer(t, "server")
		m.apply(t, shop, s.service(), s.slice(server))
		reach(t, server, m.probes(s.requests()...))
	})
}
