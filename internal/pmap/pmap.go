// Package pmap is a persistent map from strings to values: a hash trie whose versions share
// every branch that did not change, so that comparing two of them costs what differs.
//
// The hash is fixed and the trie's shape follows from its keys alone. Two maps with the same keys
// therefore iterate in the same order, in any process and after any history of edits.
package pmap

import (
	"iter"
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

const (
	bitsPerLevel = 5
	slotMask     = 1<<bitsPerLevel - 1
)

// hashKey is a variable so that tests can force collisions.
var hashKey = xxhash.Sum64String

// A Map never changes and is safe for concurrent use. The zero Map is empty.
// Maps that are == hold the same entries; the converse is not true.
type Map[V any] struct {
	root slot[V]
	size int
}

// A slot holds a branch, a leaf, or nothing.
type slot[V any] struct {
	branch *branch[V]
	leaf   *leaf[V]
}

type branch[V any] struct {
	used  uint32    // bit i is set when slot i is occupied
	slots []slot[V] // the occupied ones, in order
	owner *session  // the only session that may still modify this branch
}

// A leaf is a list of the entries with one hash, sorted by key. It nearly always has one.
type leaf[V any] struct {
	hash  uint64
	key   string
	value V
	next  *leaf[V]
}

func bitAt(hash uint64, shift uint) uint32 { return 1 << (hash >> shift & slotMask) }

func (b *branch[V]) position(bit uint32) int { return bits.OnesCount32(b.used & (bit - 1)) }

// child returns what s holds under bit, treating a leaf as a branch with one slot.
func (s slot[V]) child(bit uint32, shift uint) slot[V] {
	switch {
	case s.used(shift)&bit == 0:
		return slot[V]{}
	case s.branch != nil:
		return s.branch.slots[s.branch.position(bit)]
	}
	return s
}

func (s slot[V]) used(shift uint) uint32 {
	switch {
	case s.branch != nil:
		return s.branch.used
	case s.leaf != nil:
		return bitAt(s.leaf.hash, shift)
	}
	return 0
}

func (l *leaf[V]) find(key string) *leaf[V] {
	for l != nil && l.key != key {
		l = l.next
	}
	return l
}

// Len returns the number of entries.
func (m Map[V]) Len() int { return m.size }

// Get returns the value under key.
func (m Map[V]) Get(key string) (value V, found bool) {
	hash, s := hashKey(key), m.root
	for shift := uint(0); s.branch != nil; shift += bitsPerLevel {
		s = s.child(bitAt(hash, shift), shift)
	}
	if l := s.leaf.find(key); l != nil {
		return l.value, true
	}
	return value, false
}

// Has reports whether key is present.
func (m Map[V]) Has(key string) bool {
	_, found := m.Get(key)
	return found
}

// With returns a map in which key has the given value.
func (m Map[V]) With(key string, value V) Map[V] {
	e := m.Edit()
	e.Set(key, value)
	return e.Map()
}

// Without returns a map that lacks key.
func (m Map[V]) Without(key string) Map[V] {
	e := m.Edit()
	e.Delete(key)
	return e.Map()
}

// All yields every entry, in an order that depends only on the keys.
func (m Map[V]) All() iter.Seq2[string, V] {
	return func(yield func(string, V) bool) { m.root.walk(yield) }
}

// Keys yields every key, in the order of [Map.All].
func (m Map[V]) Keys() iter.Seq[string] {
	return func(yield func(string) bool) { m.root.walk(func(key string, _ V) bool { return yield(key) }) }
}

func (s slot[V]) walk(yield func(string, V) bool) bool {
	if s.branch != nil {
		for _, child := range s.branch.slots {
			if !child.walk(yield) {
				return false
			}
		}
	}
	for l := s.leaf; l != nil; l = l.next {
		if !yield(l.key, l.value) {
			return false
		}
	}
	return true
}
