package view

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/xds"
)

// A bag is a set of resources that several items of a fold may each put in. They must agree on the
// content of a name. A resource stays until the last of them has let go.
type bag struct {
	set    xds.Set
	others pmap.Map[int] // holders beyond the first
}

// update applies the changes in what each item holds, and returns the bag's content. A copy of the
// bag from before is not affected.
func update[V any](b *bag, deltas []incr.Delta[V], held func(V) resources) xds.Set {
	set, others := b.set.Edit(), b.others.Edit()
	// A name is vacated first and deleted last, so that one put back unchanged leaves the set as it was.
	vacant := map[string]bool{}
	eachChange(deltas, held, func(old, _ resources) {
		for _, r := range old {
			switch count, _ := others.Get(r.Name()); count {
			case 0:
				vacant[r.Name()] = true
			case 1:
				others.Delete(r.Name())
			default:
				others.Set(r.Name(), count-1)
			}
		}
	})
	eachChange(deltas, held, func(_, current resources) {
		for _, r := range current {
			if name := r.Name(); vacant[name] {
				delete(vacant, name)
			} else if set.Has(name) {
				count, _ := others.Get(name)
				others.Set(name, count+1)
			}
			set.Put(r)
		}
	})
	for name := range vacant {
		set.Delete(name)
	}
	*b = bag{set.Set(), others.Map()}
	return b.set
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
	b := new(bag)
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
