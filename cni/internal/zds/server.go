// Package zds hands pods' network namespaces to ztunnel, over its workload discovery protocol.
//
// The server holds the set of pods that ztunnel should serve, and each connection works towards that
// set at its own pace. No lock is held while waiting for a ztunnel, so a stuck one delays only the
// callers that need its answer.
package zds

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"

	"github.com/fairway-mesh/fairway/cni/internal/rootsock"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
)

// ErrNoZtunnel is why Add fails while no ztunnel is connected.
var ErrNoZtunnel = errors.New("no ztunnel is connected to the node agent: is DaemonSet ztunnel running on this node?")

// A Workload is a pod for ztunnel to serve. It must not change once the server has it.
type Workload struct {
	UID                             string
	Name, Namespace, ServiceAccount string
	// Netns stays the caller's, to close once the workload is removed or replaced. If it is nil, a
	// proxy that ztunnel already runs for the pod is kept, but none is started.
	Netns *netns.Namespace
}

// A Server serves any number of ztunnels. During an upgrade two overlap: new pods then go to the
// newer, and removals to both.
type Server struct {
	log *slog.Logger

	mu        sync.Mutex
	workloads map[string]*Workload
	sessions  []*session    // oldest first
	changed   chan struct{} // closed, and replaced, when anything under mu changes
}

// NewServer returns a server with no workloads.
func NewServer(log *slog.Logger) *Server {
	return &Server{log: log, workloads: map[string]*Workload{}, changed: make(chan struct{})}
}

// Serve talks to ztunnels until ctx ends. A ztunnel stops each proxy that the server does not know of
// when it connects, so every running pod must have been Put by then.
func (s *Server) Serve(ctx context.Context, listener *net.UnixListener) {
	rootsock.Serve(ctx, listener, func(conn *net.UnixConn) {
		if err := s.converse(ctx, conn); ctx.Err() == nil {
			s.log.Warn("lost a ztunnel", "error", err)
		}
	})
}

// Connections returns how many ztunnels are connected.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.sessions)
}

// Put adds or replaces a workload, without waiting.
func (s *Server) Put(w *Workload) { s.update(func() { s.workloads[w.UID] = w }) }

// Remove has every ztunnel stop a pod's proxy, without waiting.
func (s *Server) Remove(uid string) { s.update(func() { delete(s.workloads, uid) }) }

// Add is Put, and then waits until the newest ztunnel listens in the pod. After an error the workload
// stays, for the next ztunnel that connects.
func (s *Server) Add(ctx context.Context, w Workload) error {
	s.Put(&w)
	for {
		s.mu.Lock()
		newest, changed := s.newest(), s.changed
		var got delivery
		if newest != nil {
			got = newest.delivered[w.UID]
		}
		s.mu.Unlock()

		switch {
		case newest == nil:
			return ErrNoZtunnel
		case got.workload == &w:
			return got.err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("ztunnel has not acknowledged the pod: %w", ctx.Err())
		}
	}
}

func (s *Server) newest() *session {
	if len(s.sessions) == 0 {
		return nil
	}
	return s.sessions[len(s.sessions)-1]
}

func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) join(c *session) (leave func()) {
	s.update(func() { s.sessions = append(s.sessions, c) })
	return func() {
		s.update(func() { s.sessions = slices.DeleteFunc(s.sessions, func(other *session) bool { return other == c }) })
	}
}
