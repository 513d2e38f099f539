package traffic

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// A scripted backend counts the attempts at each request, which its header "id" names. The first
// few fail or hang, as many as the header "fail" or "hang" says.
type scripted struct {
	mu       sync.Mutex
	attempts map[string]int
}

// addScripted gives a service the further version "scripted", on the HTTP and gRPC ports.
func (s *service) addScripted(t *testing.T) *scripted {
	t.Helper()
	b, ip := &scripted{attempts: map[string]int{}}, harness.NewIP(t)
	s.backends = append(s.backends, backend{version: "scripted", locality: "west/a", ip: ip})

	web := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !b.succeeds(r.Context(), r.Header.Values) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		echo.Handler("scripted").ServeHTTP(w, r)
	})}
	rpc := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		if !b.succeeds(ctx, func(name string) []string { return metadata.ValueFromIncomingContext(ctx, name) }) {
			return nil, status.Error(codes.ResourceExhausted, "as scripted")
		}
		return next(ctx, request)
	}))
	echo.RegisterGRPC(rpc, "scripted")
	var host *harness.Pod
	forHTTP, forGRPC := host.Listen(t, harness.HostPort(ip, httpPort)), host.Listen(t, harness.HostPort(ip, grpcPort))
	go func() { _ = web.Serve(forHTTP) }()
	go func() { _ = rpc.Serve(forGRPC) }()
	t.Cleanup(func() { _ = web.Close(); rpc.Stop() })
	return b
}

func (b *scripted) succeeds(ctx context.Context, header func(string) []string) bool {
	first := func(name string) string { return append(header(name), "")[0] }
	b.mu.Lock()
	b.attempts[first("id")]++
	attempt := b.attempts[first("id")]
	b.mu.Unlock()
	if hangs, _ := strconv.Atoi(first("hang")); attempt <= hangs {
		<-ctx.Done()
		return false
	}
	failures, _ := strconv.Atoi(first("fail"))
	return attempt > failures
}

func (b *scripted) count(id string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.attempts[id]
}

func (b *scripted) await(t *testing.T, id string) {
	t.Helper()
	harness.Eventually(t, "a request to arrive", func() error {
		if b.count(id) == 0 {
			return fmt.Errorf("none has the id %s", id)
		}
		return nil
	})
}

const scriptedSubset = `
	host: echo
	subsets: [{name: v1, labels: {version: v1}}, {name: scripted, labels: {version: scripted}}]`

func routedToScript(t *testing.T, routes string) (*service, *scripted) {
	t.Helper()
	s := newService(t)
	b := s.addScripted(t)
	s.apply(t, destinationRule(scriptedSubset), routing(routes))
	return s, b
}

func TestTimeout(t *testing.T) {
	s, _ := routedToScript(t, `
	http: [{timeout: 200ms, `+to("scripted")+`}]`)
	answers(t, s.get("/", "hang", "9"), http.StatusGatewayTimeout)

	ctx, cancel := context.WithCancel(t.Context()) // so that the only deadline is the route's
	defer time.AfterFunc(harness.Patience, cancel).Stop()
	_, err := withMetadata(s.proxyless(t), "hang", "9")(ctx)
	equal(t, "gRPC status", status.Code(err), codes.DeadlineExceeded)
}

// The backend is no gRPC server and the client no gRPC client, so only Envoy can act on the header.
func TestGRPCTimeoutHeader(t *testing.T) {
	status := func(s *service, headers ...string) string {
		request := echo.Request{Method: http.MethodPost, H2C: true, Header: header(append(headers, "content-type", "application/grpc", "hang", "99")...)}
		got, _ := s.call(request).Once(t.Context()) // the response has no body to decode
		return got.ResponseHeader.Get("grpc-status")
	}
	// Where a route has a timeout, Envoy's router keeps both, and its 504 is UNAVAILABLE.
	deadlineExceeded, timedOut := strconv.Itoa(int(codes.DeadlineExceeded)), strconv.Itoa(int(codes.Unavailable))
	s, _ := routedToScript(t, `
	http:
	- {match: [{headers: {limit: {exact: long}}}], timeout: 1h, `+to("scripted")+`}
	- {match: [{headers: {limit: {exact: short}}}], timeout: 100ms, `+to("scripted")+`}
	- {`+to("scripted")+`}`)
	equal(t, "without a timeout", status(s, "grpc-timeout", "100m"), deadlineExceeded)
	equal(t, "below the route's", status(s, "grpc-timeout", "100m", "limit", "long"), timedOut)
	equal(t, "above the route's", status(s, "grpc-timeout", "1H", "limit", "short"), timedOut)
	equal(t, "the route's alone", status(s, "limit", "short"), timedOut)

	unrouted := newService(t)
	unrouted.backends = nil
	unrouted.addScripted(t)
	unrouted.apply(t)
	equal(t, "without a rule", status(unrouted, "grpc-timeout", "100m"), deadlineExceeded)
}

