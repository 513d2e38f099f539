// Package configstore holds the config objects of a mesh, and finds those that apply to a host or
// a workload. It knows no kind in particular: each is a [Kind] that says how its objects are indexed.
//
// Lookups take the type of the spec as their parameter, and read through the incremental graph. Each
// depends only on the objects that could change its answer, and leaves out those that are outside
// the discovery selectors.
package configstore

import (
	"reflect"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/incr/selector"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Store is for one goroutine at a time, like its graph.
type Store struct {
	Config   *meshconfig.Config
	Registry *aggregate.Registry
	Gateways *gatewaystate.Inputs // set by the store's owner before the first lookup

	graph   *incr.Graph
	objects map[registry.Ref]stored
	indexes map[reflect.Type]perStore // a *kindIndex for each type of spec
	memos   map[memoDefinition]perStore

	hostKeys     incr.Multiset[string] // not empty for the host keys that any kind uses
	wildcards    *incr.Memo[string, []string]
	clientLabels incr.Multiset[string] // not empty for those that any object tests
	checked      incr.Index[struct{}, stored]
	reports      *incr.Fold[struct{}, stored, []Report, pmap.Map[[]Report]]
}

// A perStore is a generic value that the store keeps on behalf of a kind.
type perStore interface{ belongsToStore() }

// stored is an [Object] of any kind.
type stored interface {
	// replace puts a copy of the object in place of old, which may be nil, and returns the copy.
	replace(s *Store, ref registry.Ref, old stored) stored
	remove(s *Store)
	check(c *incr.Ctx, s *Store) []Report
}

// New returns an empty store in g.
func New(g *incr.Graph, config *meshconfig.Config, services *aggregate.Registry) *Store {
	s := &Store{
		Config: config, Registry: services, graph: g,
		objects: map[registry.Ref]stored{}, indexes: map[reflect.Type]perStore{}, memos: map[memoDefinition]perStore{},
		hostKeys: incr.NewMultiset[string](g), clientLabels: incr.NewMultiset[string](g), checked: incr.NewIndex[struct{}, stored](g),
	}
	s.wildcards = incr.NewMemo(g, s.wildcardsInUse, slices.Equal)
	s.reports = s.newReportFold()
	return s
}

// Put stores an object's value, or with nil deletes it. Values that are no [Object] are ignored.
func (s *Store) Put(ref registry.Ref, value registry.Value) {
	old := s.objects[ref]
	if object, ok := value.(stored); ok {
		s.objects[ref] = object.replace(s, ref, old)
	} else if old != nil {
		old.remove(s)
		delete(s.objects, ref)
	}
}

// A kindIndex holds the objects of one kind.
type kindIndex[S any] struct {
	all        incr.Index[struct{}, *Object[S]]
	byKey      incr.Index[Key, *Object[S]]
	bySelector selector.Index[*Object[S]]
	byTarget   incr.Index[targetKey, *Object[S]]
	targeted   incr.Multiset[string] // the kinds that are targets, by namespace
	byHost     incr.Index[HostKey, *Object[S]]
	partitions incr.Multiset[string] // by host key
	labels     incr.Multiset[HostKey]
	hosts      incr.Multiset[hostRange] // as written
}

func (*kindIndex[S]) belongsToStore() {}

func indexOf[S any](s *Store) *kindIndex[S] {
	x, found := s.indexes[reflect.TypeFor[S]()].(*kindIndex[S])
	if !found {
		g := s.graph
		x = &kindIndex[S]{
			all: incr.NewIndex[struct{}, *Object[S]](g), byKey: incr.NewIndex[Key, *Object[S]](g),
			bySelector: selector.NewIndex[*Object[S]](g), byTarget: incr.NewIndex[targetKey, *Object[S]](g), targeted: incr.NewMultiset[string](g),
			byHost: incr.NewIndex[HostKey, *Object[S]](g), partitions: incr.NewMultiset[string](g),
			labels: incr.NewMultiset[HostKey](g), hosts: incr.NewMultiset[hostRange](g),
		}
		s.indexes[reflect.TypeFor[S]()] = x
	}
	return x
}

func (o *Object[S]) replace(s *Store, ref registry.Ref, old stored) stored {
	current := *o
	current.Ref = ref
	before, _ := old.(*Object[S]) // a ref never changes its kind
	o.kind.move(s, ref, before, &current)
	return &current
}

func (o *Object[S]) remove(s *Store) { o.kind.move(s, o.Ref, o, nil) }

// move brings every index in line with a change. Either object may be nil.
func (k *Kind[S]) move(s *Store, ref registry.Ref, from, to *Object[S]) {
	x, id := indexOf[S](s), ref.String()
	x.all.Put(struct{}{}, id, to)
	x.byKey.Move(id, to, keysOf(from, k.Keys), keysOf(to, k.Keys))
	s.clientLabels.Replace(flags(keysOf(from, k.ClientLabels)), flags(keysOf(to, k.ClientLabels)))
	if k.Attachment != nil {
		x.moveAttachment(id, from, to)
	}
	if k.Hosts != nil {
		x.moveHosts(s, id, from, to)
	}
	if k.Check != nil {
		var checked stored
		if to != nil {
			checked = to
		}
		s.checked.Put(struct{}{}, id, checked)
	}
}

func keysOf[S, K any](o *Object[S], keys func(*Object[S]) []K) []K {
	if o == nil || keys == nil {
		return nil
	}
	return keys(o)
}

// flags returns members that only make their sets not empty.
func flags(sets []string) []incr.Member[string] {
	members := make([]incr.Member[string], len(sets))
	for i, set := range sets {
		members[i].Set = set
	}
	return members
}

// appendSelected adds those of a group that are part of the mesh.
func appendSelected[S any](c *incr.Ctx, s *Store, found []*Object[S], group pmap.Map[*Object[S]]) []*Object[S] {
	for _, o := range group.All() {
		if s.Registry.Selected(c, o.Ref) {
			found = append(found, o)
		}
	}
	return found
}

func oldestFirst[S any](found []*Object[S]) []*Object[S] {
	slices.SortFunc(found, (*Object[S]).CompareAge)
	return slices.Compact(found)
}

// All returns every object of a kind, also those outside the discovery selectors.
func All[S any](c *incr.Ctx, s *Store) pmap.Map[*Object[S]] {
	return indexOf[S](s).all.Get(c, struct{}{})
}

// A Key is an index key of a kind's own choosing, such as the name of a parent.
type Key struct{ Index, Namespace, Name string }

// ByKey returns the objects that have a key, the oldest first.
func ByKey[S any](c *incr.Ctx, s *Store, key Key) []*Object[S] {
	return oldestFirst(appendSelected(c, s, nil, indexOf[S](s).byKey.Get(c, key)))
}

// Group returns the objects that have a key, also those outside the discovery selectors. It suits a fold.
func Group[S any](c *incr.Ctx, s *Store, key Key) pmap.Map[*Object[S]] {
	return indexOf[S](s).byKey.Get(c, key)
}

// TestsClientLabel reports whether any object could treat a client differently for having a label.
// Clients that differ only in other labels can share their outbound config.
func (s *Store) TestsClientLabel(c *incr.Ctx, key, value string) bool {
	return s.clientLabels.Get(c, key).Len() > 0 || s.clientLabels.Get(c, LabelTest(key, value)).Len() > 0 ||
		slices.Contains(s.Config.LocalityLB.GetFailoverPriority(), key)
}

// LabelTest is how [Kind.ClientLabels] says that one value of a label matters.
func LabelTest(key, value string) string { return key + "=" + value }

// AppendLabelTests adds the test for each label of a selector.
func AppendLabelTests(tests []string, selector registry.Labels) []string {
	for key, value := range selector {
		tests = append(tests, LabelTest(key, value))
	}
	return tests
}
