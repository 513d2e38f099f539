package configstore

import "github.com/fairway-mesh/fairway/internal/incr"

// A Memo defines a value that a kind derives from its objects. It holds nothing itself: each store
// derives the value once for each key, and shares it among all who ask.
type Memo[K comparable, V any] struct {
	memo *Derived[*incr.Memo[K, V]]
}

// NewMemo returns a definition, for a package-level variable.
func NewMemo[K comparable, V any](derive func(*incr.Ctx, *Store, K) V, equal func(a, b V) bool) *Memo[K, V] {
	return &Memo[K, V]{NewDerived(func(g *incr.Graph, s *Store) *incr.Memo[K, V] {
		return incr.NewMemo(g, func(c *incr.Ctx, key K) V { return derive(c, s, key) }, equal)
	})}
}

// Get returns a store's value for key.
func (m *Memo[K, V]) Get(c *incr.Ctx, s *Store, key K) V { return m.memo.Get(s).Get(c, key) }