func TestRetries(t *testing.T) {
	s, b := routedToScript(t, `
	http:
	- {match: [{headers: {policy: {exact: "off"}}}], retries: {attempts: 0}, `+to("scripted")+`}
	- {match: [{headers: {policy: {exact: default}}}], `+to("scripted")+`}
	- {match: [{headers: {hang: {}}}], retries: {attempts: 20, perTryTimeout: 300ms, retryOn: 5xx}, `+to("scripted")+`}
	- {retries: {attempts: 3, backoff: 1ms, retryOn: "503,resource-exhausted", retryRemoteLocalities: true}, `+to("scripted")+`}`)
	s.withEachClient(t, func(t *testing.T, call client) {
		for _, c := range []struct {
			policy             string
			failures, attempts int
		}{{"three", 3, 4}, {"three", 9, 4}, {"off", 1, 1}, {"default", 1, 1}} {
			id := fmt.Sprint(t.Name(), c)
			_, err := call("id", id, "policy", c.policy, "fail", strconv.Itoa(c.failures)).Once(t.Context())
			equal(t, id+" succeeds", err == nil, c.attempts > c.failures)
			equal(t, id+" attempts", b.count(id), c.attempts)
		}
	})
	equal(t, "after a try that hangs", reply(t, s.get("/", "id", "slow", "hang", "1")).Name, "scripted")
}

func TestFaults(t *testing.T) {
	s := routed(t, `
	http:
	- {match: [{headers: {fault: {exact: http}}}], fault: {abort: {httpStatus: 403, percentage: {value: 100}}}, `+to("v1")+`}
	- {match: [{headers: {fault: {exact: grpc}}}], fault: {abort: {grpcStatus: DATA_LOSS, percentage: {value: 100}}}, `+to("v1")+`}
	- {match: [{headers: {fault: {exact: some}}}], fault: {abort: {httpStatus: 500, percentage: {value: 30}}}, `+to("v1")+`}
	- {match: [{headers: {fault: {exact: delay}}}], fault: {delay: {fixedDelay: 1h, percentage: {value: 100}}}, `+to("v1")+`}
	- {fault: {delay: {fixedDelay: 1h}, abort: {httpStatus: 500}}, `+to("v1")+`}`)
	answers(t, s.get("/", "fault", "http"), http.StatusForbidden)
	failsWith(t, s.call(echo.Request{Protocol: echo.GRPC, Header: header("fault", "grpc")}), codes.DataLoss)
	failsWith(t, withMetadata(s.proxyless(t), "fault", "http"), codes.PermissionDenied)
	failsWith(t, withMetadata(s.proxyless(t), "fault", "grpc"), codes.DataLoss)
	s.withEachClient(t, func(t *testing.T, call client) {
		reaches(t, call(), "v1") // a fault without a percentage strikes nobody
		splits(t, call("fault", "some"), map[string]float64{"v1": 70, failed: 30})

		ctx, cancel := context.WithCancel(t.Context())
		defer time.AfterFunc(300*time.Millisecond, cancel).Stop()
		if got, err := call("fault", "delay")(ctx); !errors.Is(ctx.Err(), context.Canceled) {
			t.Errorf("a delayed call ended by itself, with %q and error %v", got.Name, err)
		}
	})
}

func TestMirror(t *testing.T) {
	s, b := routedToScript(t, `
	http:
	- {match: [{uri: {exact: /never}}], mirror: {host: echo, subset: scripted}, mirrorPercentage: {value: 0}, `+to("v1")+`}
	- {match: [{uri: {exact: /list}}], mirrors: [{destination: {host: echo, subset: scripted}}], `+to("v1")+`}
	- {mirror: {host: echo, subset: scripted}, `+to("v1")+`}`)
	for _, path := range []string{"/never", "/list", "/single"} {
		reaches(t, s.get(path, "id", path, "fail", "99"), "v1")
	}
	b.await(t, "/list")
	b.await(t, "/single")
	equal(t, "copies at 0%", b.count("/never"), 0)
}
