package mesh_test

import (
	"flag"
	"net"
	"testing"

	"google.golang.org/grpc"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/xds"
)

var (
	onlySeed = flag.Uint64("seed", 0, "run the random tests with this seed alone")
	rounds   = flag.Int("rounds", 1, "run this many times the usual number of seeds")
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

// serve serves a mesh on a listener, or with nil on a new one, and returns its address.
func serve(t testing.TB, m *mesh.Mesh, listener net.Listener, options ...grpc.ServerOption) (string, *xds.Server) {
	t.Helper()
	if listener == nil {
		var err error
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		harness.Must(t, err)
	}
	server := xds.NewServer(m, xds.Options{Referenced: mesh.Referenced})
	transport := grpc.NewServer(append(server.ServerOptions(), options...)...)
	server.Register(transport)
	go transport.Serve(listener) //nolint:errcheck // It ends with Stop.
	t.Cleanup(func() {
		server.Shutdown()
		transport.Stop()
	})
	return listener.Addr().String(), server
}
