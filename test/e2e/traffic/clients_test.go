package traffic

import (
	"context"
	"net/http"
	"slices"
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
	return m.start(t, sidecar.Options{Name: "client", Namespace: namespace, Args: flags})
}

// start gives the sidecar an agent if it is to be lazy.
func (m *mesh) start(t testing.TB, options sidecar.Options) *sidecar.Sidecar {
	t.Helper()
	if !sidecar.Lazy(t) || slices.Contains(options.Args, "--protocol=sotw") {
		options.XDS = m.xds
		return sidecar.Start(t, options)
	}
	options.Args = append(options.Args, "--lazy")
	return m.startWithAgent(t, options)
}

func (m *mesh) startWithAgent(t testing.TB, options sidecar.Options) *sidecar.Sidecar {
	t.Helper()
	return sidecar.StartWithAgent(t, options, sidecar.Agent{
		Address: m.address, ServerName: "localhost", RootFile: m.roots, Token: m.cluster.Token(t, options.Namespace, "default", "istio-ca"),
	})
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
