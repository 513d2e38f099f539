package incr

import "hash/maphash"

// A Memo is a derived value for each key, computed on first use and shared by all who read it.
//
// A key may hold pointers to immutable values. When such a value is replaced, readers move on to
// a new key and the old entry is swept.
type Memo[K comparable, V any] struct {
	// Get returns the up-to-date value for key, and makes the caller depend on it.
	Get func(c *Ctx, key K) V
}

// NewMemo returns a memo of compute. A result that is equal to the last is discarded, so readers
// keep the very value they had and do not run again.
func NewMemo[K comparable, V any](g *Graph, compute func(*Ctx, K) V, equal func(a, b V) bool) *Memo[K, V] {
	m := newMemo(g, compute, equal)
	return &Memo[K, V]{m.Get}
}

type memo[K comparable, V any] struct {
	graph   *Graph
	compute func(*Ctx, K) V
	equal   func(a, b V) bool
	// entries are chained by the hash of their key. A map by key would hold each key a second time,
	// and keys are large and full of pointers for the collector to follow.
	entries map[uint64]*entry[K, V]
}

var (
	seed     = maphash.MakeSeed()
	hashMask = ^uint64(0) // tests narrow it, to make keys collide
)

func hashOf[K comparable](key K) uint64 { return maphash.Comparable(seed, key) & hashMask }

func newMemo[K comparable, V any](g *Graph, compute func(*Ctx, K) V, equal func(a, b V) bool) *memo[K, V] {
	return &memo[K, V]{graph: g, compute: compute, equal: equal, entries: map[uint64]*entry[K, V]{}}
}

// Same compares with ==.
func Same[V comparable](a, b V) bool { return a == b }

// Never is the equality of a memo whose every new result counts as a change.
func Never[V any](_, _ V) bool { return false }

func (m *memo[K, V]) Get(c *Ctx, key K) V {
	hash := hashOf(key)
	e := m.entries[hash].find(key)
	if e == nil {
		e = &entry[K, V]{memo: m, key: key, next: m.entries[hash]}
		e.owner, e.state = e, dirty
		m.entries[hash] = e
	}
	e.refresh(m.graph)
	c.read(m.graph, &e.node)
	return e.value
}

type entry[K comparable, V any] struct {
	node
	value V
	key   K
	memo  *memo[K, V]
	next  *entry[K, V]
}

// find returns the entry of a chain that has key, or nil.
func (e *entry[K, V]) find(key K) *entry[K, V] {
	for e != nil && e.key != key {
		e = e.next
	}
	return e
}

func (e *entry[K, V]) derive() bool {
	value := e.memo.compute((*Ctx)(&e.node), e.key)
	if e.derived && e.memo.equal(e.value, value) {
		return false
	}
	e.value, e.derived = value, true
	return true
}

func (e *entry[K, V]) wake() {}

func (e *entry[K, V]) release() {
	hash := hashOf(e.key)
	first := e.memo.entries[hash]
	link := &first
	for *link != e {
		link = &(*link).next
	}
	if *link = e.next; first == nil {
		delete(e.memo.entries, hash)
	} else {
		e.memo.entries[hash] = first
	}
}
