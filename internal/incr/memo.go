package incr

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
	entries map[K]*entry[K, V]
}

func newMemo[K comparable, V any](g *Graph, compute func(*Ctx, K) V, equal func(a, b V) bool) *memo[K, V] {
	return &memo[K, V]{graph: g, compute: compute, equal: equal, entries: map[K]*entry[K, V]{}}
}

// Same compares with ==.
func Same[V comparable](a, b V) bool { return a == b }

// Never is the equality of a memo whose every new result counts as a change.
func Never[V any](_, _ V) bool { return false }

func (m *memo[K, V]) Get(c *Ctx, key K) V {
	e := m.entries[key]
	if e == nil {
		e = &entry[K, V]{memo: m, key: key}
		e.owner, e.state = e, dirty
		m.entries[key] = e
	}
	e.refresh(m.graph)
	c.read(m.graph, &e.node)
	return e.value
}

type entry[K comparable, V any] struct {
	node
	memo    *memo[K, V]
	key     K
	value   V
	derived bool
}

func (e *entry[K, V]) derive() bool {
	value := e.memo.compute((*Ctx)(&e.node), e.key)
	if e.derived && e.memo.equal(e.value, value) {
		return false
	}
	e.value, e.derived = value, true
	return true
}

func (e *entry[K, V]) wake()    {}
func (e *entry[K, V]) release() { delete(e.memo.entries, e.key) }
