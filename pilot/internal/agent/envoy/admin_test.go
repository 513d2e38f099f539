package envoy

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"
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
