// Package intern provides a list that can be part of a map key.
package intern

import (
	"iter"
	"slices"
	"unique"
)

// A List is an immutable sequence. Lists with equal items are ==, and the zero List is empty.
type List[T comparable] struct{ first unique.Handle[cell[T]] }

type cell[T comparable] struct {
	item T
	rest List[T]
}

// Of returns the list of the items.
func Of[T comparable](items []T) (list List[T]) {
	for _, item := range slices.Backward(items) {
		list = List[T]{unique.Make(cell[T]{item, list})}
	}
	return list
}

// All yields the items in order.
func (l List[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for rest := l; rest != (List[T]{}); rest = rest.first.Value().rest {
			if !yield(rest.first.Value().item) {
				return
			}
		}
	}
}

// Slice returns the items in a new slice.
func (l List[T]) Slice() []T { return slices.Collect(l.All()) }
