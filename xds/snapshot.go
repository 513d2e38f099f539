package xds

import (
	"iter"
	"slices"
	"time"
)

// A Snapshot is all that one client may be sent: a Set per type URL. It never changes and is cheap
// to copy. The zero Snapshot is empty.
type Snapshot struct {
	sets      []typedSet
	changedAt time.Time
}

type typedSet struct {
	typeURL string
	set     Set
}

func (s Snapshot) index(typeURL string) int {
	return slices.IndexFunc(s.sets, func(t typedSet) bool { return t.typeURL == typeURL })
}

// With returns a snapshot in which set is all the resources of a type.
func (s Snapshot) With(typeURL string, set Set) Snapshot {
	switch i := s.index(typeURL); {
	case i < 0:
		s.sets = slices.Concat(s.sets, []typedSet{{typeURL, set}})
	case s.sets[i].set != set:
		s.sets = slices.Clone(s.sets)
		s.sets[i].set = set
	}
	return s
}

// Get returns the resources of a type.
func (s Snapshot) Get(typeURL string) Set {
	if i := s.index(typeURL); i >= 0 {
		return s.sets[i].set
	}
	return Set{}
}

// All yields each type URL and its set, in the order in which they were added.
func (s Snapshot) All() iter.Seq2[string, Set] {
	return func(yield func(string, Set) bool) {
		for _, t := range s.sets {
			if !yield(t.typeURL, t.set) {
				return
			}
		}
	}
}

// At returns a snapshot that records when its cause was seen, for the change-to-push metric and
// for [Nack.Changed].
func (s Snapshot) At(changedAt time.Time) Snapshot {
	s.changedAt = changedAt
	return s
}

// Equal reports whether the two have identical (==) sets for every type. It ignores their times.
func (s Snapshot) Equal(other Snapshot) bool {
	return slices.Equal(s.sets, other.sets) || s.within(other) && other.within(s)
}

func (s Snapshot) within(other Snapshot) bool {
	return !slices.ContainsFunc(s.sets, func(t typedSet) bool { return other.Get(t.typeURL) != t.set })
}
