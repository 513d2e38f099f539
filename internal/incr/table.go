package incr

import "iter"

// A Table is a set of inputs. A key that was never set holds the zero value.
type Table[K, V comparable] struct {
	// Get returns the value under key, and makes the caller depend on it.
	Get func(c *Ctx, key K) V
	// Peek returns the value under key, for use outside derivations.
	Peek func(key K) V
	// Set stores a value. The zero value deletes the key.
	Set func(key K, value V)
	// Demand yields the keys that are being read, each until a [Graph.Sweep] finds that nothing reads it.
	Demand func() iter.Seq[K]

	// OnDemand, if set, is called whenever Demand gains a key. It must not use the graph.
	OnDemand func()
}

// NewTable returns an empty table of g.
func NewTable[K, V comparable](g *Graph) *Table[K, V] {
	t := newTable[K, V](g)
	exported := &Table[K, V]{Get: t.Get, Peek: t.Peek, Set: t.Set, Demand: t.Demand}
	t.onDemand = &exported.OnDemand
	return exported
}

type table[K, V comparable] struct {
	rows     map[K]V
	signals  *memo[K, struct{}] // a node for each key that is being read
	onDemand *func()
}

func newTable[K, V comparable](g *Graph) *table[K, V] {
	t := &table[K, V]{rows: map[K]V{}}
	t.signals = newMemo(g, func(*Ctx, K) (signal struct{}) {
		if t.onDemand != nil && *t.onDemand != nil {
			(*t.onDemand)()
		}
		return signal
	}, Same)
	return t
}

func (t *table[K, V]) Get(c *Ctx, key K) V {
	t.signals.Get(c, key)
	return t.rows[key]
}

// signal returns nil unless key is being read.
func (t *table[K, V]) signal(key K) *entry[K, struct{}] {
	if len(t.signals.entries) == 0 {
		return nil // spares a first listing the hashing
	}
	return t.signals.entries[hashOf(key)].find(key)
}

func (t *table[K, V]) Demand() iter.Seq[K] {
	return func(yield func(K) bool) {
		for _, e := range t.signals.entries {
			for ; e != nil; e = e.next {
				if !yield(e.key) {
					return
				}
			}
		}
	}
}

func (t *table[K, V]) Peek(key K) V { return t.rows[key] }

func (t *table[K, V]) Set(key K, value V) {
	var zero V
	switch value {
	case t.rows[key]:
		return
	case zero:
		delete(t.rows, key)
	default:
		t.rows[key] = value
	}
	if s := t.signal(key); s != nil {
		s.markReaders(dirty)
	}
}
