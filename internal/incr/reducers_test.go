package incr

import (
	"maps"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/fairway-mesh/fairway/internal/pmap"
)

func TestAUnionKeepsAnIDUntilTheLastMapDropsIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var sets [3]pmap.Map[bool]
		reduce := Union[int, bool](0)
		for range 20 {
			var deltas []Delta[pmap.Map[bool]]
			want := map[string]bool{}
			for i, old := range sets {
				if id := strconv.Itoa(rapid.IntRange(0, 3).Draw(t, "id")); rapid.Bool().Draw(t, "add") {
					sets[i] = old.With(id, true)
				} else {
					sets[i] = old.Without(id)
				}
				deltas = append(deltas, Delta[pmap.Map[bool]]{Old: old, New: sets[i]})
				maps.Insert(want, sets[i].All())
			}
			if got := maps.Collect(reduce(deltas).All()); !maps.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	})
}

func TestAnIDThatMovesWithinAUnionTakesItsNewValue(t *testing.T) {
	one, two := pmap.Map[int]{}.With("x", 1), pmap.Map[int]{}.With("x", 2)
	leaves, arrives := Delta[pmap.Map[int]]{Old: one}, Delta[pmap.Map[int]]{New: two}
	for _, deltas := range [][]Delta[pmap.Map[int]]{{leaves, arrives}, {arrives, leaves}} {
		reduce := Union[int, int](0)
		reduce([]Delta[pmap.Map[int]]{{New: one}})
		if got, _ := reduce(deltas).Get("x"); got != 2 {
			t.Errorf("x = %d, want 2", got)
		}
	}
}
