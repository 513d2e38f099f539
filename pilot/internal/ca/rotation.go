package ca

import (
	"crypto/x509"
	"slices"
	"time"
)

// A state is the CA that is in force. It follows the source, but never so fast that a certificate
// could reach a peer who does not trust it. A change of root takes three steps:
//
//	source changes         one overlap later       two overlaps later
//	trust old and new      sign with the new       trust the new alone
//
// A state is immutable.
type state struct {
	origin string // the Secret that the signer came from
	signer *signer
	roots  []trustedRoot
}

type trustedRoot struct {
	certificate *x509.Certificate
	since       time.Time // when it was first published
	neededUntil time.Time // when the leaves of a former signer under it have been replaced
}

// advance returns the state that should follow s, which is nil before the first, and the time at
// which the next step falls due. That time is zero once the state has caught up with the source.
func (s *state) advance(wanted *source, now time.Time, overlap time.Duration) (next *state, due time.Time) {
	next = &state{origin: wanted.secret, signer: wanted.signer}
	if s != nil {
		next.roots = slices.Clone(s.roots)
	}
	for _, certificate := range wanted.roots.roots {
		if next.find(certificate) == nil {
			next.roots = append(next.roots, trustedRoot{certificate: certificate, since: now})
		}
	}

	if s != nil && !s.signer.root().Equal(wanted.signer.root()) {
		published := next.find(wanted.signer.root()).since
		// Leaves never outlast their signer and are renewed at half-life. So when the old signer is
		// near its end, everyone has the new root by the midpoint, and to wait longer would be fatal.
		handover := published.Add(min(overlap, s.signer.expiry().Sub(published)/2))
		if now.Before(handover) {
			next.origin, next.signer, due = s.origin, s.signer, handover
		} else {
			next.find(s.signer.root()).neededUntil = now.Add(overlap)
		}
	}

	var kept []trustedRoot
	for _, root := range next.roots {
		switch {
		case slices.ContainsFunc(wanted.roots.roots, root.certificate.Equal), root.certificate.Equal(next.signer.root()):
			kept = append(kept, root)
		case now.Before(root.neededUntil):
			kept = append(kept, root)
			if due.IsZero() || root.neededUntil.Before(due) {
				due = root.neededUntil
			}
		}
	}
	next.roots = kept
	return next, due
}

func (s *state) find(certificate *x509.Certificate) *trustedRoot {
	for i := range s.roots {
		if s.roots[i].certificate.Equal(certificate) {
			return &s.roots[i]
		}
	}
	return nil
}

func (s *state) certificates() []*x509.Certificate {
	certificates := make([]*x509.Certificate, len(s.roots))
	for i, root := range s.roots {
		certificates[i] = root.certificate
	}
	return certificates
}

func (s *state) equal(other *state) bool {
	return other != nil && s.origin == other.origin && s.signer.equal(other.signer) &&
		slices.EqualFunc(s.roots, other.roots, func(a, b trustedRoot) bool {
			return a.certificate.Equal(b.certificate) && a.since.Equal(b.since) && a.neededUntil.Equal(b.neededUntil)
		})
}
