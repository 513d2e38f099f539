package xds

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairway-mesh/fairway/internal/xdsrelay"
)

// A Stream is one client's ADS call.
//
// It has two goroutines: gRPC's handler, which only waits for the end, since nothing but its return
// interrupts a blocked send; and one that receives. It borrows a third while there is something to send.
type Stream struct {
	server *Server
	call   grpc.ServerStream
	since  time.Time
	ctx    context.Context //nolint:containedctx // The stream is the call that it belongs to.
	end    context.CancelCauseFunc
	stall  *time.Timer // runs while the client keeps the server waiting

	// Set before or during Attach.
	node       *corev3.Node
	onDemand   map[string]func(names []string, wildcard bool)
	onProgress func()

	inbox inbox
	retry *time.Timer // belongs to the sending goroutine, and is under inbox.mu while there is none

	mu        sync.Mutex // never held across I/O or a call to the provider
	session   session
	demanding bool // the provider has yet to act on a subscription
}

// Node returns the client's description of itself, less its list of extensions. Do not modify it.
func (s *Stream) Node() *corev3.Node { return s.node }

// Names returns those that the client subscribes to of a type, sorted.
func (s *Stream) Names(typeURL string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.session.watchOf(typeURL); w != nil {
		return slices.Sorted(maps.Keys(w.names))
	}
	return nil
}

// OnDemand has f told of the whole subscription to a type, sorted, whenever it changes. The request
// is answered after f returns, from what has been published by then. Calls never overlap, and end
// before detach is called. OnDemand may be called only during Attach.
func (s *Stream) OnDemand(typeURL string, f func(names []string, wildcard bool)) {
	if s.onDemand == nil {
		s.onDemand = map[string]func([]string, bool){}
	}
	s.onDemand[typeURL] = f
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session.onDemand = append(s.session.onDemand, typeURL)
}

// SendAll has every published resource of a type sent, whatever the client subscribes to. A name
// that it asks for and that is absent is still reported as removed. SendAll may be called only
// during Attach.
func (s *Stream) SendAll(typeURL string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session.sendAll = append(s.session.sendAll, typeURL)
}

// Await keeps a client waiting for the resources of a type that it names before they are published:
// they are not reported as removed. Await may be called only during Attach.
func (s *Stream) Await(typeURL string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session.awaited = append(s.session.awaited, typeURL)
}

// Close ends the stream. The client sees err if it is a gRPC status, and otherwise Unavailable.
func (s *Stream) Close(err error) {
	if err == nil {
		err = errors.New("closed by the server")
	}
	s.end(asStatus(err))
}

func asStatus(err error) error {
	if _, ok := status.FromError(err); ok {
		return err
	}
	return status.Error(codes.Unavailable, err.Error())
}

// wait returns, once the stream has ended, what to tell the client.
func (s *Stream) wait() error {
	<-s.ctx.Done()
	s.stall.Stop()
	s.endRetries()
	switch cause := context.Cause(s.ctx); {
	case errors.Is(cause, io.EOF):
		return nil
	case errors.Is(cause, context.Canceled), errors.Is(cause, context.DeadlineExceeded):
		return status.FromContextError(cause).Err()
	default:
		return asStatus(cause)
	}
}

// read replaces r with the next request.
func (s *Stream) read(r *request) error {
	r.reset()
	if err := s.call.RecvMsg(r); err != nil {
		return err
	}
	return r.parse()
}

// receive attaches the stream to the provider and applies requests until the stream ends.
func (s *Stream) receive() error {
	r := &request{variant: s.session.variant}
	defer r.reset()
	err := s.read(r)
	if err != nil {
		return err
	}
	s.stall.Stop()
	detach, err := s.attach(r)
	if err != nil {
		return err
	}
	if detach != nil {
		defer detach()
	}
	defer s.server.list(s)()

	// Requests are much cheaper to apply against a snapshot, so wait for one unless it may depend on them.
	if s.onDemand == nil {
		select {
		case <-s.inbox.ready:
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		}
	}
	for err == nil {
		if err = s.apply(r); err == nil {
			err = s.read(r)
		}
	}
	return err
}

// attach hands the stream to the provider.
func (s *Stream) attach(first *request) (detach func(), err error) {
	if s.node, err = first.decodeNode(); err == nil {
		detach, err = s.server.provider.Attach(xdsrelay.WithHooks(s.call.Context(), hooks{s}), s)
	}
	return detach, asStatus(err)
}

func (s *Stream) apply(r *request) error {
	s.mu.Lock()
	s.inbox.take(&s.session)
	result, err := s.session.receive(r, time.Now())
	if err != nil {
		s.mu.Unlock()
		return err
	}
	w, demand := result.watch, s.onDemand[r.typeURL]
	demanding := demand != nil && result.resubscribed
	needsPlan := s.session.needsPlan(w)
	s.demanding = demanding
	latest := s.session.latest
	s.mu.Unlock()

	if result.nack != nil {
		s.reportNack(result.rejected, result.nack)
	}
	if len(result.reported) > 0 {
		s.announceReported(w.typeURL, typeLabel(w.typeURL, latest), result.reported)
	}
	if demanding {
		demand(slices.Sorted(maps.Keys(w.names)), w.wildcard) // only this goroutine changes them
		s.mu.Lock()
		s.demanding = false
		s.session.inRound = false // the round's snapshot predates the subscription
		if result.unresumed {
			s.inbox.take(&s.session)
			s.session.resume(w, r, time.Now())
		}
		s.mu.Unlock()
	}
	if needsPlan || demanding {
		s.wake()
	}
	s.progress()
	return nil
}

const loggedNames = 10

func (s *Stream) reportNack(rejected *response, nack *Nack) {
	s.server.metrics.nacks.WithLabelValues(rejected.label).Inc()
	level := slog.LevelWarn
	if rejected.retry {
		level = slog.LevelDebug // the first NACK has been logged
	}
	names := slices.Sorted(maps.Keys(maps.Collect(rejected.changes())))
	s.server.options.Logger.Log(s.ctx, level, "client rejected configuration", "node", s.node.GetId(), "type", rejected.typeURL,
		"resources", names[:min(len(names), loggedNames)], "error", nack.Message)
}
