package xds

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// rejections is what a client has refused of one type.
//
// A NACK refuses a whole response, and does not say how much of it the client applied. So each of
// its resources and removals counts as unaccepted until an ACK covers it, and is retried in ever
// smaller groups (see retry.go). One that is rejected on its own is faulty, and is not sent again.
type rejections struct {
	unaccepted map[string]*unaccepted
	// emptyNack is the NACK of a response that changed nothing. Any ACK clears it.
	emptyNack *Nack
	// holdsUnknown is set for a client that comes with resources from an earlier stream, until its
	// first ACK. A full-state response must then leave nothing out: the client would drop its last
	// good copy, which this server does not have.
	holdsUnknown bool
}

// unaccepted is the state of a name that was in a rejected response.
type unaccepted struct {
	state retryState
	nack  *Nack // the latest, without Names
	// lastGood is what the client accepted before. Nil if there is none, or its content is unknown.
	lastGood *Resource
	// faulty and faultNack are the content that was last rejected on its own, and that NACK.
	faulty    *Resource
	faultNack *Nack
}

type retryState int

const (
	stateSent   retryState = iota // the watch's present content for the name is not held back
	stateQueued                   // it waits for a retry
	stateFaulty                   // it was rejected on its own
)

func newNack(message string, at time.Time) *Nack {
	message = message[:min(len(message), maxRejectionBytes)]
	return &Nack{Message: strings.Clone(strings.ToValidUTF8(message, "")), At: at}
}

// reject takes in the NACK of one or more responses.
func (w *watch) reject(responses []*response, nack *Nack) {
	carried := map[string]*Resource{} // nil for a removal
	lastGood := map[string]*Resource{}
	for _, r := range responses {
		for _, old := range r.replaced {
			if _, seen := carried[old.name]; !seen && !old.isPlaceholder() {
				lastGood[old.name] = old
			}
		}
		maps.Insert(carried, r.changes())
	}
	if len(carried) == 0 {
		w.emptyNack = nack
		return
	}

	// A full-state response also repeats whatever was unanswered when it was sent.
	last := responses[len(responses)-1]
	isolated := len(responses) == 1 && len(carried) == 1 && (!w.fullState || !last.overlapped)
	var suspects []string
	for name, content := range carried {
		current, exists := w.sent.Get(name)
		if !w.covers(name) || !exists && !w.sendsRemovals() {
			continue
		}
		u := w.track(name, lastGood[name], nack)
		switch {
		case !content.Equal(current) || u.state == stateFaulty: // a later response decides, or an earlier one did
		case w.fullState && w.holdsUnknown:
			u.nack = nack
		case isolated:
			u.markFaulty(content, nack)
		default:
			u.state, u.nack = stateQueued, nack
			suspects = append(suspects, name)
		}
	}
	w.enqueue(suspects, nack.Message, last.retry)
}

func (w *watch) track(name string, lastGood *Resource, nack *Nack) *unaccepted {
	if w.unaccepted == nil {
		w.unaccepted = map[string]*unaccepted{}
	}
	if w.unaccepted[name] == nil {
		w.unaccepted[name] = &unaccepted{lastGood: lastGood, nack: nack}
	}
	return w.unaccepted[name]
}

func (u *unaccepted) markFaulty(content *Resource, nack *Nack) {
	if u.faultNack != nil && u.faultNack.Message == nack.Message {
		nack.Changed = u.faultNack.Changed // the fault is older than this content
	}
	u.state, u.nack, u.faulty, u.faultNack = stateFaulty, nack, content, nack
}

// accept takes in the ACK of a response.
func (w *watch) accept(r *response) {
	w.emptyNack, w.holdsUnknown = nil, false
	if len(w.unaccepted) == 0 {
		return
	}
	if w.fullState {
		listed := make(map[string]*Resource, len(r.resources))
		for _, resource := range r.resources {
			listed[resource.name] = resource
		}
		for name := range w.unaccepted {
			w.confirm(name, listed[name])
		}
		return
	}
	for _, resource := range r.resources {
		w.confirm(resource.name, resource)
	}
	for _, name := range r.removed {
		w.confirm(name, nil)
	}
}

// confirm records that the client holds content under a name, or nothing if content is nil.
func (w *watch) confirm(name string, content *Resource) {
	u := w.unaccepted[name]
	if u == nil {
		return
	}
	if current, _ := w.sent.Get(name); content.Equal(current) {
		delete(w.unaccepted, name)
	} else {
		u.lastGood = content
	}
}

// forgetUnsubscribed drops the rejections of what the client no longer wants.
func (w *watch) forgetUnsubscribed() {
	maps.DeleteFunc(w.unaccepted, func(name string, _ *unaccepted) bool { return !w.covers(name) })
}

// supersede takes the names that an update speaks of out of the retries.
//
// A changed cluster needs endpoints to finish warming, even when they are faulty. It gets the last
// good ones instead, or is told that there are none.
func (w *watch) supersede(change *update) {
	if len(w.unaccepted) == 0 {
		return
	}
	for _, name := range change.removed {
		if !w.sendsRemovals() {
			delete(w.unaccepted, name)
		} else if u := w.unaccepted[name]; u != nil {
			u.state = stateSent
		}
	}
	for i, r := range change.changed {
		switch u := w.unaccepted[r.name]; {
		case u == nil:
		case u.state != stateFaulty || w.typeURL != EndpointType || !r.Equal(u.faulty):
			u.state = stateSent
		default:
			change.changed[i] = u.lastGood
			if u.lastGood == nil {
				change.removed, change.absent = append(change.removed, r.name), append(change.absent, r.name)
			}
		}
	}
	change.changed = slices.DeleteFunc(change.changed, func(r *Resource) bool { return r == nil })
}

// listable returns what a full-state response lists for r: r itself, its last good content while r
// is held back, or nil.
func (w *watch) listable(r *Resource) *Resource {
	if u := w.unaccepted[r.name]; u != nil && u.state != stateSent {
		return u.lastGood
	}
	return r
}

// reverted returns the last good content that a full-state response lists for resources that await
// a retry. To a client that applied them in spite of its NACK, that is a change.
func (w *watch) reverted() (resources []*Resource) {
	if !w.fullState {
		return nil
	}
	for _, u := range w.unaccepted {
		if u.state == stateQueued && u.lastGood != nil {
			resources = append(resources, u.lastGood)
		}
	}
	return resources
}
