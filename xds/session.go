package xds

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A session is the protocol state of one stream. It does no I/O and has no clock or lock:
// requests and snapshots go in, and responses come out of plan.
type session struct {
	variant Variant
	options *Options
	sendAll []string // type URLs
	awaited []string // likewise
	// onDemand are the types whose content depends on the subscription. See [receipt.unresumed].
	onDemand []string
	relay    bool // see [xdsrelay.Hooks]

	watches             []*watch // in sending order
	clusters, endpoints *watch   // nil until requested
	warming             warming

	latest  Snapshot
	target  Snapshot // of the round that is under way
	inRound bool
	// The changes that led to target, and those that have been published since.
	targetChanges, laterChanges Period
	// firstAckDeadline is when to stop waiting for the client's first reply. Until that comes, it may
	// have more types to request, and may hold resources of them that refer to what is about to be removed.
	firstAckDeadline time.Time

	nonce  uint64 // starts at random, so that a nonce from an earlier stream matches nothing
	outbox []*response
}

// A tier is a type's place in the sending order.
type tier int

const (
	tierReferenced tier = iota
	tierEndpoints
	tierListeners
	tierOthers
)

func (s *session) tierOf(typeURL string) tier {
	switch {
	case typeURL == ClusterType || typeURL == SecretType || slices.Contains(s.options.Referenced, typeURL):
		return tierReferenced
	case typeURL == EndpointType:
		return tierEndpoints
	case typeURL == ListenerType:
		return tierListeners
	}
	return tierOthers
}

// watchOf returns nil for a type that has not been requested.
func (s *session) watchOf(typeURL string) *watch {
	if i := slices.IndexFunc(s.watches, func(w *watch) bool { return w.typeURL == typeURL }); i >= 0 {
		return s.watches[i]
	}
	return nil
}

// watchFor returns the state of a type, and whether this is its first request.
func (s *session) watchFor(typeURL string) (w *watch, first bool, err error) {
	if w := s.watchOf(typeURL); w != nil {
		return w, false, nil
	}
	if len(s.watches) == maxTypes {
		return nil, false, errTooManyTypes
	}
	w = &watch{typeURL: strings.Clone(typeURL), tier: s.tierOf(typeURL), variant: s.variant}
	w.fullState = s.variant == StateOfTheWorld && (typeURL == ClusterType || typeURL == ListenerType)
	w.sendAll = slices.Contains(s.sendAll, typeURL)
	w.awaited = slices.Contains(s.awaited, typeURL)
	s.watches = append(s.watches, w)
	slices.SortStableFunc(s.watches, func(a, b *watch) int { return cmp.Compare(a.tier, b.tier) })
	switch typeURL {
	case ClusterType:
		s.clusters = w
	case EndpointType:
		s.endpoints = w
	}
	return w, true, nil
}

// A receipt says what a request did.
type receipt struct {
	watch        *watch
	resubscribed bool
	// unresumed leaves [session.resume] to the caller, for when the provider has published what the request asks
	// for. Against an earlier snapshot, all that the client holds would be copied as unknown.
	unresumed bool
	rejected  *response // what it was a NACK of, if anything
	nack      *Nack
	reported  []Nack // the new ones in a relay's report
}

// receive applies a request. It sends nothing: the caller plans next, if s.needsPlan.
func (s *session) receive(r *request, now time.Time) (receipt, error) {
	w, first, err := s.watchFor(r.typeURL)
	if err != nil {
		return receipt{}, err
	}
	coveredAll := w.coversAll()
	result := receipt{watch: w, resubscribed: w.apply(r, s.base(w))}
	if w.tooLarge() || len(w.unaccepted) > maxNames {
		return receipt{}, errTooManyNames
	}
	if s.relay && r.nack {
		if result.reported, err = w.takeReport(r.nackMessage); err != nil {
			return receipt{}, err
		}
		r.nack = false
	}
	if first {
		if result.unresumed = slices.Contains(s.onDemand, w.typeURL); !result.unresumed {
			s.resume(w, r, now)
		}
		return result, nil
	}

	settled := w.settle(r.nonce)
	switch {
	case settled != nil:
		result.rejected, result.nack = s.takeReply(w, r, settled, now)
	case r.nack && w.overflowed:
		return receipt{}, errNackTooLate
	}
	if result.resubscribed {
		w.forgetUnsubscribed()
	}
	if w.coversAll() && !coveredAll {
		w.widen()
	}
	// A state-of-the-world request with a superseded nonce is not answered. Its reply to the
	// later response will be.
	if s.variant == StateOfTheWorld && r.nonce != w.lastNonce {
		return result, nil
	}
	if s.variant == StateOfTheWorld && w == s.endpoints && settled == nil && !result.resubscribed {
		s.repeatWarming()
	}
	w.due = w.due || len(w.pendingNames) > 0
	return result, nil
}

// base returns the set that w is to be sent next.
func (s *session) base(w *watch) Set {
	if s.inRound {
		return s.target.Get(w.typeURL)
	}
	return s.latest.Get(w.typeURL)
}

// resume takes in what the client holds, from a type's first request.
func (s *session) resume(w *watch, r *request, now time.Time) {
	if len(s.watches) == 1 {
		s.firstAckDeadline = now.Add(s.options.AckTimeout)
	}
	w.resume(r, s.base(w))
	w.due = true
	if w == s.endpoints {
		s.resumeWarming(now)
	}
}

const withheldReason = "the reason is withheld, since it may quote a key: see the proxy's own log"

// takeReply applies the ACK or NACK of some responses. For a NACK it returns the last of them.
func (s *session) takeReply(w *watch, r *request, settled []*response, now time.Time) (*response, *Nack) {
	s.firstAckDeadline = time.Time{}
	if !r.nack {
		for _, accepted := range settled {
			w.accept(accepted)
		}
		w.resumeRetries()
		return nil, nil
	}
	nack := newNack(r.nackMessage, now)
	if w.typeURL == SecretType {
		nack.Message = withheldReason
	}
	for _, rejected := range settled {
		nack.Changed = nack.Changed.join(rejected.cause)
		if rejected.retry {
			w.retryRejected(now, s.options.AckTimeout)
		}
	}
	w.reject(settled, nack)
	return settled[len(settled)-1], nack
}

// needsPlan reports whether a request for w may have made anything ready to send.
func (s *session) needsPlan(w *watch) bool {
	return w.due || s.inRound || w.lingering != nil || len(w.groups) > 0
}
