package xds

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A Provider decides what each client gets.
type Provider interface {
	// Attach is called after a stream's first request, with the context of the gRPC call. It
	// arranges for snapshots to be published to the stream until detach, which may be nil, is
	// called. An error refuses the stream: with its status if it has one, else as Unavailable.
	Attach(ctx context.Context, s *Stream) (detach func(), err error)
}

// Options configure a Server. The zero value is usable.
type Options struct {
	Logger  *slog.Logger          // nil for no logs
	Metrics prometheus.Registerer // nil for no metrics

	// Referenced lists the types, besides clusters, that other resources refer to. They are added
	// before the others and removed after them.
	Referenced []string
	// AckTimeout is the longest that one step of an update waits for the client to accept the step
	// before, or to unsubscribe from a removed cluster. The default is 5 seconds.
	AckTimeout time.Duration
	// StallTimeout is how long a client may block a send, or withhold its first request, before it
	// is dropped. The default is 30 seconds.
	StallTimeout time.Duration
	// MaxConnectionAge, give or take a tenth, is when a client is made to reconnect, so that
	// replicas even out. The default is never.
	MaxConnectionAge time.Duration
}

// A Server serves ADS on any number of gRPC servers.
type Server struct {
	provider Provider
	options  Options
	metrics  *metrics
	workers  *workers
	running  sync.WaitGroup // the streams' receiving goroutines

	mu       sync.Mutex
	streams  map[*Stream]bool // true once attached
	shutDown bool
}

// NewServer returns a server of what provider publishes.
func NewServer(provider Provider, options Options) *Server {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.AckTimeout = cmp.Or(options.AckTimeout, 5*time.Second)
	options.StallTimeout = cmp.Or(options.StallTimeout, 30*time.Second)
	return &Server{provider: provider, options: options, metrics: newMetrics(options.Metrics), workers: newWorkers(), streams: map[*Stream]bool{}}
}

// Register adds the service to a gRPC server that was made with [Server.ServerOptions].
func (s *Server) Register(registrar grpc.ServiceRegistrar) {
	registrar.RegisterService(&discoveryv3.AggregatedDiscoveryService_ServiceDesc, service{s})
}

var errShutDown = status.Error(codes.Unavailable, "the server is shutting down")

// Shutdown ends every stream with Unavailable, refuses new ones, and returns once all are detached.
// Call it before the gRPC server's GracefulStop, which would wait for the streams for ever.
func (s *Server) Shutdown() {
	s.mu.Lock()
	if !s.shutDown {
		close(s.workers.stopped)
	}
	s.shutDown = true
	for stream := range s.streams {
		stream.Close(errShutDown)
	}
	s.mu.Unlock()
	s.running.Wait()
}

// service keeps the generated interface's methods out of Server's.
type service struct{ server *Server }

func (s service) StreamAggregatedResources(call discoveryv3.AggregatedDiscoveryService_StreamAggregatedResourcesServer) error {
	return s.server.serve(call, StateOfTheWorld)
}

func (s service) DeltaAggregatedResources(call discoveryv3.AggregatedDiscoveryService_DeltaAggregatedResourcesServer) error {
	return s.server.serve(call, Delta)
}

func (s *Server) serve(call grpc.ServerStream, variant Variant) error {
	stream := &Stream{server: s, call: call, since: time.Now(), inbox: inbox{ready: make(chan struct{})}}
	stream.session = session{variant: variant, options: &s.options, nonce: uint64(rand.Uint32())} //nolint:gosec // Not a secret.
	stream.ctx, stream.end = context.WithCancelCause(call.Context())
	stream.stall = time.AfterFunc(s.options.StallTimeout, stream.dropStalled)
	s.start(stream)
	return stream.wait()
}

func (s *Server) start(stream *Stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shutDown {
		stream.Close(errShutDown)
		return
	}
	s.streams[stream] = false
	s.running.Go(func() {
		stream.end(stream.receive())
		s.options.Logger.Debug("stream ended", "node", stream.node.GetId(), "cause", context.Cause(stream.ctx))
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.streams, stream)
	})
}

// list shows an attached stream in Streams and in the metrics, until unlist is called.
func (s *Server) list(stream *Stream) (unlist func()) {
	gauge := s.metrics.streams.WithLabelValues(string(stream.session.variant))
	set := func(attached bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.streams[stream] = attached
	}
	gauge.Inc()
	set(true)
	return func() {
		set(false)
		gauge.Dec()
	}
}
