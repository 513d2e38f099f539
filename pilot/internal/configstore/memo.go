package configstore

import "github.com/fairway-mesh/fairway/internal/incr"

// A Memo defines a value that a kind derives from its objects. It holds nothing itself: each store
// derives the value once for each key, and shares it among all who ask.
type Memo[K comparable, V any] struct {
	derive func(*incr.Ctx, *Store, K) V
	equal  func(a, b V) bool
}

// NewMemo returns a definition, for a package-level variable.
func NewMemo[K comparable, V any](derive func(*incr.Ctx, *Store, K) V, equal func(a, b V) bool) *Memo[K, V] {
	return &Memo[K, V]{derive, equal}
}

// Get returns a store's value for key.
func (m *Memo[K, V]) Get(c *incr.Ctx, s *Store, key K) V {
	values, found := s.memos[m].(memoValues[K, V])
	if !found {
		values.Memo = incr.NewMemo(s.graph, func(c *incr.Ctx, key K) V { return m.derive(c, s, key) }, m.equal)
		s.memos[m] = values
	}
	return values.Get(c, key)
}

type memoDefinition interface{ definesMemo() }

func (*Memo[K, V]) definesMemo() {}

type memoValues[K comparable, V any] struct{ *incr.Memo[K, V] }

func (memoValues[K, V]) belongsToStore() {}
