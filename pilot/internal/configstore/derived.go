package configstore

import "github.com/fairway-mesh/fairway/internal/incr"

// A Derived defines a part of the graph that each store builds when it is first needed. If that
// part is a projection, no other projection may depend on it: see [incr.Projection].
type Derived[T any] struct {
	build func(*incr.Graph, *Store) T
}

// NewDerived returns a definition, for a package-level variable.
func NewDerived[T any](build func(*incr.Graph, *Store) T) *Derived[T] { return &Derived[T]{build} }

// Get returns a store's own.
func (d *Derived[T]) Get(s *Store) T {
	held, found := s.memos[d].(derivedValue[T])
	if !found {
		held.value = d.build(s.graph, s)
		s.memos[d] = held
	}
	return held.value
}

// A memoDefinition is a [Derived] of any type.
type memoDefinition interface{ definesMemo() }

func (*Derived[T]) definesMemo() {}

type derivedValue[T any] struct{ value T }

func (derivedValue[T]) belongsToStore() {}
