package xds

import (
	"math/bits"

	"github.com/fairway-mesh/fairway/internal/pmap"
)

// An update is what a client must be told.
type update struct {
	changed  []*Resource
	removed  []string
	absent   []string    // the tail of removed: names that the client asked for
	replaced []*Resource // what the client held before changed and removed
	// unasked is set when the provider changed something, as against the client asking for it.
	unasked bool
	cause   Period // when the provider made the changes
	retry   bool
}

// moveTo records that the client holds want, and the removed resources that keep picks.
func (w *watch) moveTo(want Set, keep func(name string) bool) update {
	var u update
	held := want.Edit()
	if w.sent.fingerprint == want.fingerprint {
		w.sent = want // an equal set that was built apart would take a full pass to compare
	}
	for change := range pmap.Diff(w.sent.byName, want.byName) {
		switch name := change.Key; {
		case !change.HasNew && keep(name) && (!change.Old.isPlaceholder() || !w.pendingNames.has(name)):
			held.Put(change.Old)
		case !w.covers(name) || w.pendingNames.has(name):
		case !change.HasNew:
			u.removed, u.replaced = append(u.removed, name), append(u.replaced, change.Old)
		case !change.HadOld:
			u.changed = append(u.changed, change.New)
		case change.Old.version != change.New.version:
			u.changed, u.replaced = append(u.changed, change.New), append(u.replaced, change.Old)
		}
	}
	u.unasked = w.answered && len(u.changed)+len(u.removed) > 0
	w.source, w.sent = want, held.Set()

	for name := range w.pendingNames {
		if r, found := w.sent.Get(name); found {
			u.changed = append(u.changed, r)
		} else if !w.awaited {
			u.removed, u.absent = append(u.removed, name), append(u.absent, name)
		}
	}
	w.pendingNames, w.unsubscribedBytes, w.due = nil, 0, false
	if !w.keeping() {
		w.lingering = nil
	}
	w.supersede(&u)
	return u
}

// responseFor returns the response that conveys u, or nil if none is needed.
func (w *watch) responseFor(u update) *response {
	if !w.sendsRemovals() {
		u.removed = nil
		if w.typeURL == EndpointType {
			for _, name := range u.absent {
				u.changed = append(u.changed, noEndpoints(name))
			}
		}
	}
	if w.answered && len(u.changed)+len(u.removed) == 0 {
		return nil
	}
	w.answered = true
	r := &response{
		variant: w.variant, typeURL: w.typeURL, resources: u.changed, removed: u.removed,
		changed: u.changed, withdrawn: u.removed, replaced: u.replaced,
		cause: u.cause, retry: u.retry, overlapped: len(w.unanswered) > 0,
	}
	pointers := len(r.changed) + len(r.replaced)
	if w.fullState {
		r.resources = w.fullList()
		pointers += len(r.resources)
	}
	if w.coversAll() && w.sendsRemovals() {
		// A client could make up such names without end, so none is remembered after a NACK.
		r.withdrawn = u.removed[:len(u.removed)-len(u.absent)]
	}
	r.footprint = pointers * bits.UintSize / 8
	for _, name := range u.absent {
		r.footprint += len(name)
	}
	return r
}

// fullList returns everything that the client is to hold.
func (w *watch) fullList() []*Resource {
	var list []*Resource
	add := func(r *Resource) {
		if r = w.listable(r); r != nil {
			list = append(list, r)
		}
	}
	if w.coversAll() {
		list = make([]*Resource, 0, w.sent.Len())
		for _, r := range w.sent.All() {
			add(r)
		}
		return list
	}
	for name := range w.names {
		if r, found := w.sent.Get(name); found {
			add(r)
		}
	}
	return list
}
