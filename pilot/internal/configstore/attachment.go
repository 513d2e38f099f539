package configstore

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/incr/selector"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// An Attachment says which workloads a policy applies to. The zero Attachment is for all of the
// policy's namespace, and in the root namespace for all of the mesh.
type Attachment struct {
	Selector registry.Labels
	Targets  []Target
	None     bool // for no workload, whatever the other fields say
}

// A Target is an object, in a policy's own namespace, that the policy is attached to.
type Target struct{ Kind, Name string }

// Selective reports whether it is for some workloads only, rather than a namespace or the mesh.
func (a Attachment) Selective() bool { return len(a.Selector)+len(a.Targets) > 0 }

// Attachment returns that of a policy.
func (o *Object[S]) Attachment() Attachment { return o.kind.Attachment(o.Spec) }

type targetKey struct {
	namespace string
	Target
}

type attachmentKeys struct {
	selectors []selector.Key
	targets   []targetKey
	ways      []incr.Member[string]
}

// withoutTarget is the way of a policy that has a selector or is for a whole namespace.
const withoutTarget = ""

func (o *Object[S]) attachmentKeys() (keys attachmentKeys) {
	if o == nil {
		return keys
	}
	a := o.Attachment()
	if a.None {
		return keys
	}
	if len(a.Selector) > 0 || len(a.Targets) == 0 {
		keys.selectors = []selector.Key{{Namespace: o.Namespace, Path: selector.PathOf(a.Selector)}}
		keys.ways = []incr.Member[string]{{Set: o.Namespace, ID: withoutTarget}}
	}
	for _, target := range a.Targets {
		keys.targets = append(keys.targets, targetKey{o.Namespace, target})
		keys.ways = append(keys.ways, incr.Member[string]{Set: o.Namespace, ID: target.Kind})
	}
	return keys
}

func (x *kindIndex) moveAttachment(id string, current stored, from, to attachmentKeys) {
	x.bySelector.Move(id, current, from.selectors, to.selectors)
	x.byTarget.Move(id, current, from.targets, to.targets)
	x.ways.Replace(from.ways, to.ways)
}

// Attached returns every policy that applies to a workload: the root namespace's and then its own,
// each the oldest first. Workloads with the same policies get equal lists, for memos to key on.
func Attached[S any](c *incr.Ctx, s *Store, w *aggregate.Workload) intern.List[*Object[S]] {
	x := indexOf[S](s)
	var all []*Object[S]
	for _, namespace := range slices.Compact([]string{s.Config.RootNamespace, w.Ref.Namespace}) {
		var found []*Object[S]
		for kind := range x.ways.Get(c, namespace).All() {
			if kind == withoutTarget {
				for _, group := range x.bySelector.Matching(c, namespace, w.Labels) {
					found = appendSelected(c, s, found, group)
				}
				continue
			}
			for _, name := range s.targetsOf(c, w, namespace, kind) {
				found = appendSelected(c, s, found, x.byTarget.Get(c, targetKey{namespace, Target{kind, name}}))
			}
		}
		all = append(all, oldestFirst(found)...)
	}
	return intern.Of(all)
}

// IsGatewayOf reports whether the target is the Gateway, or the class, of a pod that a policy is attached to.
func (t Target) IsGatewayOf(w *aggregate.Workload) bool {
	return t.Kind == "Gateway" && w.Labels[gatewaystate.NameLabel] == t.Name || t.Kind == "GatewayClass" && w.Labels[gatewaystate.ClassLabel] == t.Name
}

// targetsOf names the objects of a kind that a workload is behind, for policies of one namespace.
func (s *Store) targetsOf(c *incr.Ctx, w *aggregate.Workload, namespace, kind string) []string {
	labelled := func(key string) []string {
		if name, found := w.Labels[key]; found {
			return []string{name}
		}
		return nil
	}
	switch {
	case kind == "GatewayClass":
		return labelled(gatewaystate.ClassLabel)
	case namespace != w.Ref.Namespace:
		return nil
	case kind == "Gateway":
		return labelled(gatewaystate.NameLabel)
	}
	return s.Registry.ServedObjects(c, w, kind)
}

// Targeting returns the policies of a namespace that have a target, the oldest first.
func Targeting[S any](c *incr.Ctx, s *Store, namespace string, target Target) []*Object[S] {
	return oldestFirst(appendSelected[S](c, s, nil, indexOf[S](s).byTarget.Get(c, targetKey{namespace, target})))
}

// Selecting returns the policies of a namespace that have a selector which the labels meet, the oldest first.
func Selecting[S any](c *incr.Ctx, s *Store, namespace string, labels registry.Labels) []*Object[S] {
	var found []*Object[S]
	for path, group := range indexOf[S](s).bySelector.Matching(c, namespace, labels) {
		if path != "" {
			found = appendSelected(c, s, found, group)
		}
	}
	return oldestFirst(found)
}

// OldestSelecting returns the first of [Selecting], or nil.
func OldestSelecting[S any](c *incr.Ctx, s *Store, namespace string, labels registry.Labels) *Object[S] {
	return oldest(Selecting[S](c, s, namespace, labels))
}

// NamespaceDefault returns the oldest policy that is for all of a namespace, or nil.
func NamespaceDefault[S any](c *incr.Ctx, s *Store, namespace string) *Object[S] {
	return oldestWith[S](c, s, selector.Key{Namespace: namespace})
}

// HasSelectors reports whether any policy of a namespace has a selector.
func HasSelectors[S any](c *incr.Ctx, s *Store, namespace string) bool {
	return indexOf[S](s).bySelector.Selective(c, namespace)
}

// CheckOldestWins is the Check of a kind of which only one applies to a workload. It reports an
// object that an older one with the same selector leaves without effect.
func CheckOldestWins[S any](check *Checker, o *Object[S]) {
	for _, key := range o.attachmentKeys().selectors {
		if winner := oldestWith[S](check.Ctx, check.Store, key); winner != o {
			check.Warn("spec", "", "has no effect: the older "+winner.Ref.String()+" selects the same workloads", "join the two into one")
		}
	}
}

func oldestWith[S any](c *incr.Ctx, s *Store, key selector.Key) *Object[S] {
	return oldest(appendSelected[S](c, s, nil, indexOf[S](s).bySelector.Get(c, key)))
}

func oldest[S any](found []*Object[S]) *Object[S] {
	if len(found) == 0 {
		return nil
	}
	return slices.MinFunc(found, (*Object[S]).CompareAge)
}
