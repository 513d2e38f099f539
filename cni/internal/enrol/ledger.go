package enrol

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/fairway-mesh/fairway/cni/internal/agentapi"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
)

// A ledger holds a record for each pod that is in the mesh, was seen outside it, or is being worked on.
type ledger struct {
	mu      sync.Mutex // never held across I/O
	records map[string]*record
}

type record struct {
	turn chan struct{} // holds a token while someone works on the pod

	// Belonging to whoever has the turn.
	sandbox    *sandbox
	wasOutside bool // last seen outside the mesh, so a late capture is due to a new label and not to a missed ADD

	// Under the ledger's lock.
	users  int
	status *agentapi.PodStatus
	netns  netns.ID
}

// work waits for a pod's turn and calls f.
func (l *ledger) work(ctx context.Context, uid string, f func(*record) error) error {
	l.mu.Lock()
	r := l.records[uid]
	if r == nil {
		r = &record{turn: make(chan struct{}, 1)}
		l.records[uid] = r
	}
	r.users++
	l.mu.Unlock()
	defer l.leave(uid, r)

	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return fmt.Errorf("earlier work on the pod is still waiting for ztunnel or the API server: %w", ctx.Err())
	}
	err := f(r)
	l.publish(r)
	return err
}

func (l *ledger) publish(r *record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.status, r.netns = nil, netns.ID{}
	if s := r.sandbox; s != nil {
		r.status = new(s.status())
		if s.netns != nil {
			r.netns = s.netns.ID()
		}
	}
}

func (l *ledger) leave(uid string, r *record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.users--; r.users == 0 && r.sandbox == nil && !r.wasOutside {
		delete(l.records, uid)
	}
}

// owner returns the UID of the pod whose sandbox a namespace is.
func (l *ledger) owner(id netns.ID) (uid string, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for uid, r := range l.records {
		if r.netns == id {
			return uid, true
		}
	}
	return "", false
}

func (l *ledger) list() (pods []agentapi.PodStatus) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.records {
		if r.status != nil {
			pods = append(pods, *r.status)
		}
	}
	slices.SortFunc(pods, func(a, b agentapi.PodStatus) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
	})
	return pods
}
