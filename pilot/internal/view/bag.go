package view

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/xds"
)

// A bag is a set of resources that several items of a fold may each put in. They must agree on the
// content of a name. A resource stays until the last of them has let go.
type bag struct {
	set    *xds.SetEditor
	others map[string]int // holders beyond the first
}

func newBag(initial xds.Set) bag { return bag{initial.Edit(), map[string]int{}} }

// update applies the changes in what each item holds, and returns the bag's content.
func update[V any](b bag, deltas []incr.Delta[V], held func(V) resources) xds.Set {
	// A name is vacated first and deleted last, so that one put back unchanged leaves the set as it was.
	vacant := map[string]bool{}
	eachChange(deltas, held, func(old, _ resources) {
		for _, r := range old {
			switch name := r.Name(); b.others[name] {
			case 0:
				vacant[name] = true
			case 1:
				delete(b.others, name)
			default:
				b.others[name]--
			}
		}
	})
	eachChange(deltas, held, func(_, current resources) {
		for _, r := range current {
			if name := r.Name(); vacant[name] {
				delete(vacant, name)
			} else if b.set.Has(name) {
				b.others[name]++
			}
			b.set.Put(r)
		}
	})
	for name := range vacant {
		b.set.Delete(name)
	}
	return b.set.Set()
}

func eachChange[V any](deltas []incr.Delta[V], held func(V) resources, visit func(old, current resources)) {
	for _, d := range deltas {
		if old, current := held(d.Old), held(d.New); !slices.Equal(old, current) {
			visit(old, current)
		}
	}
}

// collectSet is the reducer of a fold in which each item has one resource of its own, or none.
func collectSet[K comparable](K) func([]incr.Delta[*xds.Resource]) xds.Set {
	b := newBag(xds.Set{})
	return func(deltas []incr.Delta[*xds.Resource]) xds.Set { return update(b, deltas, optional) }
}

func optional(r *xds.Resource) resources {
	if r == nil {
		return nil
	}
	return resources{r}
}

func named(name string) func(*xds.Resource) bool {
	return func(r *xds.Resource) bool { return r.Name() == name }
}

// layers are sets to be joined, the largest first. A name goes to the first that has it.
type layers [3]xds.Set

func flatten(_ *incr.Ctx, sets layers) xds.Set {
	joined := sets[0].Edit()
	for _, set := range sets[1:] {
		for name, r := range set.All() {
			if !joined.Has(name) {
				joined.Put(r)
			}
		}
	}
	return joined.Set()
}
