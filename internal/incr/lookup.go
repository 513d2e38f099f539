package incr

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/pmap"
)

// A Lookup finds the values of a group by their tags. It costs nothing for groups that
// nobody searches, and a reader depends only on the values with its tag.
type Lookup[K, V comparable] struct {
	*Projection[K, pmap.Map[V]]
}

type tagged[V comparable] struct {
	value V
	tags  []string
}

// NewLookup returns a lookup over the groups that group returns, such as those of an [Index].
func NewLookup[K, V comparable](g *Graph, group func(*Ctx, K) pmap.Map[V], tags func(c *Ctx, id string, value V) []string) Lookup[K, V] {
	byTag := NewFold(g, FoldSpec[K, V, tagged[V], pmap.Map[pmap.Map[V]]]{
		Items: func(c *Ctx, key K) []pmap.Map[V] { return []pmap.Map[V]{group(c, key)} },
		Map:   func(c *Ctx, _ K, id string, value V) tagged[V] { return tagged[V]{value, tags(c, id, value)} },
		Equal: func(a, b tagged[V]) bool { return a.value == b.value && slices.Equal(a.tags, b.tags) },
		Reducer: func(K) func([]Delta[tagged[V]]) pmap.Map[pmap.Map[V]] {
			var groups Groups[V]
			return func(deltas []Delta[tagged[V]]) pmap.Map[pmap.Map[V]] {
				for _, d := range deltas {
					groups.Move(d.ID, d.New.value, d.Old.tags, d.New.tags)
				}
				return groups.Map()
			}
		},
	})
	return Lookup[K, V]{NewProjection(g, byTag.Get)}
}
