package resources

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/xds"
)

// A Counted is a set of resources that several holders may each put in. They must agree on the
// content of a name, which stays until the last of them lets go. The zero Counted is empty.
type Counted struct {
	xds.Set
	others pmap.Map[int] // holders beyond the first
}

// A Change is what one holder lets go of, and what it takes.
type Change struct{ Old, New List }

// AppendChange adds the change between two lists, if there is one.
func AppendChange(changes []Change, old, current List) []Change {
	if slices.Equal(old, current) {
		return changes
	}
	return append(changes, Change{old, current})
}

// AppendSetChange adds the change between two sets, at the cost of what differs.
func AppendSetChange(changes []Change, old, current xds.Set) []Change {
	if old == current {
		return changes
	}
	for name := range current.ChangedSince(old) {
		before, _ := old.Get(name)
		after, _ := current.Get(name)
		changes = append(changes, Change{Optional(before), Optional(after)})
	}
	return changes
}

// With returns the set after some changes.
func (s Counted) With(changes []Change) Counted {
	if len(changes) == 0 {
		return s
	}
	set, others := s.Edit(), s.others.Edit()
	// A name is vacated first and deleted last, so that one put back unchanged leaves the set as it was.
	vacant := map[string]bool{}
	for _, change := range changes {
		for _, r := range change.Old {
			switch count, _ := others.Get(r.Name()); count {
			case 0:
				vacant[r.Name()] = true
			case 1:
				others.Delete(r.Name())
			default:
				others.Set(r.Name(), count-1)
			}
		}
	}
	for _, change := range changes {
		for _, r := range change.New {
			if name := r.Name(); vacant[name] {
				delete(vacant, name)
			} else if set.Has(name) {
				count, _ := others.Get(name)
				others.Set(name, count+1)
			}
			set.Put(r)
		}
	}
	for name := range vacant {
		set.Delete(name)
	}
	return Counted{set.Set(), others.Map()}
}

// Update returns the set after the changes of a fold's items, given what each item holds.
func Update[V any](s Counted, deltas []incr.Delta[V], held func(V) List) Counted {
	var changes []Change
	for _, d := range deltas {
		changes = AppendChange(changes, held(d.Old), held(d.New))
	}
	return s.With(changes)
}

// NewFold returns a fold in which each item has some resources, and whose result is all of them.
func NewFold[K, I comparable](
	g *incr.Graph, items func(*incr.Ctx, K) []pmap.Map[I], build func(c *incr.Ctx, key K, id string, item I) List,
) *incr.Fold[K, I, List, xds.Set] {
	return incr.NewFold(g, incr.FoldSpec[K, I, List, xds.Set]{
		Items: items, Map: build, Equal: List.Equal,
		Reducer: func(K) func([]incr.Delta[List]) xds.Set {
			var all Counted
			return func(deltas []incr.Delta[List]) xds.Set {
				all = Update(all, deltas, func(l List) List { return l })
				return all.Set
			}
		},
	})
}
