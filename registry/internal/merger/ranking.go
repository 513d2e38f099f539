package merger

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
)

// A ranking finds the best definition of a group, or nil. A change to any other costs that one
// alone, and reaches no reader.
type ranking[K comparable] = incr.Barrier[K, *Definition]

// newRanking returns a ranking of those of the candidates that are eligible.
func newRanking[K comparable](
	g *incr.Graph, candidates func(*incr.Ctx, K) []pmap.Map[*Definition], eligible func(*incr.Ctx, K, *Definition) bool,
) ranking[K] {
	best := incr.NewFold(g, incr.FoldSpec[K, *Definition, *Definition, *Definition]{
		Items: candidates,
		Map: func(c *incr.Ctx, key K, _ string, d *Definition) *Definition {
			if eligible(c, key, d) {
				return d
			}
			return nil
		},
		Equal:   incr.Same[*Definition],
		Reducer: func(K) func([]incr.Delta[*Definition]) *Definition { return keepBest() },
	})
	return incr.NewBarrier(g, best.Get)
}

func keepBest() func([]incr.Delta[*Definition]) *Definition {
	var best *Definition
	members := map[*Definition]bool{}
	return func(deltas []incr.Delta[*Definition]) *Definition {
		for _, d := range deltas {
			delete(members, d.Old)
			if d.New != nil {
				members[d.New] = true
			}
		}
		if best != nil && !members[best] {
			best = nil
			for d := range members {
				best = better(best, d)
			}
		}
		for _, d := range deltas {
			best = better(best, d.New)
		}
		return best
	}
}

// better returns the better ranked of two definitions, either of which may be nil.
func better(a, b *Definition) *Definition {
	if a == nil || b != nil && b.Compare(a) < 0 {
		return b
	}
	return a
}
