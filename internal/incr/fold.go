package incr

import "github.com/fairway-mesh/fairway/internal/pmap"

// A Fold is a memo over a collection. It derives a value V from each item I and reduces those to a
// result R. When one item or one value changes, it pays for that one alone.
type Fold[K comparable, I comparable, V, R any] struct {
	// Get returns the up-to-date result for key, and makes the caller depend on it.
	Get func(c *Ctx, key K) R
}

// NewFold returns a fold of g.
func NewFold[K comparable, I comparable, V, R any](g *Graph, spec FoldSpec[K, I, V, R]) *Fold[K, I, V, R] {
	f := newFold(g, spec)
	return &Fold[K, I, V, R]{f.Get}
}

type fold[K comparable, I comparable, V, R any] struct {
	graph *Graph
	spec  FoldSpec[K, I, V, R]
	folds map[K]*folding[K, I, V, R]
}

// A FoldSpec defines a [Fold].
type FoldSpec[K comparable, I comparable, V, R any] struct {
	// Items returns the collection, as a union. An id in several maps takes the first one's item.
	Items func(c *Ctx, key K) []pmap.Map[I]
	// Map derives one item's value.
	Map func(c *Ctx, key K, id string, item I) V
	// Equal compares two values of one item. A new item starts from the zero value.
	Equal func(a, b V) bool
	// Reducer starts an empty reduction. The function it returns takes in some changes and gives
	// the result so far, which must not depend on their order and must never change afterwards.
	Reducer func(key K) func([]Delta[V]) R
}

// A Delta is a change of one item's value. Old is zero for a new item, and New for one that has gone.
type Delta[V any] struct {
	ID       string
	Old, New V
}

func newFold[K comparable, I comparable, V, R any](g *Graph, spec FoldSpec[K, I, V, R]) *fold[K, I, V, R] {
	return &fold[K, I, V, R]{graph: g, spec: spec, folds: map[K]*folding[K, I, V, R]{}}
}

func (f *fold[K, I, V, R]) Get(c *Ctx, key K) R {
	run := f.folds[key]
	if run == nil {
		run = &folding[K, I, V, R]{fold: f, key: key, members: map[string]*member[K, I, V, R]{}, reduce: f.spec.Reducer(key)}
		run.owner, run.state, run.result = run, dirty, run.reduce(nil)
		f.folds[key] = run
	}
	run.refresh(f.graph)
	c.read(f.graph, &run.node)
	return run.result
}

// A folding is the fold of one key. Its members are not among its reads: they report to it when
// they wake, so it never has to ask them all.
type folding[K comparable, I comparable, V, R any] struct {
	node
	fold    *fold[K, I, V, R]
	key     K
	items   []pmap.Map[I]
	members map[string]*member[K, I, V, R]
	woken   []*member[K, I, V, R]
	deltas  []Delta[V] // while deriving
	reduce  func([]Delta[V]) R
	result  R
}

func (f *folding[K, I, V, R]) derive() bool {
	if f.state&dirty != 0 {
		f.syncMembers()
	} else {
		f.cursor = int32(len(f.reads)) // the collection is the same, and may take many reads to list
	}
	for _, m := range f.woken {
		m.refresh(f.fold.graph)
	}
	deltas := f.deltas
	f.woken, f.deltas = nil, nil
	if len(deltas) > 0 {
		f.result = f.reduce(deltas)
	}
	return len(deltas) > 0
}

func (f *folding[K, I, V, R]) syncMembers() {
	before := f.items
	f.items = f.fold.spec.Items((*Ctx)(&f.node), f.key)
	for i := range max(len(before), len(f.items)) {
		for change := range pmap.Diff(mapAt(before, i), mapAt(f.items, i)) {
			f.syncMember(change.Key, min(i, len(f.items)))
		}
	}
}

func mapAt[I any](maps []pmap.Map[I], i int) (m pmap.Map[I]) {
	if i < len(maps) {
		m = maps[i]
	}
	return m
}

// syncMember adds, updates or removes the member for id, to match the items. All the ids of the
// first few maps, which are synced, have a member.
func (f *folding[K, I, V, R]) syncMember(id string, synced int) {
	m, candidates := f.members[id], f.items
	if m == nil {
		candidates = candidates[synced:]
	}
	for _, items := range candidates {
		item, found := items.Get(id)
		if !found {
			continue
		}
		if m == nil {
			m = &member[K, I, V, R]{folding: f, id: id}
			m.owner, f.members[id] = m, m
		} else if m.item == item {
			return
		}
		m.item = item
		m.mark(dirty)
		return
	}
	if m != nil {
		delete(f.members, id)
		m.retire(f.fold.graph)
		var zero V
		if !f.fold.spec.Equal(m.value, zero) {
			f.deltas = append(f.deltas, Delta[V]{ID: id, Old: m.value})
		}
	}
}

func (f *folding[K, I, V, R]) wake() {}

func (f *folding[K, I, V, R]) release() {
	delete(f.fold.folds, f.key)
	for _, m := range f.members {
		m.retire(f.fold.graph)
	}
}

type member[K comparable, I comparable, V, R any] struct {
	node
	folding *folding[K, I, V, R]
	id      string
	item    I
	value   V
}

func (m *member[K, I, V, R]) derive() bool {
	f := m.folding
	value := f.fold.spec.Map((*Ctx)(&m.node), f.key, m.id, m.item)
	if !f.fold.spec.Equal(m.value, value) {
		f.deltas = append(f.deltas, Delta[V]{ID: m.id, Old: m.value, New: value})
		m.value = value
	}
	return false
}

func (m *member[K, I, V, R]) wake() {
	m.folding.woken = append(m.folding.woken, m)
	m.folding.mark(partial)
}

func (m *member[K, I, V, R]) release() {}
