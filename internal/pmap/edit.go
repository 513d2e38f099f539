package pmap

import "slices"

// A session marks the branches that one Editor made. It has a size so that each has its own address.
type session struct{ _ byte }

// An Editor makes a series of changes, copying each branch at most once. It is not safe for
// concurrent use, and must not be copied after its first change. The zero Editor starts empty.
type Editor[V any] struct {
	current Map[V]
	session *session
}

// Edit starts a series of changes that leave m as it is.
func (m Map[V]) Edit() Editor[V] { return Editor[V]{current: m} }

// Map returns the present state. Later changes do not affect it.
func (e *Editor[V]) Map() Map[V] {
	e.session = nil
	return e.current
}

// Get returns the present value under key.
func (e *Editor[V]) Get(key string) (V, bool) { return e.current.Get(key) }

// Len returns the present number of entries.
func (e *Editor[V]) Len() int { return e.current.size }

// Set adds or replaces an entry.
func (e *Editor[V]) Set(key string, value V) {
	e.current.root = e.insert(e.current.root, 0, &leaf[V]{hash: hashKey(key), key: key, value: value})
}

// Delete removes an entry, if it is there.
func (e *Editor[V]) Delete(key string) {
	if e.current.Has(key) {
		e.current.root = e.remove(e.current.root, 0, hashKey(key), key)
		e.current.size--
	}
}

func (e *Editor[V]) insert(s slot[V], shift uint, entry *leaf[V]) slot[V] {
	if s.branch == nil && (s.leaf == nil || s.leaf.hash == entry.hash) {
		if s.leaf.find(entry.key) == nil {
			e.current.size++
		}
		return slot[V]{leaf: s.leaf.with(entry)}
	}
	b, bit := e.writable(s, shift), bitAt(entry.hash, shift)
	at := b.position(bit)
	if b.used&bit == 0 {
		b.used |= bit
		b.slots = slices.Insert(b.slots, at, slot[V]{})
	}
	b.slots[at] = e.insert(b.slots[at], shift+bitsPerLevel, entry)
	return slot[V]{branch: b}
}

func (e *Editor[V]) remove(s slot[V], shift uint, hash uint64, key string) slot[V] {
	if s.branch == nil {
		return slot[V]{leaf: s.leaf.without(key)}
	}
	b, bit := e.writable(s, shift), bitAt(hash, shift)
	at := b.position(bit)
	b.slots[at] = e.remove(b.slots[at], shift+bitsPerLevel, hash, key)
	if b.slots[at] == (slot[V]{}) {
		b.used &^= bit
		b.slots = slices.Delete(b.slots, at, at+1)
	}
	if len(b.slots) == 1 && b.slots[0].leaf != nil {
		return b.slots[0]
	}
	return slot[V]{branch: b}
}

// writable returns s as a branch that belongs to this session.
func (e *Editor[V]) writable(s slot[V], shift uint) *branch[V] {
	if e.session == nil {
		e.session = new(session)
	}
	switch {
	case s.branch == nil:
		return &branch[V]{used: s.used(shift), slots: append(make([]slot[V], 0, 2), s), owner: e.session}
	case s.branch.owner != e.session:
		return &branch[V]{used: s.branch.used, slots: slices.Clone(s.branch.slots), owner: e.session}
	}
	return s.branch
}

func (l *leaf[V]) with(entry *leaf[V]) *leaf[V] {
	switch {
	case l == nil || entry.key < l.key:
		entry.next = l
	case entry.key == l.key:
		entry.next = l.next
	default:
		return &leaf[V]{hash: l.hash, key: l.key, value: l.value, next: l.next.with(entry)}
	}
	return entry
}

func (l *leaf[V]) without(key string) *leaf[V] {
	if l.key == key {
		return l.next
	}
	return &leaf[V]{hash: l.hash, key: l.key, value: l.value, next: l.next.without(key)}
}
