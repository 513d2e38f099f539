package xds

import (
	"slices"
	"strings"
	"time"
)

// replies matches a client's ACKs and NACKs to the responses of one type.
type replies struct {
	lastNonce  string
	unanswered []*response // oldest first
	// patience is when to stop waiting for them. Zero if there is nothing to wait for.
	patience  time.Time
	rejection *Rejection
}

// A Rejection describes a NACK.
type Rejection struct {
	Message string    // the client's, cut to 4 KiB
	Names   []string  // of all the resources in the response, sorted; a NACK does not single one out
	At      time.Time // when it arrived
}

func (p *replies) expect(r *response) {
	size, kept := r.footprint, 0
	for _, older := range slices.Backward(p.unanswered) {
		if size += older.footprint; size > maxUnansweredBytes || kept == maxUnanswered-1 {
			break
		}
		kept++
	}
	p.unanswered = append(slices.Delete(p.unanswered, 0, len(p.unanswered)-kept), r)
	p.lastNonce = r.nonce
}

// settle returns the response that r is the first reply to, if any. Older ones count as answered.
func (p *replies) settle(r *request, now time.Time) *response {
	i := slices.IndexFunc(p.unanswered, func(sent *response) bool { return sent.nonce == r.nonce })
	if i < 0 {
		return nil
	}
	sent := p.unanswered[i]
	if p.unanswered = slices.Delete(p.unanswered, 0, i+1); len(p.unanswered) == 0 {
		p.patience = time.Time{}
	}
	switch {
	case r.nack:
		text := r.nackMessage[:min(len(r.nackMessage), maxRejectionBytes)]
		p.rejection = &Rejection{Message: strings.Clone(strings.ToValidUTF8(text, "")), Names: sent.names(), At: now}
		slices.Sort(p.rejection.Names)
	case p.rejection != nil && p.rejection.mendedBy(sent):
		p.rejection = nil
	}
	return sent
}

// mendedBy reports whether an accepted response replaces something that was rejected.
// One about other resources leaves the client as broken as it was.
func (r *Rejection) mendedBy(accepted *response) bool {
	return len(r.Names) == 0 || slices.ContainsFunc(accepted.names(), func(name string) bool {
		_, found := slices.BinarySearch(r.Names, name)
		return found
	})
}
