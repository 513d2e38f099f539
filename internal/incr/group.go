package incr

import "github.com/fairway-mesh/fairway/internal/pmap"

// Groups sorts values into named groups, inside a reducer. The zero Groups is empty.
type Groups[V any] struct {
	all  pmap.Editor[pmap.Map[V]]
	open map[string]*pmap.Editor[V] // the groups changed since the last call of Map
}

// GroupsFrom returns groups that start as those given, and leave them as they are.
func GroupsFrom[V any](all pmap.Map[pmap.Map[V]]) *Groups[V] { return &Groups[V]{all: all.Edit()} }

// Edit returns the editor of one group, valid until the next call of Map.
func (g *Groups[V]) Edit(name string) *pmap.Editor[V] {
	if g.open[name] == nil {
		if g.open == nil {
			g.open = map[string]*pmap.Editor[V]{}
		}
		group, _ := g.all.Get(name)
		g.open[name] = new(group.Edit())
	}
	return g.open[name]
}

// Map returns the groups that are not empty.
func (g *Groups[V]) Map() pmap.Map[pmap.Map[V]] {
	for name, group := range g.open {
		if group.Len() == 0 {
			g.all.Delete(name)
		} else {
			g.all.Set(name, group.Map())
		}
	}
	g.open = nil
	return g.all.Map()
}

// A Lookup finds the values of a group by their tags. It costs nothing for groups that
// nobody searches, and a reader depends only on the values with its tag.
type Lookup[K, V comparable] struct {
	tagged *Memo[lookupKey[K], pmap.Map[V]]
}

type lookupKey[K comparable] struct {
	group K
	tag   string
}

// NewLookup returns a lookup over the groups that group returns, such as those of an [Index].
func NewLookup[K, V comparable](g *Graph, group func(*Ctx, K) pmap.Map[V], tags func(V) []string) Lookup[K, V] {
	byTag := NewFold(g, FoldSpec[K, V, V, pmap.Map[pmap.Map[V]]]{
		Items: func(c *Ctx, key K) []pmap.Map[V] { return []pmap.Map[V]{group(c, key)} },
		Map:   func(_ *Ctx, _ K, _ string, value V) V { return value },
		Equal: Same[V],
		Reducer: func(K) func([]Delta[V]) pmap.Map[pmap.Map[V]] {
			var groups Groups[V]
			var none V
			return func(deltas []Delta[V]) pmap.Map[pmap.Map[V]] {
				for _, d := range deltas {
					if d.Old != none {
						for _, tag := range tags(d.Old) {
							groups.Edit(tag).Delete(d.ID)
						}
					}
					if d.New != none {
						for _, tag := range tags(d.New) {
							groups.Edit(tag).Set(d.ID, d.New)
						}
					}
				}
				return groups.Map()
			}
		},
	})
	return Lookup[K, V]{NewMemo(g, func(c *Ctx, key lookupKey[K]) pmap.Map[V] {
		values, _ := byTag.Get(c, key.group).Get(key.tag)
		return values
	}, Same)}
}

// Get returns the values in group that have tag.
func (l Lookup[K, V]) Get(c *Ctx, group K, tag string) pmap.Map[V] {
	return l.tagged.Get(c, lookupKey[K]{group, tag})
}
