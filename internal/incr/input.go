package incr

import "github.com/fairway-mesh/fairway/internal/pmap"

// A Table is a set of inputs. A key that was never set holds the zero value.
type Table[K, V comparable] struct {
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
	}
	c.read(t.graph, &s.node)
	return t.rows[key]
}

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

// An Index is a table in which each key holds a group of values, by id.
type Index[K, V comparable] struct {
	*Table[K, pmap.Map[V]]
}

// NewIndex returns an empty index of g.
func NewIndex[K, V comparable](g *Graph) Index[K, V] {
	return Index[K, V]{NewTable[K, pmap.Map[V]](g)}
}

// Put adds a value to key's group, or replaces it. The zero value removes it.
func (x Index[K, V]) Put(key K, id string, value V) {
	var zero V
	group := x.Peek(key)
	switch held, _ := group.Get(id); value {
	case held:
	case zero:
		x.Set(key, group.Without(id))
	default:
		x.Set(key, group.With(id, value))
	}
}

// Move takes id out of the groups in from and puts value in those in to. A group that is in both
// and already holds that value does not change.
func (x Index[K, V]) Move(id string, value V, from, to []K) {
	kept := map[K]bool{}
	for _, key := range to {
		x.Put(key, id, value)
		kept[key] = true
	}
	var zero V
	for _, key := range from {
		if !kept[key] {
			x.Put(key, id, zero)
		}
	}
}
