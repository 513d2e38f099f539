package configstore

import "github.com/fairway-mesh/fairway/internal/incr"

// A Fold is to [incr.Fold] what a [Memo] is to [incr.Memo]: a definition that each store follows.
type Fold[K, I comparable, V, R any] struct {
	spec func(*Store) incr.FoldSpec[K, I, V, R]
}

// NewFold returns a definition, for a package-level variable.
func NewFold[K, I comparable, V, R any](spec func(*Store) incr.FoldSpec[K, I, V, R]) *Fold[K, I, V, R] {
	return &Fold[K, I, V, R]{spec}
}

// Get returns a store's result for key.
func (f *Fold[K, I, V, R]) Get(c *incr.Ctx, s *Store, key K) R {
	results, found := s.memos[f].(foldResults[K, I, V, R])
	if !found {
		results.Fold = incr.NewFold(s.graph, f.spec(s))
		s.memos[f] = results
	}
	return results.Get(c, key)
}

func (*Fold[K, I, V, R]) definesMemo() {}

type foldResults[K, I comparable, V, R any] struct{ *incr.Fold[K, I, V, R] }

func (foldResults[K, I, V, R]) belongsToStore() {}
