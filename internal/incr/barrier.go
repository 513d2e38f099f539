package incr

import "github.com/fairway-mesh/fairway/internal/pmap"

// A Barrier is a memo for a value that has many readers and changes far less often than what it is
// derived from. The readers of a [Memo] must each check whether it changed. Those of a Barrier are
// left alone until it has.
//
// It is a [Projection], so its function may read only the projections and barriers made before it.
type Barrier[K, V comparable] struct {
	// Get returns the up-to-date value for key, and makes the caller depend on it.
	Get func(c *Ctx, key K) V
}

// NewBarrier returns a barrier in front of compute.
func NewBarrier[K, V comparable](g *Graph, compute func(*Ctx, K) V) Barrier[K, V] {
	values := NewProjection(g, func(c *Ctx, key K) pmap.Map[V] { return pmap.Map[V]{}.With("", compute(c, key)) })
	return Barrier[K, V]{func(c *Ctx, key K) V { return values.Get(c, key, "") }}
}
