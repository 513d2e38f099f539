package traffic

import (
	"context"
	"net/http"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	grpcxds "google.golang.org/grpc/xds"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

// startSidecar starts a pod with Envoy in it. The flags are those of `fairway bootstrap`.
func (m *mesh) startSidecar(t testing.TB, namespace string, flags ...string) *sidecar.Sidecar {
	t.Helper()
	return sidecar.Start(t, sidecar.Options{XDS: m.xds, Name: "client", Namespace: namespace, Args: flags})
}

// dialXDS returns a proxyless client's call to a host and port.
func dialXDS(t testing.TB, bootstrap, target string) echo.Call {
	t.Helper()
	resolver, err := grpcxds.NewXDSResolverWithConfigForTesting([]byte(bootstrap))
	harness.Must(t, err)
	conn, err := grpc.NewClient("xds:///"+target, grpc.WithResolvers(resolver), grpc.WithTransportCredentials(insecure.NewCredentials()))
	harness.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return echo.CallGRPC(conn)
}

// withMetadata adds pairs of names and values to a gRPC call.
func withMetadata(call echo.Call, pairs ...string) echo.Call {
	return func(ctx context.Context) (echo.Reply, error) {
		return call(metadata.AppendToOutgoingContext(ctx, pairs...))
	}
}

func header(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Add(pairs[i], pairs[i+1])
	}
	return h
}
