package xds

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A Rejection describes what a client has refused of one type, and still lacks.
type Rejection struct {
	Message string    // of the latest of Nacks
	Names   []string  // of all of Nacks, sorted
	At      time.Time // when the latest arrived
	Nacks   []Nack    // oldest first
}

// A Nack is one refusal that still stands.
type Nack struct {
	Message string // the client's, cut to 4 KiB
	// Names are the resources of the response that have not been accepted since, sorted. Once the
	// retries are over, that is only the faulty one.
	Names []string
	At    time.Time // when it arrived
	// Changed spans the times, as given to [Snapshot.At], of the snapshots that brought the fault.
	// It is zero if the client asked for the resources, as a new one does.
	Changed Period
}

// A Period is a span of time that includes both its ends. The zero Period is empty.
type Period struct{ From, To time.Time }

func (p Period) join(other Period) Period {
	if p.From.IsZero() || !other.From.IsZero() && other.From.Before(p.From) {
		p.From = other.From
	}
	if other.To.After(p.To) {
		p.To = other.To
	}
	return p
}

// rejection returns nil if no NACK stands.
func (w *watch) rejection() *Rejection {
	if len(w.unaccepted) == 0 && w.emptyNack == nil {
		return w.reportedRejection()
	}
	r := &Rejection{Names: slices.Sorted(maps.Keys(w.unaccepted))}
	names := map[*Nack][]string{}
	for _, name := range r.Names {
		nack := w.unaccepted[name].nack
		names[nack] = append(names[nack], name)
	}
	if w.emptyNack != nil {
		names[w.emptyNack] = nil
	}
	for nack, names := range names {
		r.Nacks = append(r.Nacks, Nack{Message: nack.Message, Names: names, At: nack.At, Changed: nack.Changed})
	}
	slices.SortFunc(r.Nacks, func(a, b Nack) int { return cmp.Or(a.At.Compare(b.At), slices.Compare(a.Names, b.Names)) })
	latest := r.Nacks[len(r.Nacks)-1]
	r.Message, r.At = latest.Message, latest.At
	return r
}
