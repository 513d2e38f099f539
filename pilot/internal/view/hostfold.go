package view

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A HostFold sums up a view over the hostnames in its scope. Each has a value H, and the sum is S.
// V is whatever else tells a generator's clients apart.
//
// A view with a base starts from the base's sum, and derives only the hostnames for which the base
// names its namespace or one of its labels as an exception. An exception is a namespace or label whose
// clients may get other config for that hostname.
type HostFold[V, H comparable, S any] struct {
	spec HostFoldSpec[V, H, S]

	fold                 *incr.Fold[hostFoldKey[V], bool, hostItem[H, S], hostResult[H, S]]
	byNamespace, byLabel *incr.Projection[hostFoldKey[V], pmap.Map[bool]]
	// A change that leaves a view's sum as it was, such as one of its exceptions, must not reach the
	// many views and proxies that read it. There is a barrier for each depth, since one reads the next.
	rootSums, namespaceSums, labelSums incr.Barrier[hostFoldKey[V], *hostSum[H, S]]
}

// A HostFoldSpec defines a [HostFold].
type HostFoldSpec[V, H comparable, S any] struct {
	// Derive returns a hostname's value, or zero if the view lacks that host. It must note in
	// exceptions every client for which the value may be another.
	Derive func(c *incr.Ctx, view *View, variant V, hostname string, exceptions *configstore.Exceptions) H
	Equal  func(a, b H) bool
	// Empty returns the sum of no hosts.
	Empty func(view *View, variant V) S
	// Add returns a sum after some changes, and leaves the old one as it is. It may share memory with
	// base, which is the base view's sum, or zero.
	Add func(sum S, deltas []incr.Delta[H], base S) S
}

type hostFoldKey[V comparable] struct {
	*View
	variant V
}

func (k hostFoldKey[V]) base() hostFoldKey[V] { return hostFoldKey[V]{k.Base, k.variant} }

// A hostItem is one hostname's value or, under baseID, the whole sum of the base view.
type hostItem[H comparable, S any] struct {
	value      H
	overrides  bool // the value takes the place of the base's, even if it is zero
	exceptions configstore.Exceptions
	base       *hostSum[H, S]
}

const baseID = "" // no hostname is empty

var onlyBase = pmap.Map[bool]{}.With(baseID, true)

// A hostSum never changes.
type hostSum[H comparable, S any] struct {
	values pmap.Map[H]
	sum    S
}

type hostResult[H comparable, S any] struct {
	*hostSum[H, S]
	// Of the hostnames that the view derives itself, those that each namespace or label is an exception to.
	byNamespace, byLabel pmap.Map[pmap.Map[bool]]
}

// NewHostFold returns a fold over the views of v.
func NewHostFold[V, H comparable, S any](v *Views, spec HostFoldSpec[V, H, S]) *HostFold[V, H, S] {
	type key = hostFoldKey[V]
	f := &HostFold[V, H, S]{spec: spec}
	f.fold = incr.NewFold(v.Graph, incr.FoldSpec[key, bool, hostItem[H, S], hostResult[H, S]]{
		Items: func(c *incr.Ctx, k key) []pmap.Map[bool] {
			if k.Base == nil {
				return k.Scope.Candidates(c, v.Store)
			}
			return f.exceptionsOf(c, k)
		},
		Map:   f.derive,
		Equal: f.equal,
		Reducer: func(k key) func([]incr.Delta[hostItem[H, S]]) hostResult[H, S] {
			r := &hostReducer[H, S]{addUp: spec.Add, overrides: map[string]H{}}
			if k.Base == nil {
				r.current = &hostSum[H, S]{sum: spec.Empty(k.View, k.variant)}
			}
			return r.add
		},
	})
	sumOf := func(c *incr.Ctx, k key) *hostSum[H, S] { return f.fold.Get(c, k).hostSum }
	// Each of these reads only those above it.
	f.rootSums = incr.NewBarrier(v.Graph, sumOf)
	f.byNamespace = incr.NewProjection(v.Graph, func(c *incr.Ctx, k key) pmap.Map[pmap.Map[bool]] { return f.fold.Get(c, k).byNamespace })
	f.namespaceSums = incr.NewBarrier(v.Graph, sumOf)
	f.byLabel = incr.NewProjection(v.Graph, func(c *incr.Ctx, k key) pmap.Map[pmap.Map[bool]] { return f.fold.Get(c, k).byLabel })
	f.labelSums = incr.NewBarrier(v.Graph, sumOf)
	return f
}

// Get returns the sum of a view.
func (f *HostFold[V, H, S]) Get(c *incr.Ctx, view *View, variant V) S {
	return f.sumOf(c, hostFoldKey[V]{view, variant}).sum
}

func (f *HostFold[V, H, S]) sumOf(c *incr.Ctx, k hostFoldKey[V]) *hostSum[H, S] {
	switch {
	case k.Base == nil:
		return f.rootSums.Get(c, k)
	case k.Namespace != k.Base.Namespace:
		return f.namespaceSums.Get(c, k)
	}
	return f.labelSums.Get(c, k)
}

// exceptionsOf returns the items of a view that has a base.
func (f *HostFold[V, H, S]) exceptionsOf(c *incr.Ctx, k hostFoldKey[V]) []pmap.Map[bool] {
	items := []pmap.Map[bool]{onlyBase}
	if k.Namespace != k.Base.Namespace {
		return append(items, f.byNamespace.Get(c, k.base(), k.Namespace), f.byNamespace.Get(c, k.base(), aggregate.AllNamespaces))
	}
	for base := k.base(); base.View != nil; base = base.base() {
		for label := range k.Topology.Labels.All() {
			items = append(items, f.byLabel.Get(c, base, label.Key), f.byLabel.Get(c, base, configstore.LabelTest(label.Key, label.Value)))
		}
	}
	return items
}

func (f *HostFold[V, H, S]) derive(c *incr.Ctx, k hostFoldKey[V], hostname string, _ bool) (item hostItem[H, S]) {
	if hostname == baseID {
		return hostItem[H, S]{base: f.sumOf(c, k.base())}
	}
	var found configstore.Exceptions
	item.value, item.overrides = f.spec.Derive(c, k.View, k.variant, hostname, &found), k.Base != nil
	if k.Namespace == "" {
		item.exceptions.Namespaces = sortedSet(found.Namespaces)
	}
	if len(k.Rules.Labels) == 0 {
		item.exceptions.Labels = sortedSet(found.Labels)
	}
	return item
}

func sortedSet(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

func (f *HostFold[V, H, S]) equal(a, b hostItem[H, S]) bool {
	return a.base == b.base && a.overrides == b.overrides && f.spec.Equal(a.value, b.value) && a.exceptions.Equal(b.exceptions)
}
