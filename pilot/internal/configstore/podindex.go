package configstore

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A PodIndex lets a check ask about the pods and WorkloadEntries that a selector matches, without reading each.
// It defines a value for every one, such as its service account, and finds the distinct values.
//
//	workloads ─► profiles, by label key ─► for each set of keys that a selector tests: values, by those labels
//
// It is a projection: see [Derived].
type PodIndex[V comparable] struct {
	byLabels *Derived[*incr.Projection[labelIndex, pmap.Map[V]]]
}

// NewPodIndex returns a definition, for a package-level variable. A workload whose value is zero is left out.
// Values that differ must print differently.
func NewPodIndex[V comparable](valueOf func(*incr.Ctx, *Store, *aggregate.Workload) V) *PodIndex[V] {
	return &PodIndex[V]{NewDerived(func(g *incr.Graph, s *Store) *incr.Projection[labelIndex, pmap.Map[V]] {
		return incr.NewProjection(g, newLabelFold(g, newProfileFold(g, s, valueOf)).Get)
	})}
}

// Matching returns the values in one namespace, or in all. The caller runs again only when they change.
func (x *PodIndex[V]) Matching(c *incr.Ctx, s *Store, namespace string, selector registry.Labels) pmap.Map[V] {
	index := labelIndex{namespace, intern.Of(slices.Sorted(maps.Keys(selector)))}
	labels, _ := index.testedIn(selector)
	return x.byLabels.Get(s).Get(c, index, labels)
}

// A labelIndex files a namespace's profiles by their labels with some keys. The selectors that test those keys share it.
type labelIndex struct {
	namespace string
	keys      intern.List[string]
}

func (index labelIndex) testedIn(labels registry.Labels) (joined string, complete bool) {
	var values []string
	for key := range index.keys.All() {
		value, found := labels[key]
		if !found {
			return "", false
		}
		values = append(values, value)
	}
	return fmt.Sprintf("%q", values), true
}

// A labelEntry is a profile's in a labelIndex. It is zero for one that lacks a key.
type labelEntry[V comparable] struct {
	labels string
	value  V
}

func newLabelFold[V comparable](g *incr.Graph, profiles *profileFold[V]) *incr.Fold[labelIndex, *profile[V], labelEntry[V], pmap.Map[pmap.Map[V]]] {
	return incr.NewFold(g, incr.FoldSpec[labelIndex, *profile[V], labelEntry[V], pmap.Map[pmap.Map[V]]]{
		Items: func(c *incr.Ctx, index labelIndex) []pmap.Map[*profile[V]] {
			byKey := profiles.Get(c, index.namespace)
			fewest, _ := byKey.Get(allProfiles)
			for key := range index.keys.All() {
				if group, _ := byKey.Get(key); group.Len() < fewest.Len() {
					fewest = group
				}
			}
			return []pmap.Map[*profile[V]]{fewest}
		},
		Map: func(_ *incr.Ctx, index labelIndex, _ string, p *profile[V]) (entry labelEntry[V]) {
			if labels, complete := index.testedIn(p.labels); complete {
				entry = labelEntry[V]{labels, p.value}
			}
			return entry
		},
		Equal: incr.Same[labelEntry[V]], Reducer: valuesByLabels[V],
	})
}

func valuesByLabels[V comparable](labelIndex) func([]incr.Delta[labelEntry[V]]) pmap.Map[pmap.Map[V]] {
	var groups incr.Groups[V]
	entries := counts[labelEntry[V]]{}
	return func(deltas []incr.Delta[labelEntry[V]]) pmap.Map[pmap.Map[V]] {
		for _, d := range deltas {
			if e := d.New; e.labels != "" && entries.add(e) {
				groups.Move(fmt.Sprint(e.value), e.value, nil, []string{e.labels})
			}
			if e := d.Old; e.labels != "" && entries.remove(e) {
				groups.Move(fmt.Sprint(e.value), e.value, []string{e.labels}, nil)
			}
		}
		return groups.Map()
	}
}
