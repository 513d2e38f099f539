package xds

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc/peer"
)

// A StreamStatus describes one attached stream. What it points to must not be modified.
type StreamStatus struct {
	Stream  *Stream // as given to Attach
	Node    *corev3.Node
	Peer    string // the client's address
	Variant Variant
	Since   time.Time
	Types   []TypeStatus // those requested, in sending order
	// Sent has, for each type requested but [SecretType], the set that the client was last brought up to.
	Sent Snapshot
	// Failures are those of the latest snapshot.
	Failures []Failure
}

// A TypeStatus describes one type on one stream.
type TypeStatus struct {
	TypeURL   string
	State     SyncState
	Wildcard  bool
	Names     int        // how many are subscribed to by name
	Rejection *Rejection // set when State is Rejected
}

// A SyncState says how a client stands to the latest snapshot.
type SyncState string

// The states of a type on a stream.
const (
	Synced   SyncState = "synced"   // it has accepted everything
	Pending  SyncState = "pending"  // something is yet to be sent or replied to
	Rejected SyncState = "rejected" // it lacks something that it refused, alone or along with a faulty resource
)

// Streams returns the status of every attached stream, ordered by node id and then by age.
func (s *Server) Streams() []StreamStatus {
	var attached []*Stream
	s.mu.Lock()
	for stream, listed := range s.streams {
		if listed {
			attached = append(attached, stream)
		}
	}
	s.mu.Unlock()

	statuses := make([]StreamStatus, len(attached))
	for i, stream := range attached {
		statuses[i] = stream.status()
	}
	slices.SortFunc(statuses, func(a, b StreamStatus) int {
		return cmp.Or(cmp.Compare(a.Node.GetId(), b.Node.GetId()), a.Since.Compare(b.Since))
	})
	return statuses
}

func (s *Stream) status() StreamStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inbox.take(&s.session)
	result := StreamStatus{Stream: s, Node: s.node, Peer: peerAddress(s.ctx), Variant: s.session.variant, Since: s.since}
	result.Failures = s.inbox.latestFailures()
	for _, w := range s.session.watches {
		t := TypeStatus{TypeURL: w.typeURL, State: Synced, Wildcard: w.wildcard, Names: len(w.names), Rejection: w.rejection()}
		switch {
		case t.Rejection != nil:
			t.State = Rejected
		case len(w.unanswered) > 0 || w.keeping() || w.behind(s.session.latest.Get(w.typeURL)):
			t.State = Pending
		}
		result.Types = append(result.Types, t)
		if w.typeURL != SecretType {
			result.Sent = result.Sent.With(w.typeURL, w.source)
		}
	}
	return result
}

func peerAddress(ctx context.Context) string {
	if p, ok := peer.FromContext(ctx); ok && p.Addr != nil {
		return p.Addr.String()
	}
	return ""
}
