package incr

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/pmap"
)

// Groups sorts values into named groups, inside a reducer. The zero Groups is empty.
type Groups[V comparable] struct {
	all  pmap.Editor[pmap.Map[V]]
	open map[string]*pmap.Editor[V] // the groups changed since the last call of Map
}

// Move takes id out of the groups in from and puts value in those in to. A group that is in both
// and already holds that value does not change.
func (g *Groups[V]) Move(id string, value V, from, to []string) {
	kept := slices.Sorted(slices.Values(to))
	for _, name := range from {
		if _, found := slices.BinarySearch(kept, name); !found {
			g.edit(name).Delete(id)
		}
	}
	for _, name := range to {
		if held, found := g.edit(name).Get(id); !found || held != value {
			g.edit(name).Set(id, value)
		}
	}
}

func (g *Groups[V]) edit(name string) *pmap.Editor[V] {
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
