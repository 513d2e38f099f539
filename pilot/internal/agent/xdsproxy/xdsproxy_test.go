package xdsproxy

import (
	"crypto/x509"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	securityv1 "istio.io/api/security/v1alpha1"

	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

// mirror answers one request with its type URL and the caller's token, and then refuses the caller.
type mirror struct {
	discoveryv3.UnimplementedAggregatedDiscoveryServiceServer
}

func (mirror) StreamAggregatedResources(stream discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesServer) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	token := strings.Join(metadata.ValueFromIncomingContext(stream.Context(), "authorization"), ",")
	if err := stream.Send(&discoveryv3.DiscoveryResponse{TypeUrl: request.GetTypeUrl(), Nonce: token}); err != nil {
		return err
	}
	return status.Error(codes.PermissionDenied, "enough")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, server *grpc.Server) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

// relayed returns a connection through a relay that trusts roots, to a server that ca vouches for.
func relayed(t *testing.T, ca *testpki.Authority, roots func() *x509.CertPool) (conn *grpc.ClientConn, tokenFile string) {
	server := grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(new(ca.Issue("fairway").TLS))), grpc.MaxRecvMsgSize(32<<20))
	discoveryv3.RegisterAggregatedDiscoveryServiceServer(server, mirror{})
	tokenFile = filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(tokenFile, []byte("first\n"), 0o600))
	upstream, err := Dial(Config{Address: serve(t, server), ServerName: "fairway", TokenFile: tokenFile}, roots)
	must(t, err)
	t.Cleanup(func() { _ = upstream.Close() })
	conn, err = grpc.NewClient(serve(t, NewRelay(upstream, slog.New(slog.DiscardHandler))),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(32<<20)))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn, tokenFile
}

func TestRelayCarriesLargeMessagesWithTheCurrentToken(t *testing.T) {
	ca := testpki.NewAuthority(t)
	conn, tokenFile := relayed(t, ca, ca.Pool)
	large := strings.Repeat("x", 5<<20)
	for _, token := range []string{"first", "second"} {
		must(t, os.WriteFile(tokenFile, []byte(token+"\n"), 0o600))
		stream, err := discoveryv3.NewAggregatedDiscoveryServiceClient(conn).StreamAggregatedResources(t.Context())
		must(t, err)
		must(t, stream.Send(&discoveryv3.DiscoveryRequest{TypeUrl: large}))
		response, err := stream.Recv()
		must(t, err)
		if response.GetTypeUrl() != large || response.GetNonce() != "Bearer "+token {
			t.Errorf("got %d bytes and %q", len(response.GetTypeUrl()), response.GetNonce())
		}
		if _, err := stream.Recv(); status.Code(err) != codes.PermissionDenied {
			t.Errorf("the stream ended with %v", err)
		}
	}
}

func TestRelayDoesNotLendTheTokenToTheCA(t *testing.T) {
	ca := testpki.NewAuthority(t)
	conn, _ := relayed(t, ca, func() *x509.CertPool {
		t.Error("the relay connected to the control plane")
		return ca.Pool()
	})
	_, err := securityv1.NewIstioCertificateServiceClient(conn).CreateCertificate(t.Context(), &securityv1.IstioCertificateRequest{})
	if status.Code(err) != codes.Unimplemented {
		t.Errorf("got %v", err)
	}
}

func TestServerUnderAnotherRootIsRefused(t *testing.T) {
	conn, _ := relayed(t, testpki.NewAuthority(t), testpki.NewAuthority(t).Pool)
	stream, err := discoveryv3.NewAggregatedDiscoveryServiceClient(conn).StreamAggregatedResources(t.Context())
	must(t, err)
	if _, err := stream.Recv(); err == nil || !strings.Contains(err.Error(), "unknown authority") {
		t.Errorf("got %v", err)
	}
}
