package incr

import "github.com/fairway-mesh/fairway/internal/pmap"

// An Index is a table in which each key holds a group of values, by id.
type Index[K, V comparable] struct {
	// Get returns key's group, and makes the caller depend on it.
	Get func(c *Ctx, key K) pmap.Map[V]
	// Peek returns key's group, for use outside derivations.
	Peek func(key K) pmap.Map[V]
	// Put adds a value to key's group, or replaces it. The zero value removes it.
	Put func(key K, id string, value V)
	// Move takes id out of the groups in from and puts value in those in to. A group that is in both
	// and already holds that value does not change.
	Move func(id string, value V, from, to []K)
}

// NewIndex returns an empty index of g.
func NewIndex[K, V comparable](g *Graph) Index[K, V] {
	i := newIndex[K, V](g)
	return Index[K, V]{i.Get, i.Peek, i.Put, i.Move}
}

type index[K, V comparable] struct {
	groups *table[K, pmap.Map[V]]
	// unread holds the large groups that nothing has read since they last changed. They are edited
	// in place, which saves a copy of a path for every object of a first listing.
	unread map[K]*pmap.Editor[V]
}

const largeGroup = 16

func newIndex[K, V comparable](g *Graph) index[K, V] {
	return index[K, V]{newTable[K, pmap.Map[V]](g), map[K]*pmap.Editor[V]{}}
}

func (x index[K, V]) Get(c *Ctx, key K) pmap.Map[V] {
	x.freeze(key)
	return x.groups.Get(c, key)
}

func (x index[K, V]) Peek(key K) pmap.Map[V] {
	x.freeze(key)
	return x.groups.Peek(key)
}

func (x index[K, V]) freeze(key K) {
	if editor := x.unread[key]; editor != nil {
		delete(x.unread, key)
		x.groups.Set(key, editor.Map())
	}
}

func (x index[K, V]) Put(key K, id string, value V) {
	var zero V
	if editor := x.unread[key]; editor != nil {
		if value != zero {
			editor.Set(id, value)
		} else if editor.Delete(id); editor.Len() < largeGroup {
			x.freeze(key)
		}
		return
	}
	group := x.groups.Peek(key)
	switch held, _ := group.Get(id); {
	case value == held:
	case value == zero:
		x.groups.Set(key, group.Without(id))
	case group.Len() >= largeGroup && x.groups.signal(key) == nil:
		x.groups.Set(key, pmap.Map[V]{})
		x.unread[key] = new(group.With(id, value).Edit())
	default:
		x.groups.Set(key, group.With(id, value))
	}
}

func (x index[K, V]) Move(id string, value V, from, to []K) {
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
