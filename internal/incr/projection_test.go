package incr_test

import (
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/internal/incr"
)

func TestAProjectedEntryWakesOnlyItsOwnReaders(t *testing.T) {
	g := new(incr.Graph)
	index := incr.NewIndex[string, int](g)
	entries := incr.NewProjection(g, index.Get)
	seen := map[string][]int{}
	for _, id := range []string{"a", "b", "c"} {
		g.Watch(func(c *incr.Ctx) { seen[id] = append(seen[id], entries.Get(c, "group", id)) })
	}
	for _, value := range []int{1, 2, 0} {
		index.Put("group", "a", value)
		g.Settle()
	}
	if !slices.Equal(seen["a"], []int{0, 1, 2, 0}) || len(seen["b"])+len(seen["c"]) != 2 {
		t.Errorf("the readers saw %v; want each value of a, and no more of the others", seen)
	}
}

func TestAMultisetChangesOnlyWhenAMemberFirstComesOrFinallyGoes(t *testing.T) {
	g := new(incr.Graph)
	set, member := incr.NewMultiset[string](g), []incr.Member[string]{{Set: "set", ID: "x"}}
	var sizes []int
	g.Watch(func(c *incr.Ctx) { sizes = append(sizes, set.Get(c, "set").Len()) })
	for _, step := range [][2][]incr.Member[string]{{nil, member}, {nil, member}, {member, member}, {member, nil}, {member, nil}} {
		set.Replace(step[0], step[1])
		g.Settle()
	}
	if want := []int{0, 1, 0}; !slices.Equal(sizes, want) {
		t.Errorf("the reader saw sizes %v, want %v", sizes, want)
	}
}
