package xds

import (
	"slices"
	"strconv"
	"time"
)

// plan returns the responses to send now, and when to plan again if nothing else happens first.
//
// Any client but a relay is taken to a snapshot in a round, which adds what is new before it removes what is old:
//
//  1. Referenced types, such as clusters, are added and changed.
//  2. Endpoints follow. They wait for nothing, and always come from the latest snapshot.
//  3. Once the client has replied to 1, listeners, routes and the rest are updated.
//  4. Once it has replied to 3, referenced resources and endpoints are removed.
//
// A rejected response counts as replied to once its retries have been.
//
// A round keeps to the snapshot that it began with, so that constant change cannot starve its later
// steps. Each step does nothing when repeated, so a round that had to wait simply starts over.
func (s *session) plan(now time.Time) (responses []*response, again time.Time) {
	if s.relay {
		return s.planForRelay(now), time.Time{}
	}
	for {
		if !s.inRound {
			s.target, s.targetChanges, s.laterChanges = s.latest, s.laterChanges, Period{}
		}
		again = s.runRound(now)
		if s.inRound = !again.IsZero(); s.inRound {
			break
		}
		if s.target.Equal(s.latest) {
			again = s.nextTimer(now)
			break
		}
	}
	responses, s.outbox = s.outbox, nil
	return responses, again
}

// runRound goes as far as it can. It returns the time until which it must wait, or zero if it is done.
func (s *session) runRound(now time.Time) time.Time {
	for _, w := range s.watches {
		for w.mayRetry(now) {
			s.respond(w, w.nextRetry(), now)
		}
		if w.tier <= tierEndpoints && s.behind(w) {
			s.update(w, keepAll, now)
		}
	}

	keeping := slices.ContainsFunc(s.watches, (*watch).keeping)
	if !keeping && !slices.ContainsFunc(s.watches, s.behind) {
		return time.Time{}
	}
	if until := s.ackDeadline(tierReferenced); until.After(now) {
		return until
	}
	for _, w := range s.watches {
		if s.behind(w) {
			s.update(w, keepNone, now)
		}
	}

	if !keeping {
		return time.Time{}
	}
	if until := s.ackDeadline(tierOthers); until.After(now) {
		return until
	}
	if s.firstAckDeadline.After(now) {
		return s.firstAckDeadline
	}
	for _, w := range s.watches {
		if w.keeping() {
			s.release(w, now)
		}
	}
	return time.Time{}
}

func keepAll(string) bool  { return true }
func keepNone(string) bool { return false }

func (s *session) sourceFor(w *watch) *Snapshot {
	if w == s.endpoints {
		return &s.latest
	}
	return &s.target
}

func (s *session) behind(w *watch) bool { return w.behind(s.sourceFor(w).Get(w.typeURL)) }

// ackDeadline returns until when to wait for the client's replies in the tiers up to last.
// Envoy replies to clusters only once they have warmed; a route to one that has not gives a 503.
// A NACK of endpoints ends all warming, so their retries are waited for too.
func (s *session) ackDeadline(last tier) (until time.Time) {
	if s.clusters == nil {
		until = s.warming.clustersDeadline
	}
	for _, w := range s.watches {
		if w.tier <= last && (w != s.endpoints || w.unansweredRetries() > 0) && w.ackDeadline.After(until) {
			until = w.ackDeadline
		}
	}
	return until
}

// release removes what w has kept, as far as it is safe to.
func (s *session) release(w *watch, now time.Time) {
	if w == s.endpoints {
		s.update(w, func(name string) bool {
			_, inUse := s.target.Get(EndpointType).Get(name)
			return inUse || s.clusters != nil && !s.clusters.lingering[name].IsZero()
		}, now)
		return
	}
	// gRPC ACKs a route before it stops using the old cluster, and unsubscribes when it has.
	previous := w.lingering
	w.lingering = nil
	s.update(w, func(name string) bool {
		until, known := previous[name]
		if !known {
			until = now.Add(s.options.AckTimeout)
		}
		if w.coversAll() || !w.names.has(name) || !until.After(now) {
			return false
		}
		if w.lingering == nil {
			w.lingering = map[string]time.Time{}
		}
		w.lingering[name] = until
		return true
	}, now)
}

// nextTimer returns when the first resource stops lingering or the first pause in retries ends.
func (s *session) nextTimer(now time.Time) (first time.Time) {
	consider := func(at time.Time) {
		if first.IsZero() || at.Before(first) {
			first = at
		}
	}
	for _, w := range s.watches {
		for _, until := range w.lingering {
			consider(until)
		}
		if len(w.groups) > 0 && w.pausedUntil.After(now) {
			consider(w.pausedUntil)
		}
	}
	return first
}

// update brings w up to date and queues the response, if one is needed.
func (s *session) update(w *watch, keep func(name string) bool, now time.Time) {
	from := s.sourceFor(w)
	u := w.moveTo(from.Get(w.typeURL), keep)
	if u.unasked {
		u.cause = s.targetChanges
		if w == s.endpoints {
			u.cause = u.cause.join(s.laterChanges)
		}
	}
	if r := s.respond(w, u, now); r != nil && u.unasked && len(u.changed) > 0 {
		r.changedAt = from.changedAt
	}
}

// respond queues and returns the response that conveys u, if one is needed.
func (s *session) respond(w *watch, u update, now time.Time) *response {
	r := w.responseFor(u)
	if r == nil {
		return nil
	}
	s.nonce++
	r.nonce, r.label = strconv.FormatUint(s.nonce, 36), typeLabel(w.typeURL, s.latest)
	w.expect(r)
	if len(u.changed)+len(u.removed) > 0 {
		w.ackDeadline = now.Add(s.options.AckTimeout)
	}
	s.outbox = append(s.outbox, r)
	if w == s.clusters && !s.relay {
		s.clustersSent(append(slices.Clip(u.changed), w.reverted()...))
	}
	return r
}
