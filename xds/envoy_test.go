package xds_test

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/xds"
)

// An envoyRig is a real Envoy, on a link to the server that can lose responses.
type envoyRig struct {
	*fixture
	envoy    *harness.Envoy
	port     int
	old, new *harness.Backend
	// allowance is how many more responses get through.
	allowance atomic.Int64
}

func withEnvoy(t *testing.T, test func(*testing.T, *envoyRig, xds.Variant)) {
	forEachVariant(t, func(t *testing.T, variant xds.Variant) {
		t.Parallel()
		r := &envoyRig{
			port: harness.FreePort(t),
			old:  harness.StartBackend(t, harness.BackendOptions{Name: "old"}),
			new:  harness.StartBackend(t, harness.BackendOptions{Name: "new"}),
		}
		r.allowance.Store(math.MaxInt64)
		// No step may owe its success to the timeout.
		r.fixture = serveOnLoopback(t, xds.Options{AckTimeout: time.Hour}, grpc.StreamInterceptor(r.intercept))
		r.envoy = harness.LaunchEnvoy(t, harness.EnvoyOptions{Bootstrap: r.bootstrap(variant)})
		test(t, r, variant)
	})
}

func (f *fixture) bootstrap(variant xds.Variant) string {
	api := map[xds.Variant]string{xds.Delta: "DELTA_GRPC", xds.StateOfTheWorld: "GRPC"}[variant]
	return fmt.Sprintf(envoyBootstrap, api, netip.MustParseAddrPort(f.address).Port())
}

const envoyBootstrap = `
node: {id: envoy, cluster: test}
dynamic_resources:
  ads_config: {api_type: %s, set_node_on_first_message_only: true, grpc_services: [{envoy_grpc: {cluster_name: xds}}]}
  cds_config: {ads: {}, initial_fetch_timeout: 0s}
  lds_config: {ads: {}, initial_fetch_timeout: 0s}
static_resources:
  clusters:
  - name: xds
    load_assignment:
      cluster_name: xds
      endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: %d}}}}]}]
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config: {http2_protocol_options: {}}
`

type lossyStream struct {
	grpc.ServerStream
	allowance *atomic.Int64
}

func (s lossyStream) SendMsg(m any) error {
	if s.allowance.Add(-1) < 0 {
		return nil
	}
	return s.ServerStream.SendMsg(m)
}

func (r *envoyRig) intercept(server any, call grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return handler(server, lossyStream{call, &r.allowance})
}

// serving returns a configuration that sends requests to a backend, by a route and cluster of the given names.
func (r *envoyRig) serving(routeName, clusterName string, backend *harness.Backend) xds.Snapshot {
	return with(xds.Snapshot{}, listener("l", r.port, routeName), route(routeName, clusterName),
		cluster(clusterName, 0), endpointsAt(clusterName, backend.Address))
}

func (r *envoyRig) call() echo.Call { return echo.Request{Address: harness.Loopback(r.port)}.Do }

// startLoad brings Envoy up on route r and cluster a, and keeps requests going to the old backend.
func (r *envoyRig) startLoad(t *testing.T) *harness.Load {
	r.publish(r.serving("r", "a", r.old))
	r.envoy.AwaitReady(t)
	harness.AwaitBackend(t, "old", r.call())
	r.awaitSynced(t)
	return harness.StartLoad(t, r.call())
}

// awaitSynced waits until the server's only client has accepted everything of all four types.
func (f *fixture) awaitSynced(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "the client to be in sync", func() error { return f.rejectsOnly(nil) })
}

func (r *envoyRig) awaitStat(t *testing.T, name string, want int) {
	t.Helper()
	r.envoy.Await(t, name, func() error {
		if got := r.envoy.Stat(t, "^"+name+"$"); got != want {
			return fmt.Errorf("it is %d, want %d", got, want)
		}
		return nil
	})
}

// reconnect ends Envoy's stream, and mends the link for the next one.
func (r *envoyRig) reconnect(t *testing.T) {
	old := r.Streams()[0].Stream
	old.Close(nil)
	r.allowance.Store(math.MaxInt64)
	harness.Eventually(t, "a new stream", func() error {
		if streams := r.Streams(); len(streams) != 1 || streams[0].Stream == old {
			return errors.New("none yet")
		}
		return nil
	})
}
