package difference

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

func selecting(selector registry.Labels) host {
	return host{Definition: &aggregate.Definition{Service: &registry.Service{Selector: selector}}}
}

func TestAServiceIsComparedWithFewOfThoseOnItsPort(t *testing.T) {
	var index selectorIndex
	for i := range 1000 {
		index.all = append(index.all, selecting(registry.Labels{"app": fmt.Sprint(i), "team": "shop"}))
	}
	if same, unset := index.candidates(selecting(registry.Labels{"app": "7", "team": "shop"})); len(same)+len(unset) != 1 {
		t.Errorf("it is compared with %d", len(same)+len(unset))
	}
}

func TestTheSelectorIndexMissesNoOverlap(t *testing.T) {
	var all []host
	for _, selector := range []registry.Labels{
		{"app": "a"}, {"app": "b"}, {"app": ""}, {"tier": "x"}, {"tier": "y"}, {"app": "a", "tier": "x"}, {"app": "b", "tier": "y"},
	} {
		all = append(all, selecting(selector))
	}
	for subset := range 1 << len(all) {
		var index selectorIndex
		for i, h := range all {
			if subset>>i&1 == 1 {
				index.all = append(index.all, h)
			}
		}
		for _, h := range all {
			if got := index.overlaps(h); got != slices.ContainsFunc(index.all, h.overlaps) {
				t.Errorf("%v in subset %b: got %t", h.Selector, subset, got)
			}
		}
	}
}
