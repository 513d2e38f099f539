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
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Store is for one goroutine at a time, like its graph.
type Store struct {
	Config    *meshconfig.Config
	Registry  *aggregate.Registry
	Gateways  *gatewaystate.Inputs // set by the store's owner before the first lookup
	Revisions *revision.Inputs     // likewise

	graph   *incr.Graph
	objects map[registry.Ref]stored
	indexes map[reflect.Type]*kindIndex // by the type of the spec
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
	preview(c *incr.Ctx, s *Store, ref registry.Ref) []Report
}

// New returns an empty store in g.
func New(g *incr.Graph, config *meshconfig.Config, services *aggregate.Registry) *Store {
	s := &Store{
		Config: config, Registry: services, graph: g,
		objects: map[registry.Ref]stored{}, indexes: map[reflect.Type]*kindIndex{}, memos: map[memoDefinition]perStore{},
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

// A kindIndex finds the objects of one kind. It is not generic, so that it is compiled only once.
type kindIndex struct {
	byKey      perStore // a keyIndex
	bySelector selector.Index[stored]
	byTarget   incr.Index[targetKey, stored]
	ways       incr.Multiset[string] // by namespace: the kinds that are targets, and withoutTarget
	byHost     incr.Index[HostKey, stored]
	partitions incr.Multiset[string] // by host key
	labels     incr.Multiset[HostKey]
	hosts      incr.Multiset[hostRange] // as written

	byHostSelector selector.Index[stored]
	meshSelectors  selector.Index[bool]
}

func indexOf[S any](s *Store) *kindIndex { return s.index(reflect.TypeFor[S]()) }

func (s *Store) index(spec reflect.Type) *kindIndex {
	x, g := s.indexes[spec], s.graph
	if x == nil {
		x = &kindIndex{
			bySelector: selector.NewIndex[stored](g), byTarget: incr.NewIndex[targetKey, stored](g), ways: incr.NewMultiset[string](g),
			byHost: incr.NewIndex[HostKey, stored](g), partitions: incr.NewMultiset[string](g),
			labels: incr.NewMultiset[HostKey](g), hosts: incr.NewMultiset[hostRange](g), byHostSelector: selector.NewIndex[stored](g),
			meshSelectors: selector.NewIndex[bool](g),
		}
		s.indexes[spec] = x
	}
	return x
}

// A keyIndex has a kind's objects under their own keys, and all of them under everyObject.
type keyIndex[S any] struct{ incr.Index[Key, *Object[S]] }

var everyObject = Key{Index: "*"}

func (keyIndex[S]) belongsToStore() {}

func keyIndexOf[S any](s *Store) keyIndex[S] {
	x := indexOf[S](s)
	if x.byKey == nil {
		x.byKey = keyIndex[S]{incr.NewIndex[Key, *Object[S]](s.graph)}
	}
	return x.byKey.(keyIndex[S])
}

func (o *Object[S]) replace(s *Store, ref registry.Ref, old stored) stored {
	current := *o
	current.Ref = ref
	before, sameKind := old.(*Object[S])
	if old != nil && !sameKind { // it has been labelled for another revision, or for this one
		old.remove(s)
	}
	o.kind.move(s, ref, before, &current)
	return &current
}

func (o *Object[S]) remove(s *Store) { o.kind.move(s, o.Ref, o, nil) }

// move brings every index in line with a change. Either object may be nil.
func (k *Kind[S]) move(s *Store, ref registry.Ref, from, to *Object[S]) {
	x, byKey, id := indexOf[S](s), keyIndexOf[S](s), ref.String()
	var current stored
	if to != nil {
		current = to
	}
	byKey.Put(everyObject, id, to)
	byKey.Move(id, to, keysOf(from, k.Keys), keysOf(to, k.Keys))
	s.clientLabels.Replace(flags(keysOf(from, k.ClientLabels)), flags(keysOf(to, k.ClientLabels)))
	if k.Attachment != nil {
		x.moveAttachment(id, current, from.attachmentKeys(), to.attachmentKeys())
	}
	if k.MeshSelector != nil {
		x.meshSelectors.Move(id, to != nil, from.meshSelectorKeys(), to.meshSelectorKeys())
	}
	if k.Hosts != nil {
		x.moveHosts(s, id, current, from.hostKeys(s), to.hostKeys(s))
	}
	if k.Check != nil {
		s.checked.Put(struct{}{}, id, current)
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
func appendSelected[S any](c *incr.Ctx, s *Store, found []*Object[S], group pmap.Map[stored]) []*Object[S] {
	for _, member := range group.All() {
		o := member.(*Object[S])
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
	return Group[S](c, s, everyObject)
}

// A Key is an index key of a kind's own choosing, such as the name of a parent.
type Key struct{ Index, Namespace, Name string }

// ByKey returns the objects that have a key, the oldest first.
func ByKey[S any](c *incr.Ctx, s *Store, key Key) []*Object[S] {
	var found []*Object[S]
	for _, o := range Group[S](c, s, key).All() {
		if s.Registry.Selected(c, o.Ref) {
			found = append(found, o)
		}
	}
	return oldestFirst(found)
}

// Group returns the objects that have a key, also those outside the discovery selectors. It suits a fold.
func Group[S any](c *incr.Ctx, s *Store, key Key) pmap.Map[*Object[S]] {
	return keyIndexOf[S](s).Get(c, key)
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
