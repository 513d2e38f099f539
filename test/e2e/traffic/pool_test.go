package traffic

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/harness"
	"github.com/fairway-mesh/fairway/internal/harness/echo"
)

// alone returns a service whose only backend is a scripted one.
func alone(t *testing.T, settings string) (*service, *scripted) {
	t.Helper()
	s := newService(t)
	s.backends = nil
	b := s.addScripted(t)
	s.apply(t, trafficPolicy(settings))
	return s, b
}

// hold keeps a call under way until the test ends.
func hold(t *testing.T, call echo.Call) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = call(ctx)
	}()
	t.Cleanup(func() { cancel(); <-ended })
}

func TestLimitOnRequests(t *testing.T) {
	s, b := alone(t, "connectionPool: {http: {http2MaxRequests: 1}}")
	s.withEachClient(t, func(t *testing.T, call client) {
		hold(t, call("id", t.Name(), "hang", "1"))
		b.await(t, t.Name())
		fails(t, call())
	})
}

func TestLimitOnConnections(t *testing.T) {
	s, b := alone(t, "connectionPool: {tcp: {maxConnections: 1}, http: {http1MaxPendingRequests: 1}}")
	hold(t, s.get("/", "id", "first", "hang", "1"))
	b.await(t, "first")
	hold(t, s.get("/"))
	awaitStat(t, s.envoy, s.host+`\.upstream_rq_pending_active`)
	answers(t, s.get("/"), http.StatusServiceUnavailable)
}

func TestConnectionReuse(t *testing.T) {
	for settings, reused := range map[string]bool{"": true, "maxRequestsPerConnection: 1": false} {
		s, _ := alone(t, "connectionPool: {http: {"+settings+"}}")
		first, second := reply(t, s.get("/")), reply(t, s.get("/"))
		equal(t, "reuse under {"+settings+"}", first.Remote == second.Remote, reused)
	}
}

func TestUpstreamProtocol(t *testing.T) {
	for settings, want := range map[string][2]string{
		"h2UpgradePolicy: DO_NOT_UPGRADE": {"HTTP/1.1", "HTTP/1.1"},
		"useClientProtocol: true":         {"HTTP/1.1", "HTTP/2.0"},
		"h2UpgradePolicy: UPGRADE, maxConcurrentStreams: 5, http2KeepAlive: {interval: 1m, timeout: 1m}": {"HTTP/2.0", "HTTP/2.0"},
	} {
		s := serve(t, trafficPolicy("connectionPool: {http: {"+settings+"}}"))
		equal(t, settings, [2]string{reply(t, s.get("/")).Protocol, reply(t, s.call(echo.Request{H2C: true})).Protocol}, want)
	}
}

func TestIdleHTTPConnectionsClose(t *testing.T) {
	s, _ := alone(t, "connectionPool: {http: {idleTimeout: 100ms}}")
	harness.AwaitBackend(t, "scripted", s.get("/"))
	awaitStat(t, s.envoy, s.host+`\.upstream_cx_idle_timeout`)
}

func TestTCPConnectionsEnd(t *testing.T) {
	for _, settings := range []string{"idleTimeout: 200ms", "maxConnectionDuration: 200ms, connectTimeout: 5s, tcpKeepalive: {time: 1m, probes: 3}"} {
		s := serve(t, trafficPolicy("connectionPool: {tcp: {"+settings+"}}"))
		awaitAll(t, s.call(echo.Request{Protocol: echo.TCP}), "v1")
		conn, err := s.pod.DialContext(t.Context(), "tcp", harness.HostPort(s.clusterIP, tcpPort))
		harness.Must(t, err)
		harness.Must(t, conn.SetReadDeadline(time.Now().Add(harness.Patience)))
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("%s: got %v, want the connection closed", settings, err)
		}
		harness.Must(t, conn.Close())
	}
}

func TestOutlierIsEjected(t *testing.T) {
	withOutlier := func(t *testing.T, settings string) *service {
		s := newService(t)
		s.backends = s.backends[:1]
		s.addScripted(t)
		s.apply(t, trafficPolicy("outlierDetection: {baseEjectionTime: 1h, maxEjectionPercent: 50, "+settings+"}"))
		return s
	}
	for _, settings := range []string{"consecutive5xxErrors: 2", "consecutive5xxErrors: 0, consecutiveGatewayErrors: 2", "consecutive5xxErrors: 0, consecutiveErrors: 2"} {
		t.Run(settings, func(t *testing.T) {
			s := withOutlier(t, settings)
			harness.AwaitBackend(t, "scripted", s.get("/"))
			settlesOn(t, s.get("/", "fail", "1000000"), "v1")
		})
	}
	t.Run("by chosen statuses", func(t *testing.T) {
		s := withOutlier(t, "consecutive5xxErrors: 1, outlierDetectionHttpErrorCodes: [429, 404]")
		for range 20 {
			answers(t, s.get("/?status=500"), http.StatusInternalServerError)
		}
		awaitAll(t, s.get("/"), "v1", "scripted")
		answers(t, s.get("/?status=429"), http.StatusTooManyRequests)
		awaitStat(t, s.envoy, s.host+`\.outlier_detection\.ejections_active`)
	})
}

func TestRetryBudget(t *testing.T) {
	s := newService(t)
	s.backends = nil
	b := s.addScripted(t)
	s.apply(t, trafficPolicy("retryBudget: {percent: 0, minRetryConcurrency: 1, budgetInterval: 10s}"),
		routing("\n\thttp: [{retries: {attempts: 1, retryOn: 5xx, backoff: 8760h}, route: [{destination: {host: echo}}]}]"))
	hold(t, s.get("/", "id", "first", "fail", "9")) // its retry, while it waits, uses up the budget
	awaitStat(t, s.envoy, s.host+`\.retry\.upstream_rq_503`)
	answers(t, s.get("/", "id", "second", "fail", "9"), http.StatusServiceUnavailable)
	equal(t, "attempts", b.count("second"), 1)
}
