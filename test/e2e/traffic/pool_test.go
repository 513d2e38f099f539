package traffic

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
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

func TestLimitOnStreams(t *testing.T) {
	for settings, shared := range map[string]bool{"": true, "maxConcurrentStreams: 1": false} {
		s, b := alone(t, "connectionPool: {http: {"+settings+"}}")
		overGRPC := func(headers ...string) echo.Call {
			return s.call(echo.Request{Protocol: echo.GRPC, Header: header(headers...)})
		}
		before := reply(t, overGRPC())
		hold(t, overGRPC("id", "held", "hang", "1"))
		b.await(t, "held")
		equal(t, "sharing under {"+settings+"}", reply(t, overGRPC()).Remote == before.Remote, shared)
	}
}

func TestConnectTimeout(t *testing.T) {
	s := newService(t)
	// Nobody on the link has this address. The kernel gives up on it sooner than the default timeout would.
	s.backends = []backend{{version: "absent", locality: "west/a", ip: netip.MustParseAddr("10.200.255.254")}}
	s.apply(t, trafficPolicy("connectionPool: {tcp: {connectTimeout: 20ms}}"))
	answers(t, s.get("/"), http.StatusServiceUnavailable)
	awaitStat(t, s.envoy, s.host+`\.upstream_cx_connect_timeout`)
}

func TestTCPKeepalive(t *testing.T) {
	const keepaliveTimer = 2 // in the kernel's account of a socket
	for settings, want := range map[string]bool{"": false, "tcpKeepalive: {time: 10m, probes: 3}": true} {
		s, _ := alone(t, "connectionPool: {tcp: {"+settings+"}}")
		upstream := netip.MustParseAddrPort(reply(t, s.get("/")).Remote)
		var sockets []*netlink.Socket
		harness.Must(t, s.pod.Do(func() (err error) {
			sockets, err = netlink.SocketDiagTCP(syscall.AF_INET)
			return err
		}))
		equal(t, "a probe due within ten minutes under {"+settings+"}", slices.ContainsFunc(sockets, func(socket *netlink.Socket) bool {
			return socket.ID.SourcePort == upstream.Port() && socket.ID.Destination.Equal(s.backends[0].ip.AsSlice()) &&
				socket.Timer == keepaliveTimer && time.Duration(socket.Expires)*time.Millisecond <= 10*time.Minute
		}), want)
	}
}

func TestConnectionReuse(t *testing.T) {
	for settings, reused := range map[string]bool{"": true, "maxRequestsPerConnection: 1": false} {
		s, _ := alone(t, "connectionPool: {http: {"+settings+"}}")
		equal(t, "reuse under {"+settings+"}", reusesConnection(t, s.get("/")), reused)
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
	for _, settings := range []string{"idleTimeout: 200ms", "maxConnectionDuration: 200ms"} {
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
