package mtls

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	xdscredentials "google.golang.org/grpc/credentials/xds"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/xds"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

func TestProxylessGRPCOverMutualTLS(t *testing.T) {
	t.Parallel()
	m := sharedMesh(t)
	namespace := m.Namespace(t)
	m.Apply(t, namespace, peerAuthentication("default", strict))
	m.Apply(t, namespace, `{apiVersion: networking.istio.io/v1, kind: DestinationRule, metadata: {name: server},
		spec: {host: server, trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}}}`)
	server, serverBootstrap := m.startProxyless(t, namespace, "server")
	client, clientBootstrap := m.startProxyless(t, namespace, "client")
	serveOnly(t, client.identity(), harness.HostPort(server.ip, grpcPort), serverBootstrap)

	resolver, err := xds.NewXDSResolverWithConfigForTesting(clientBootstrap)
	harness.Must(t, err)
	secured, err := xdscredentials.NewClientCredentials(xdscredentials.ClientOptions{FallbackCreds: insecure.NewCredentials()})
	harness.Must(t, err)
	conn, err := grpc.NewClient(fmt.Sprintf("xds:///%s:%d", server.host(), grpcPort), grpc.WithResolvers(resolver), grpc.WithTransportCredentials(secured))
	harness.Must(t, err)
	defer conn.Close()
	harness.AwaitBackend(t, "server", echo.CallGRPC(conn))

	if _, err := server.plaintext(grpcPort).Once(t.Context()); err == nil || strings.Contains(err.Error(), strangerError) {
		t.Errorf("plaintext reached the application: %v", err)
	}

	// A change of the root file is the quick way to cause a renewal.
	before := read(t, client.file("key.pem"))
	harness.ReplaceFile(t, client.file("roots"), m.roots(t)+testpki.NewAuthority(t).Cert)
	harness.Eventually(t, "a new key", func() error {
		if read(t, client.file("key.pem")) == before {
			return errors.New("it is the old one")
		}
		return nil
	})
	harness.Must(t, client.agent.Stop(t))
}

func (m *mesh) startProxyless(t *testing.T, namespace, name string) (w *workload, bootstrap []byte) {
	t.Helper()
	w = &workload{mesh: m, namespace: namespace, name: name, ip: harness.NewIP(t)}
	w.register(t, "disabled")
	w.launchAgent(t, nil, "--proxyless")
	w.awaitReady(t)
	return w, []byte(read(t, w.file("grpc-bootstrap.json")))
}

const strangerError = "the caller has not proved the expected identity"

// serveOnly runs an xDS-enabled server that answers one client.
func serveOnly(t *testing.T, identity, address string, bootstrap []byte) {
	t.Helper()
	check := func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		caller, _ := peer.FromContext(ctx)
		if info, ok := caller.AuthInfo.(credentials.TLSInfo); !ok || info.SPIFFEID.String() != identity {
			return nil, errors.New(strangerError)
		}
		return next(ctx, request)
	}
	secured, err := xdscredentials.NewServerCredentials(xdscredentials.ServerOptions{FallbackCreds: insecure.NewCredentials()})
	harness.Must(t, err)
	server, err := xds.NewGRPCServer(grpc.Creds(secured), grpc.UnaryInterceptor(check), xds.BootstrapContentsForTesting(bootstrap))
	harness.Must(t, err)
	echo.RegisterGRPC(server, "server")
	listener, err := net.Listen("tcp", address)
	harness.Must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(content)
}
