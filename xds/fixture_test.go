package xds_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

// Most tests run real gRPC over an in-memory connection inside a synctest bubble. There, "nothing
// more is sent" is exact, time is simulated, and a goroutine that is left behind fails the test.

const (
	cds = xds.ClusterType
	eds = xds.EndpointType
	lds = xds.ListenerType
	rds = xds.RouteType

	ackTimeout   = 5 * time.Second
	stallTimeout = 30 * time.Second
)

var node = &corev3.Node{Id: "test"}

// A fixture is a server whose provider publishes one snapshot to every stream.
type fixture struct {
	*xds.Server
	t        testing.TB
	address  string
	dial     []grpc.DialOption
	registry *prometheus.Registry
	// onAttach, if set, sees each stream first and may refuse it.
	onAttach func(*xds.Stream) error

	mu       sync.Mutex
	snapshot *xds.Snapshot
	streams  map[*xds.Stream]bool
	log      bytes.Buffer
}

// inBubble runs a test against a new server that has published nothing.
func inBubble(t *testing.T, options xds.Options, test func(*testing.T, *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, serveInMemory(t, options)) })
}

func bothVariants(t *testing.T, test func(*testing.T, *fixture, xds.Variant)) {
	t.Helper()
	forEachVariant(t, func(t *testing.T, variant xds.Variant) {
		inBubble(t, xds.Options{}, func(t *testing.T, f *fixture) { test(t, f, variant) })
	})
}

func forEachVariant(t *testing.T, test func(*testing.T, xds.Variant)) {
	t.Helper()
	for _, variant := range []xds.Variant{xds.Delta, xds.StateOfTheWorld} {
		t.Run(string(variant), func(t *testing.T) { test(t, variant) })
	}
}

func serveInMemory(t testing.TB, options xds.Options) *fixture {
	listener := bufconn.Listen(64 << 10)
	f := serveOn(t, listener, options)
	f.dial = []grpc.DialOption{
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }),
		grpc.WithStaticStreamWindowSize(64 << 10),
	}
	return f
}

func serveOnLoopback(t testing.TB, options xds.Options, extra ...grpc.ServerOption) *fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return serveOn(t, listener, options, extra...)
}

func serveOn(t testing.TB, listener net.Listener, options xds.Options, extra ...grpc.ServerOption) *fixture {
	f := &fixture{t: t, address: listener.Addr().String(), registry: prometheus.NewRegistry(), streams: map[*xds.Stream]bool{}}
	options.Metrics, options.Logger = f.registry, slog.New(slog.NewTextHandler(f, nil))
	f.Server = xds.NewServer(f, options)
	server := grpc.NewServer(append(f.ServerOptions(), extra...)...)
	f.Register(server)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() {
		f.Shutdown()
		server.Stop()
		serving.Wait()
	})
	return f
}

func (f *fixture) Attach(_ context.Context, s *xds.Stream) (func(), error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.onAttach != nil {
		if err := f.onAttach(s); err != nil {
			return nil, err
		}
	}
	f.streams[s] = true
	if f.snapshot != nil {
		s.Publish(*f.snapshot)
	}
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.streams, s)
	}, nil
}

func (f *fixture) publish(snapshot xds.Snapshot) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.snapshot = &snapshot
	for s := range f.streams {
		s.Publish(snapshot)
	}
}

func (f *fixture) latest() xds.Snapshot {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.snapshot == nil {
		return xds.Snapshot{}
	}
	return *f.snapshot
}

// put publishes the latest snapshot with some resources added or replaced.
func (f *fixture) put(resources ...*xds.Resource) { f.publish(with(f.latest(), resources...)) }

func (f *fixture) remove(typeURL string, names ...string) {
	f.publish(f.latest().With(typeURL, f.latest().Get(typeURL).Without(names...)))
}

func (f *fixture) attached() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.streams)
}

func (f *fixture) options(variant xds.Variant) xdstest.Options {
	return xdstest.Options{Address: f.address, Dial: f.dial, Node: node, Variant: variant}
}

func (f *fixture) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(line)
}

func (f *fixture) wantLog(texts ...string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, text := range texts {
		if !strings.Contains(f.log.String(), text) {
			f.t.Errorf("the log lacks %q:\n%s", text, &f.log)
		}
	}
}

// metric sums a metric's series whose label, if they have one, has the given value. For a
// histogram it sums the observations.
func (f *fixture) metric(name, label string) (sum float64) {
	families, err := f.registry.Gather()
	must(f.t, err)
	for _, family := range families {
		for _, m := range family.Metric {
			if family.GetName() == name && (label == "" || m.Label[0].GetValue() == label) {
				sum += m.GetCounter().GetValue() + m.GetGauge().GetValue() + m.GetHistogram().GetSampleSum()
			}
		}
	}
	return sum
}

func (f *fixture) wantMetric(name, label string, want float64) {
	f.t.Helper()
	if got := f.metric(name, label); got != want {
		f.t.Errorf("%s{%s} = %v, want %v", name, label, got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
