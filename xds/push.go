package xds

import (
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// An inbox holds a stream's latest snapshot, under a lock that nobody holds for long.
type inbox struct {
	ready chan struct{} // closed by the first snapshot

	mu        sync.Mutex
	snapshot  Snapshot
	failures  []Failure // of snapshot
	changes   Period    // of the snapshots published since the last take
	published bool
	fresh     bool // snapshot has not been taken
	pushing   bool // the sending goroutine exists
	again     bool // and must look once more before it ends
}

// Publish makes snapshot what the client should hold. It never blocks, and a snapshot that has not
// been sent yet gives way to the next. No request is answered before the first.
func (s *Stream) Publish(snapshot Snapshot) {
	if snapshot.changedAt.Before(s.since) {
		snapshot.changedAt = time.Time{} // this client was not waiting for it
	}
	s.inbox.put(snapshot)
	s.wake()
}

func (in *inbox) put(snapshot Snapshot) {
	snapshot, failures := snapshot.sendable()
	in.mu.Lock()
	defer in.mu.Unlock()
	in.failures = failures
	in.changes = in.changes.join(Period{snapshot.changedAt, snapshot.changedAt})
	if in.fresh && !in.snapshot.changedAt.IsZero() {
		snapshot.changedAt = in.snapshot.changedAt // the oldest change has waited longest
	}
	if !in.published {
		close(in.ready)
	}
	in.snapshot, in.published, in.fresh = snapshot, true, true
}

// take hands the latest snapshot to a session, and reports whether there has been any.
func (in *inbox) take(s *session) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	s.latest, s.laterChanges = in.snapshot, s.laterChanges.join(in.changes)
	in.fresh, in.changes = false, Period{}
	return in.published
}

func (in *inbox) latestFailures() []Failure {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.failures
}

// wake makes the stream plan again, on a worker that it keeps until there is no more to do.
func (s *Stream) wake() {
	in := &s.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.pushing {
		in.again = true
		return
	}
	in.pushing = true
	s.server.workers.run(func() {
		for more := true; more; more = in.pushAgain() {
			s.push()
		}
	})
}

func (in *inbox) pushAgain() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.pushing, in.again = in.again, false
	return in.pushing
}

func (s *Stream) push() {
	if s.ctx.Err() != nil {
		s.stopRetry()
		return
	}
	responses, again := s.plan()
	switch {
	case again.IsZero():
		s.stopRetry()
	case s.retry != nil:
		s.retry.Reset(time.Until(again))
	default:
		s.retry = time.AfterFunc(time.Until(again), s.wake)
	}
	for _, r := range responses {
		if err := s.send(r); err != nil {
			s.Close(err)
			return
		}
	}
	s.progress()
}

func (s *Stream) stopRetry() {
	if s.retry != nil {
		s.retry.Stop()
	}
}

// endRetries stops the timer of a stream that has ended, which it would keep in memory until it fired.
func (s *Stream) endRetries() {
	in := &s.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.pushing {
		in.again = true // the sending goroutine owns the timer, and its next push stops it
		return
	}
	s.stopRetry()
}

func (s *Stream) plan() (responses []*response, again time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.demanding || !s.inbox.take(&s.session) {
		return nil, time.Time{}
	}
	return s.session.plan(time.Now())
}

func (s *Stream) send(r *response) error {
	buffers := r.encode()
	size := buffers.Len()
	s.stall.Reset(s.server.options.StallTimeout)
	defer s.stall.Stop()
	if err := s.call.SendMsg(&encoded{buffers}); err != nil {
		return err
	}
	s.server.metrics.sent(r, size)
	return nil
}

func (s *Stream) dropStalled() {
	s.server.metrics.stalls.Inc()
	s.server.options.Logger.Warn("dropping a stalled client", "peer", peerAddress(s.ctx))
	s.Close(status.Errorf(codes.DeadlineExceeded,
		"the client sent no first request, or read no response, within the limit of %v", s.server.options.StallTimeout))
}
