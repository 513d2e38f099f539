package xds

import (
	"strings"
	"time"
)

// A watch is a stream's state for one type.
//
// The client holds what sent has under each name that is subscribed to, unless the name is pending
// or unaccepted. Other entries of sent are ignored, which lets it be the provider's own shared set.
type watch struct {
	typeURL string
	tier    tier
	variant Variant
	// fullState is set if each response lists all resources, and removes those that it leaves out.
	fullState bool
	awaited   bool // see [Stream.Await]
	subscription
	replies
	rejections
	retries
	reported []Nack // by a relay, of its proxy

	source   Set  // what the last update aimed at
	sent     Set  // source, plus the removed resources that are kept for now
	due      bool // a request, or a changed cluster, calls for an update
	answered bool // a response has been sent
	// lingering has the removed resources that are kept until the client unsubscribes, and their deadlines.
	lingering map[string]time.Time
}

// sendsRemovals is false where a resource is dropped only when its parent stops naming it.
func (w *watch) sendsRemovals() bool { return w.variant == Delta || w.fullState }

// behind reports whether an update to want could have anything to send.
func (w *watch) behind(want Set) bool { return w.due || w.source != want }

// keeping reports whether the client still holds resources that the provider has removed.
func (w *watch) keeping() bool { return w.tier <= tierEndpoints && w.sent.Len() > w.source.Len() }

// lacksSome reports whether a client that has just resumed names an existing resource that it does not hold.
func (w *watch) lacksSome() bool {
	for name := range w.pendingNames {
		if _, exists := w.sent.Get(name); exists {
			return true
		}
	}
	return false
}

// resume works out what the client holds from its first request. The closer that is to base, the
// less it costs, now and in the first update.
func (w *watch) resume(r *request, base Set) {
	w.holdsUnknown = r.hasVersion
	if r.versionCount == 0 && w.coversAll() {
		w.markAllPending()
		return
	}
	if !w.namedAbsent && r.holdsExactly(base) {
		w.sent, w.pendingNames = base, nil
		return
	}
	w.markAllPending()
	held, inBase := base.Edit(), 0
	for name, version := range r.versions() {
		if !w.covers(name) {
			continue
		}
		delete(w.pendingNames, name)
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
