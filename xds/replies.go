package xds

import (
	"slices"
	"time"
)

// replies matches a client's ACKs and NACKs to the responses of one type.
type replies struct {
	lastNonce  string
	unanswered []*response // oldest first
	// ackDeadline is when to stop waiting for them. Zero if there is nothing to wait for.
	ackDeadline time.Time
	// overflowed is set while the client may yet reject changes that were dropped from unanswered.
	overflowed bool
}

func (p *replies) expect(r *response) {
	size, kept := r.footprint, 0
	for _, older := range slices.Backward(p.unanswered) {
		if size += older.footprint; size > maxUnansweredBytes || kept == maxUnanswered-1 {
			break
		}
		kept++
	}
	dropped := len(p.unanswered) - kept
	for _, older := range p.unanswered[:dropped] {
		p.overflowed = p.overflowed || len(older.changed)+len(older.replaced) > 0
	}
	p.unanswered = append(slices.Delete(p.unanswered, 0, dropped), r)
	p.lastNonce = r.nonce
}

// settle returns the unanswered responses up to the one with a nonce, oldest first. A client may
// reply to several at once, by the nonce of the last.
func (p *replies) settle(nonce string) []*response {
	end := 1 + slices.IndexFunc(p.unanswered, func(sent *response) bool { return sent.nonce == nonce })
	if end == 0 {
		return nil
	}
	settled := slices.Clone(p.unanswered[:end])
	p.unanswered, p.overflowed = slices.Delete(p.unanswered, 0, end), false
	if len(p.unanswered) == 0 {
		p.ackDeadline = time.Time{}
	}
	return settled
}
