package configstore

import "github.com/fairway-mesh/fairway/internal/incr"

// A Fold is to [incr.Fold] what a [Memo] is to [incr.Memo]: a definition that each store follows.
type Fold[K, I comparable, V, R any] struct {
	fold *Derived[*incr.Fold[K, I, V, R]]
}

// NewFold returns a definition, for a package-level variable.
func NewFold[K, I comparable, V, R any](spec func(*Store) incr.FoldSpec[K, I, V, R]) *Fold[K, I, V, R] {
	return &Fold[K, I, V, R]{NewDerived(func(g *incr.Graph, s *Store) *incr.Fold[K, I, V, R] { return incr.NewFold(g, spec(s)) })}
}

// Get returns a store's result for key.
func (f *Fold[K, I, V, R]) Get(c *incr.Ctx, s *Store, key K) R { return f.fold.Get(s).Get(c, key) }
