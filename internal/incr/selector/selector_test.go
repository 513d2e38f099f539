package selector_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/incr/selector"
)

func TestMatchingAgreesWithKubernetes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	someLabels := func(most int) labels.Set {
		set := labels.Set{}
		for range random.IntN(most + 1) {
			set[[]string{"a", "ab", "b", "c"}[random.IntN(4)]] = []string{"", "x", "y"}[random.IntN(3)]
		}
		return set
	}
	g := new(incr.Graph)
	index, workload := selector.NewIndex[bool](g), labels.Set{"a": "x", "ab": "", "c": "y"}
	var got []string
	g.Watch(func(c *incr.Ctx) {
		got = nil
		for _, ids := range index.Matching(c, "shop", workload) {
			got = slices.AppendSeq(got, ids.Keys())
		}
		slices.Sort(got)
	})
	selectors, keys := map[string]labels.Set{}, map[string][]selector.Key{}
	for step := range 1000 {
		id, set := fmt.Sprint(random.IntN(30)), someLabels(3)
		to := []selector.Key{{Namespace: "shop", Path: selector.PathOf(set)}}
		index.Move(id, true, keys[id], to)
		selectors[id], keys[id] = set, to
		g.Settle()

		var want []string
		for id, set := range selectors {
			if set.AsSelectorPreValidated().Matches(workload) {
				want = append(want, id)
			}
		}
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Fatalf("after step %d: found %q, want %q", step, got, want)
		}
	}
}
