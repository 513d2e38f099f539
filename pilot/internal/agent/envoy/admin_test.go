package envoy

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestIdleHTTPConnectionsAreNotInFlight(t *testing.T) {
	const stats = `http.admin.downstream_cx_active: 1
http.admin.downstream_rq_active: 1
http.inbound_0.0.0.0_8080.downstream_cx_active: 5
http.inbound_0.0.0.0_8080.downstream_rq_active: 1
listener.0.0.0.0_15006.downstream_cx_active: 7
listener.0.0.0.0_15006.worker_0.downstream_cx_active: 7
listener.admin.downstream_cx_active: 1
listener.admin.main_thread.downstream_cx_active: 1
`
	if got := countInFlight(stats); got != 3 {
		t.Errorf("counted %d, want one request and two TCP connections", got)
	}
}

func TestIdleTunnelsAreNotInFlight(t *testing.T) {
	const stats = `http.connect_terminate.downstream_cx_active: 1
http.connect_terminate.downstream_rq_active: 4
http.inbound_0.0.0.0_8080.downstream_cx_active: 3
http.inbound_0.0.0.0_8080.downstream_rq_active: 1
listener.10.1.0.1_15008.downstream_cx_active: 1
listener.envoy_internal_connect_originate.downstream_cx_active: 9
listener.envoy_internal_tunnel_inspected.downstream_cx_active: 3
listener.envoy_internal_tunnel_opaque.downstream_cx_active: 1
`
	if got := countInFlight(stats); got != 2 {
		t.Errorf("counted %d, want one request and one TCP connection", got)
	}
}

func TestDrainEndsWhenIdleOrOutOfTime(t *testing.T) {
	var busyFor atomic.Int64 // polls
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stats" {
			fmt.Fprintln(w, "http.in.downstream_rq_active:", busyFor.Add(-1))
		}
	}))
	defer server.Close()
	admin, log := NewAdmin(netip.MustParseAddrPort(server.Listener.Addr().String())), slog.New(slog.DiscardHandler)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	busyFor.Store(3)
	if admin.Drain(ctx, DrainTimes{Max: time.Hour}, log); busyFor.Load() != 0 {
		t.Errorf("stopped with %d in flight", busyFor.Load())
	}
	busyFor.Store(1 << 30)
	if admin.Drain(ctx, DrainTimes{Min: time.Hour, Max: 50 * time.Millisecond}, log); ctx.Err() != nil {
		t.Error("a drain outlasted its limit")
	}
}

func TestEnvoyWithoutListenersIsFineUnlessItRejectedThem(t *testing.T) {
	const listener = `{"@type": "type.googleapis.com/envoy.config.listener.v3.Listener", name: %s, bind_to_port: false,
		address: {socket_address: {address: 127.0.0.1, port_value: %d}}, filter_chains: [%s]}`
	good, bad := fmt.Sprintf(listener, "good", 1, "{}"), fmt.Sprintf(listener, "bad", 2, "")
	for listeners, want := range map[string]struct{ anyIsFine, hasGood bool }{"": {true, false}, bad: {false, false}, good + "," + bad: {true, true}} {
		file := filepath.Join(t.TempDir(), "listeners.yaml")
		harness.ReplaceFile(t, file, "resources: ["+listeners+"]")
		envoy := harness.StartEnvoy(t, harness.EnvoyOptions{AllowRejections: true, Bootstrap: fmt.Sprintf(
			`{node: {id: test, cluster: test}, dynamic_resources: {lds_config: {path_config_source: {path: %q}}}}`, file)})
		admin := NewAdmin(netip.MustParseAddrPort(envoy.Admin))
		if err := admin.HasListeners(t.Context()); (err == nil) != want.anyIsFine {
			t.Errorf("given [%s], and needing none: %v", listeners, err)
		}
		if err := admin.HasListeners(t.Context(), "good"); (err == nil) != want.hasGood {
			t.Errorf("given [%s], and needing one: %v", listeners, err)
		}
	}
}

func TestAReplayedConnectionThatIsIdleHTTPIsNotInFlight(t *testing.T) {
	const stats = `cluster.first_connection.upstream_cx_active: 1
http.outbound_cart_80.downstream_cx_active: 1
listener.0.0.0.0_15001.downstream_cx_active: 1
listener.10.96.0.1_80.downstream_cx_active: 1
`
	if got := countInFlight(stats); got != 0 {
		t.Errorf("got %d", got)
	}
}
