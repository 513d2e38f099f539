package incr

import (
	"iter"
	"maps"
)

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
	graph    *Graph
	rows     map[K]V
	signals  map[K]*signal[K, V] // only for the keys that are being read
	onDemand *func()
}

func newTable[K, V comparable](g *Graph) *table[K, V] {
	return &table[K, V]{graph: g, rows: map[K]V{}, signals: map[K]*signal[K, V]{}}
}

func (t *table[K, V]) Get(c *Ctx, key K) V {
	s := t.signals[key]
	if s == nil {
		s = &signal[K, V]{table: t, key: key}
		s.owner = s
		t.signals[key] = s
		if t.onDemand != nil && *t.onDemand != nil {
			(*t.onDemand)()
		}
	}
	c.read(t.graph, &s.node)
	return t.rows[key]
}

func (t *table[K, V]) Demand() iter.Seq[K] { return maps.Keys(t.signals) }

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
	if s := t.signals[key]; s != nil {
		s.markReaders(dirty)
	}
}

type signal[K, V comparable] struct {
	node
	table *table[K, V]
	key   K
}

func (s *signal[K, V]) derive() bool { return false }
func (s *signal[K, V]) wake()        {}
func (s *signal[K, V]) release()     { delete(s.table.signals, s.key) }
