package xds

import (
	"math/bits"
	"strings"
	"time"

	"github.com/fairway-mesh/fairway/internal/pmap"
)

// A watch is a stream's state for one type.
//
// For each name that the subscription covers and does not owe, the client holds what sent has under
// that name. The rest of sent means nothing, which lets it be the provider's own shared set.
type watch struct {
	typeURL string
	tier    tier
	subscription
	replies

	source    Set  // what the last update aimed at
	sent      Set  // source, plus the removed resources that are kept for now
	due       bool // a request, or a changed cluster, calls for an update
	answered  bool // a response has been sent
	lingering map[string]time.Time
}

// behind reports whether an update to want could have anything to send.
func (w *watch) behind(want Set) bool { return w.due || w.source != want }

// keeping reports whether the client still holds resources that the provider has removed.
func (w *watch) keeping() bool { return w.tier <= tierEndpoints && w.sent.Len() > w.source.Len() }

// lacksSome reports whether a client that has just resumed names an existing resource that it does not hold.
func (w *watch) lacksSome() bool {
	for name := range w.owed {
		if _, exists := w.sent.Get(name); exists {
			return true
		}
	}
	return false
}

// resume works out what the client holds from its first request. The closer that is to base, the
// less it costs, now and in the first update.
func (w *watch) resume(r *request, base Set) {
	if r.versionCount == 0 && w.coversAll() {
		return
	}
	if !w.namedAbsent && r.holdsExactly(base) {
		w.sent, w.owed = base, nil
		return
	}
	held, inBase := base.Edit(), 0
	for name, version := range r.versions() {
		if !w.covers(name) {
			continue
		}
		delete(w.owed, name)
		current, found := base.Get(name)
		if found {
			inBase++
		}
		if !found || current.version != version {
			held.Put(placeholder(strings.Clone(name), strings.Clone(version)))
		}
	}
	if w.coversAll() && inBase != base.Len() {
		listed := make(nameSet, r.versionCount)
		for name := range r.versions() {
			listed[name] = struct{}{}
		}
		for name := range base.All() {
			if !listed.has(name) {
				held.Delete(name)
			}
		}
	}
	w.sent = held.Set()
}

// widen prepares for a wildcard that begins in mid-stream, when the client holds only what it named.
func (w *watch) widen() {
	held := Set{}.Edit()
	for name := range w.names {
		if r, found := w.sent.Get(name); found {
			held.Put(r)
		}
	}
	w.sent, w.due = held.Set(), true
}

// An update is what a client must be told.
type update struct {
	changed []*Resource
	removed []string
	absent  []string // those of removed that the client asked for
	// unasked is set when the provider changed something, as against the client asking for it.
	unasked bool
}

// moveTo records that the client holds want, and the removed resources that keep picks.
func (w *watch) moveTo(want Set, keep func(name string) bool) update {
	var u update
	held := want.Edit()
	for change := range pmap.Diff(w.sent.byName, want.byName) {
		switch name := change.Key; {
		case !change.HasNew && keep(name) && (!change.Old.isPlaceholder() || !w.owed.has(name)):
			held.Put(change.Old)
		case !w.covers(name) || w.owed.has(name):
		case !change.HasNew:
			u.removed = append(u.removed, name)
		case !change.HadOld || change.Old.version != change.New.version:
			u.changed = append(u.changed, change.New)
		}
	}
	u.unasked = w.answered && len(u.changed)+len(u.removed) > 0
	w.source, w.sent = want, held.Set()

	for name := range w.owed {
		if r, found := w.sent.Get(name); found {
			u.changed = append(u.changed, r)
		} else {
			u.removed, u.absent = append(u.removed, name), append(u.absent, name)
		}
	}
	w.owed, w.partedBytes, w.due = nil, 0, false
	if !w.keeping() {
		w.lingering = nil
	}
	return u
}

// express returns the response that conveys u, or nil if none is needed.
func (w *watch) express(u update, variant Variant) *response {
	complete := variant == StateOfTheWorld && (w.typeURL == ClusterType || w.typeURL == ListenerType)
	if variant == StateOfTheWorld && !complete {
		u.removed = nil // such a resource goes when its parent stops naming it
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
	r := &response{variant: variant, typeURL: w.typeURL, resources: u.changed, removed: u.removed}
	if complete {
		r.resources = w.held()
	}
	r.footprint = len(r.resources) * bits.UintSize / 8
	for _, name := range u.absent {
		r.footprint += len(name)
	}
	return r
}

// held returns everything that the client holds.
func (w *watch) held() []*Resource {
	if w.coversAll() {
		all := make([]*Resource, 0, w.sent.Len())
		for _, r := range w.sent.All() {
			all = append(all, r)
		}
		return all
	}
	named := make([]*Resource, 0, len(w.names))
	for name := range w.names {
		if r, found := w.sent.Get(name); found {
			named = append(named, r)
		}
	}
	return named
}
