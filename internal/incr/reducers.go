package incr

import "github.com/fairway-mesh/fairway/internal/pmap"

// Collect is a reducer that keeps each item's list, where it is not empty, under the item's id.
func Collect[K comparable, E any](K) func([]Delta[[]E]) pmap.Map[[]E] {
	var lists pmap.Editor[[]E]
	return func(deltas []Delta[[]E]) pmap.Map[[]E] {
		for _, d := range deltas {
			if len(d.New) == 0 {
				lists.Delete(d.ID)
			} else {
				lists.Set(d.ID, d.New)
			}
		}
		return lists.Map()
	}
}

// Union is a reducer that joins the items' maps. Maps that share an id must agree on its value.
func Union[K, V comparable](K) func([]Delta[pmap.Map[V]]) pmap.Map[V] {
	var all pmap.Editor[V]
	others := map[string]int{} // by id, how many maps have it besides one
	return func(deltas []Delta[pmap.Map[V]]) pmap.Map[V] {
		for _, d := range deltas {
			for change := range pmap.Diff(d.Old, d.New) {
				id := change.Key
				held, found := all.Get(id)
				switch {
				case found && !change.HadOld:
					others[id]++
				case !change.HasNew && others[id] == 0:
					all.Delete(id)
				case !change.HasNew:
					if others[id]--; others[id] == 0 {
						delete(others, id)
					}
				}
				if change.HasNew && (!found || held != change.New) {
					all.Set(id, change.New)
				}
			}
		}
		return all.Map()
	}
}
