package xds

import (
	"hash/maphash"
	"iter"

	"github.com/fairway-mesh/fairway/internal/pmap"
)

// A Set holds resources of one type by name. It never changes, and the zero Set is empty.
// Sets that are == hold the same resources; the converse is not true.
//
// Derive each set from the one before it: a push then costs what was edited, not the whole set.
type Set struct {
	byName pmap.Map[*Resource]
	// fingerprint is the sum of each resource's. It tells in one pass, with no look-up, that a client
	// holds this very set.
	fingerprint uint64
	failures    int // resources that have an error
}

var fingerprintSeed = maphash.MakeSeed()

func fingerprintOf(name, version string) uint64 {
	return maphash.Comparable(fingerprintSeed, [2]uint64{maphash.String(fingerprintSeed, name), maphash.String(fingerprintSeed, version)})
}

// Get returns the resource with the given name.
func (s Set) Get(name string) (*Resource, bool) { return s.byName.Get(name) }

// Len returns the number of resources.
func (s Set) Len() int { return s.byName.Len() }

// All yields every name and its resource, in an order that depends only on the names.
func (s Set) All() iter.Seq2[string, *Resource] { return s.byName.All() }

// ChangedSince yields the names that s and another set do not hold alike. Where one was derived from
// the other, the cost follows the number of edits.
func (s Set) ChangedSince(before Set) iter.Seq[string] {
	return func(yield func(string) bool) {
		for change := range pmap.Diff(before.byName, s.byName) {
			if !change.Old.Equal(change.New) && !yield(change.Key) {
				return
			}
		}
	}
}

// With returns a set that also holds the resources: s itself, if it has their equals already.
func (s Set) With(resources ...*Resource) Set {
	e := s.Edit()
	for _, r := range resources {
		e.Put(r)
	}
	return e.Set()
}

// Without returns a set that lacks the names: s itself, if it has none of them.
func (s Set) Without(names ...string) Set {
	e := s.Edit()
	for _, name := range names {
		e.Delete(name)
	}
	return e.Set()
}

// Edit starts a series of changes that leave s as it is.
func (s Set) Edit() *SetEditor { return &SetEditor{s.byName.Edit(), s.fingerprint, s.failures} }

// A SetEditor makes many changes more cheaply than With and Without. It is not safe for concurrent use.
type SetEditor struct {
	byName      pmap.Editor[*Resource]
	fingerprint uint64
	failures    int
}

// Put adds or replaces a resource, unless its equal is there.
func (e *SetEditor) Put(r *Resource) {
	old, found := e.byName.Get(r.name)
	if r.Equal(old) {
		return
	}
	if found {
		e.subtract(old)
	}
	e.fingerprint += fingerprintOf(r.name, r.version)
	if r.err != nil {
		e.failures++
	}
	e.byName.Set(r.name, r)
}

// Has reports whether there is a resource of that name.
func (e *SetEditor) Has(name string) bool {
	_, found := e.byName.Get(name)
	return found
}

// Delete removes a resource, if it is there.
func (e *SetEditor) Delete(name string) {
	if old, found := e.byName.Get(name); found {
		e.subtract(old)
		e.byName.Delete(name)
	}
}

func (e *SetEditor) subtract(r *Resource) {
	e.fingerprint -= fingerprintOf(r.name, r.version)
	if r.err != nil {
		e.failures--
	}
}

// Set returns the present state. Later changes do not affect it.
func (e *SetEditor) Set() Set { return Set{e.byName.Map(), e.fingerprint, e.failures} }
