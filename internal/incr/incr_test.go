package incr

import (
	"maps"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/fairway-mesh/fairway/internal/pmap"
)

// A sheet sums, for each group, the weights that its members point to. An even weight points on
// to another, so what is read changes with the data.
type sheet struct {
	graph   Graph
	weights *table[int, int]
	groups  index[int, int]
	weight  *memo[int, int]
	sums    *fold[int, int, int, int]
	odd     Lookup[int, int]
	mapped  int // calls of the fold's Map
}

func newSheet() *sheet {
	s := &sheet{}
	s.weights, s.groups = newTable[int, int](&s.graph), newIndex[int, int](&s.graph)
	s.odd = NewLookup(&s.graph, s.groups.Get, func(_ *Ctx, _ string, v int) []string { return []string{strconv.Itoa(v % 2)} })
	s.weight = newMemo(&s.graph, func(c *Ctx, key int) int {
		w := s.weights.Get(c, key)
		if w%2 == 0 && key > 0 {
			return w + s.weight.Get(c, w%key)
		}
		return w
	}, Same)
	s.sums = newFold(&s.graph, FoldSpec[int, int, int, int]{
		Items: func(c *Ctx, group int) []pmap.Map[int] {
			return []pmap.Map[int]{s.odd.Get(c, group, "1"), s.groups.Get(c, group+1)}
		},
		Map: func(c *Ctx, _ int, _ string, item int) int {
			s.mapped++
			return s.weight.Get(c, item)
		},
		Equal: Same[int],
		Reducer: func(int) func([]Delta[int]) int {
			sum := 0
			return func(deltas []Delta[int]) int {
				for _, d := range deltas {
					sum += d.New - d.Old
				}
				return sum
			}
		},
	})
	return s
}

func (s *sheet) coldSum(group int) (sum int) {
	cold := newSheet()
	for key, weight := range s.weights.rows {
		cold.weights.Set(key, weight)
	}
	for key, members := range s.groups.groups.rows {
		cold.groups.groups.Set(key, members)
	}
	cold.graph.Query(func(c *Ctx) { sum = cold.sums.Get(c, group) })
	return sum
}

func TestWatchesEqualAColdGraph(t *testing.T) {
	defer func(mask uint64) { hashMask = mask }(hashMask)
	rapid.Check(t, func(t *rapid.T) {
		hashMask = rapid.SampledFrom([]uint64{^uint64(0), 1}).Draw(t, "bits of a key's hash")
		s := newSheet()
		watches, seen := map[int]*Watch{}, map[int]int{}
		small, group := rapid.IntRange(0, 6), rapid.IntRange(0, 2)
		t.Repeat(map[string]func(*rapid.T){
			"weigh": func(t *rapid.T) { s.weights.Set(small.Draw(t, "key"), small.Draw(t, "weight")) },
			"join": func(t *rapid.T) {
				s.groups.Put(group.Draw(t, "group"), strconv.Itoa(small.Draw(t, "id")), small.Draw(t, "item"))
			},
			"toggle": func(t *rapid.T) {
				key := group.Draw(t, "group")
				if w := watches[key]; w != nil {
					w.Stop()
					delete(watches, key)
					return
				}
				watches[key] = s.graph.Watch(func(c *Ctx) { seen[key] = s.sums.Get(c, key) })
			},
			"sweep": func(*rapid.T) { s.graph.Sweep() },
			"settle": func(t *rapid.T) {
				s.graph.Settle()
				for key := range watches {
					if want := s.coldSum(key); seen[key] != want {
						t.Fatalf("group %d sums to %d, want %d", key, seen[key], want)
					}
				}
			},
		})
		for _, w := range watches {
			w.Stop()
		}
		s.graph.Sweep()
		s.graph.Sweep()
		if left := len(s.sums.folds) + len(s.weight.entries) + len(s.weights.signals.entries) + len(s.groups.groups.signals.entries); left > 0 {
			t.Fatalf("%d nodes outlive the last watch", left)
		}
	})
}

func TestOneChangeMapsOneItem(t *testing.T) {
	s := newSheet()
	for i := 1; i <= 1000; i++ {
		s.weights.Set(i, 1)
		s.groups.Put(1, strconv.Itoa(i), i)
	}
	var sum, runs int
	s.graph.Watch(func(c *Ctx) { sum, runs = s.sums.Get(c, 0), runs+1 })
	s.mapped = 0

	s.weights.Set(500, 3)
	s.graph.Settle()
	if sum != 1002 || s.mapped != 1 {
		t.Errorf("sum = %d after %d calls of Map, want 1002 after 1", sum, s.mapped)
	}

	s.weights.Set(500, 5)
	s.weights.Set(500, 3)
	s.graph.Settle()
	if runs != 2 || s.mapped != 1 {
		t.Errorf("an undone change ran the watch or Map again: %d runs, %d calls", runs, s.mapped)
	}
}

func TestAChangedValueDoesNotListTheItemsAgain(t *testing.T) {
	s := newSheet()
	s.groups.Put(1, "only", 1)
	listed, items := 0, s.sums.spec.Items
	s.sums.spec.Items = func(c *Ctx, group int) []pmap.Map[int] { listed++; return items(c, group) }
	var sum int
	s.graph.Watch(func(c *Ctx) { sum = s.sums.Get(c, 0) })

	s.weights.Set(1, 3)
	if s.graph.Settle(); sum != 3 || listed != 1 {
		t.Errorf("sum = %d after %d calls of Items, want 3 after 1", sum, listed)
	}
	s.groups.Put(1, "another", 1)
	if s.graph.Settle(); sum != 6 {
		t.Errorf("sum = %d with a new item, want 6", sum)
	}
}

func TestAValueThatWasJustInUseOutlastsOneSweep(t *testing.T) {
	var g Graph
	derived := 0
	memo := newMemo(&g, func(*Ctx, int) int { derived++; return 0 }, Same)
	for range 3 {
		g.Query(func(c *Ctx) { memo.Get(c, 0) })
		g.Sweep()
	}
	if g.Sweep(); derived != 1 || len(memo.entries) != 0 {
		t.Errorf("derived %d times, and %d values are left", derived, len(memo.entries))
	}
}

func TestALargeGroupIsTheSameWhetherOrNotItWasRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var g Graph
		index, want := newIndex[int, int](&g), map[string]int{}
		for range 200 {
			id, value := strconv.Itoa(rapid.IntRange(0, 2*largeGroup).Draw(t, "id")), rapid.IntRange(0, 3).Draw(t, "value")
			index.Put(0, id, value)
			if want[id] = value; value == 0 {
				delete(want, id)
			}
			if g.Sweep(); rapid.IntRange(0, 20).Draw(t, "read") == 10 {
				g.Query(func(c *Ctx) {
					if got := maps.Collect(index.Get(c, 0).All()); !maps.Equal(got, want) {
						t.Fatalf("got %v, want %v", got, want)
					}
				})
			}
		}
	})
}
