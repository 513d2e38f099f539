package incr

import "github.com/fairway-mesh/fairway/internal/pmap"

// A Multiset is a table of sets whose members several objects may each put in. Readers see a change
// only when a member first comes or finally goes.
type Multiset[K comparable] struct {
	sets   Index[K, bool]
	counts map[Member[K]]int
}

// A Member is one element of one set.
type Member[K comparable] struct {
	Set K
	ID  string
}

// NewMultiset returns an empty multiset of g.
func NewMultiset[K comparable](g *Graph) Multiset[K] {
	return Multiset[K]{NewIndex[K, bool](g), map[Member[K]]int{}}
}

// Get returns key's set, and makes the caller depend on it.
func (m Multiset[K]) Get(c *Ctx, key K) pmap.Map[bool] { return m.sets.Get(c, key) }

// Replace takes out what one object had put in, and puts in what it has now.
func (m Multiset[K]) Replace(from, to []Member[K]) {
	for _, member := range to {
		m.counts[member]++
		m.sets.Put(member.Set, member.ID, true)
	}
	for _, member := range from {
		if m.counts[member]--; m.counts[member] == 0 {
			delete(m.counts, member)
			m.sets.Put(member.Set, member.ID, false)
		}
	}
}
