package resources

import (
	"slices"

	"github.com/fairway-mesh/fairway/xds"
)

// A Union joins sets, and remembers the last result so that the next costs what changed. The result
// depends only on the sets given. A copy of a Union goes on by itself.
type Union struct {
	layers []xds.Set
	result xds.Set
}

// fewResources are laid over the largest set afresh each time. The result then goes on sharing that
// set's memory, which one that is edited in step with it would not.
const fewResources = 64

// Of returns the resources of all the layers. A name goes to the first that has it.
func (u *Union) Of(layers ...xds.Set) xds.Set {
	if slices.Equal(layers, u.layers) {
		return u.result
	}
	largest, total := 0, 0
	for i, layer := range layers {
		if total += layer.Len(); layer.Len() > layers[largest].Len() {
			largest = i
		}
	}
	if total == layers[largest].Len() && !u.Started() {
		return layers[largest] // nothing to join, or to remember
	}
	before, start := u.layers, u.result
	if len(before) != len(layers) || total-layers[largest].Len() <= fewResources {
		before, start = make([]xds.Set, len(layers)), layers[largest]
		before[largest] = start
	}
	joined := start.Edit()
	for i, layer := range layers {
		for name := range layer.ChangedSince(before[i]) {
			if r := first(layers, name); r != nil {
				joined.Put(r)
			} else {
				joined.Delete(name)
			}
		}
	}
	u.layers, u.result = slices.Clone(layers), joined.Set()
	return u.result
}

func first(layers []xds.Set, name string) *xds.Resource {
	for _, layer := range layers {
		if r, found := layer.Get(name); found {
			return r
		}
	}
	return nil
}

// Started reports whether the union has joined any sets yet.
func (u *Union) Started() bool { return u.layers != nil }
