package pmap

import "iter"

// A Change is one key's state in two maps.
type Change[V any] struct {
	Key            string
	Old, New       V
	HadOld, HasNew bool
}

// Diff yields every key that was added, removed or set between before and after. It does not
// compare values: a key that was set to an equal value, or that two unrelated maps both hold, is
// yielded too. Where one map was derived from the other, the cost follows the number of edits.
func Diff[V any](before, after Map[V]) iter.Seq[Change[V]] {
	return func(yield func(Change[V]) bool) { diffSlots(before.root, after.root, 0, yield) }
}

func diffSlots[V any](before, after slot[V], shift uint, yield func(Change[V]) bool) bool {
	if before == after {
		return true
	}
	if before.branch == nil && after.branch == nil {
		return diffLeaves(before.leaf, after.leaf, yield)
	}
	if a, b := before.branch, after.branch; a != nil && b != nil && a.used == b.used { // as on most of an edit's path
		for i, old := range a.slots {
			if old != b.slots[i] && !diffSlots(old, b.slots[i], shift+bitsPerLevel, yield) {
				return false
			}
		}
		return true
	}
	for rest := before.used(shift) | after.used(shift); rest != 0; rest &= rest - 1 {
		bit := rest & -rest
		if !diffSlots(before.child(bit, shift), after.child(bit, shift), shift+bitsPerLevel, yield) {
			return false
		}
	}
	return true
}

func diffLeaves[V any](before, after *leaf[V], yield func(Change[V]) bool) bool {
	for old := before; old != nil; old = old.next {
		change := Change[V]{Key: old.key, Old: old.value, HadOld: true}
		if kept := after.find(old.key); kept != nil {
			change.New, change.HasNew = kept.value, true
		}
		if !yield(change) {
			return false
		}
	}
	for added := after; added != nil; added = added.next {
		if before.find(added.key) == nil && !yield(Change[V]{Key: added.key, New: added.value, HasNew: true}) {
			return false
		}
	}
	return true
}

// Equal reports whether two maps hold the same entries. It costs no more than their [Diff].
func Equal[V comparable](a, b Map[V]) bool {
	if a.size != b.size {
		return false
	}
	for change := range Diff(a, b) {
		if change.HadOld != change.HasNew || change.Old != change.New {
			return false
		}
	}
	return true
}
