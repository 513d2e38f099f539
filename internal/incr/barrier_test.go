package incr_test

import (
	"testing"

	"github.com/fairway-mesh/fairway/internal/incr"
)

func TestABarriersReadersAreLeftAloneUntilItChanges(t *testing.T) {
	const readers = 50
	var g incr.Graph
	numbers := incr.NewTable[string, int](&g)
	tens := incr.NewBarrier(&g, func(c *incr.Ctx, key string) int { return numbers.Get(c, key) / 10 })
	var seen [readers]int
	for i := range seen {
		g.Watch(func(c *incr.Ctx) { seen[i] = tens.Get(c, "n") })
	}

	before := g.Work()
	numbers.Set("n", 9)
	g.Settle()
	if after := g.Work(); after.Derivations != before.Derivations+1 || after.Checks != before.Checks {
		t.Errorf("an equal value took the work from %+v to %+v", before, after)
	}

	numbers.Set("n", 10)
	g.Settle()
	for i, got := range seen {
		if got != 1 {
			t.Fatalf("reader %d has %d, want 1", i, got)
		}
	}
}
