package incr

import (
	"iter"
	"maps"
)

// A Table is a set of inputs. A key that was never set holds the zero value.
type Table[K, V comparable] struct {
	// OnDemand, if set, is called whenever [Table.Demand] gains a key. It must not use the graph.
	OnDemand func()

	graph   *Graph
	rows    map[K]V
	signals map[K]*signal[K, V] // only for the keys that are being read
}

// NewTable returns an empty table of g.
func NewTable[K, V comparable](g *Graph) *Table[K, V] {
	return &Table[K, V]{graph: g, rows: map[K]V{}, signals: map[K]*signal[K, V]{}}
}

// Get returns the value under key, and makes the caller depend on it.
func (t *Table[K, V]) Get(c *Ctx, key K) V {
	s := t.signals[key]
	if s == nil {
		s = &signal[K, V]{table: t, key: key}
		s.owner = s
		t.signals[key] = s
		if t.OnDemand != nil {
			t.OnDemand()
		}
	}
	c.read(t.graph, &s.node)
	return t.rows[key]
}

// Demand yields the keys that are being read, each until a [Graph.Sweep] finds that nothing reads it.
func (t *Table[K, V]) Demand() iter.Seq[K] { return maps.Keys(t.signals) }

// Peek returns the value under key, for use outside derivations.
func (t *Table[K, V]) Peek(key K) V { return t.rows[key] }

// Set stores a value. The zero value deletes the key.
func (t *Table[K, V]) Set(key K, value V) {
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
	table *Table[K, V]
	key   K
}

func (s *signal[K, V]) derive() bool { return false }
func (s *signal[K, V]) wake()        {}
func (s *signal[K, V]) release()     { delete(s.table.signals, s.key) }
