// Package selector indexes label selectors, so that a workload finds those that match it without
// reading, or depending on, any that does not.
//
// A selector is a path of sorted labels in a trie. A lookup follows only the workload's own labels,
// and only as deep as some selector goes.
package selector

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
)

// A Path is a selector in comparable form. That of the empty selector, which matches all, is empty.
type Path string

const endOfLabel = "\x00"

// PathOf returns the path of a selector.
func PathOf[L ~map[string]string](selector L) Path { return Path(strings.Join(steps(selector), "")) }

func steps[L ~map[string]string](labels L) []string {
	keys := slices.Sorted(maps.Keys(labels))
	for i, key := range keys {
		keys[i] = key + "=" + labels[key] + endOfLabel
	}
	return keys
}

// A Key is a selector within a namespace.
type Key struct {
	Namespace string
	Path      Path
}

// An Index holds values under selectors.
type Index[V comparable] struct {
	values incr.Index[Key, V]
	longer incr.Multiset[Key] // not empty where some selector goes on from the key
}

// NewIndex returns an empty index of g.
func NewIndex[V comparable](g *incr.Graph) Index[V] {
	return Index[V]{incr.NewIndex[Key, V](g), incr.NewMultiset[Key](g)}
}

// Move takes id out from under the selectors in from, and puts value under those in to.
func (x Index[V]) Move(id string, value V, from, to []Key) {
	x.values.Move(id, value, from, to)
	x.longer.Replace(prefixes(from), prefixes(to))
}

func prefixes(keys []Key) (members []incr.Member[Key]) {
	for _, key := range keys {
		length := 0
		for step := range strings.SplitAfterSeq(string(key.Path), endOfLabel) {
			if step != "" {
				members = append(members, incr.Member[Key]{Set: Key{key.Namespace, key.Path[:length]}})
				length += len(step)
			}
		}
	}
	return members
}

// Get returns the values that have exactly one selector.
func (x Index[V]) Get(c *incr.Ctx, key Key) pmap.Map[V] { return x.values.Get(c, key) }

// Selective reports whether a namespace has any selector but the empty one.
func (x Index[V]) Selective(c *incr.Ctx, namespace string) bool {
	return x.longer.Get(c, Key{Namespace: namespace}).Len() > 0
}

// Matching yields each selector of a namespace that the labels meet, with its values.
func (x Index[V]) Matching(c *incr.Ctx, namespace string, labels map[string]string) iter.Seq2[Path, pmap.Map[V]] {
	return func(yield func(Path, pmap.Map[V]) bool) {
		var visit func(at Path, rest func() []string) bool
		visit = func(at Path, rest func() []string) bool {
			key := Key{namespace, at}
			if values := x.values.Get(c, key); values.Len() > 0 && !yield(at, values) {
				return false
			}
			if x.longer.Get(c, key).Len() == 0 {
				return true
			}
			remaining := rest()
			for i, step := range remaining {
				if !visit(at+Path(step), func() []string { return remaining[i+1:] }) {
					return false
				}
			}
			return true
		}
		visit("", func() []string { return steps(labels) }) // sorted only if the namespace has selectors
	}
}
