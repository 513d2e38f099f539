package enforcer

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/registry"
)

// limitsOfPods returns the distinct limits of the pods that a selector matches. The caller runs again only when they change.
func limitsOfPods(c *incr.Ctx, s *configstore.Store, scope string, selector registry.Labels) pmap.Map[podLimits] {
	index := labelIndex{scope, intern.Of(slices.Sorted(maps.Keys(selector)))}
	values, _ := index.valuesIn(selector)
	return limitsByValues.Get(s).Get(c, index, values)
}

// A labelIndex files a scope's profiles by their values for some label keys. The selectors that test those keys share it.
type labelIndex struct {
	scope string
	keys  intern.List[string]
}

func (index labelIndex) valuesIn(labels registry.Labels) (joined string, complete bool) {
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

// An indexEntry is a profile's. It is zero for one that lacks a key.
type indexEntry struct {
	values string
	limits podLimits
}

var limitsByValues = configstore.NewDerived(func(g *incr.Graph, s *configstore.Store) *incr.Projection[labelIndex, pmap.Map[podLimits]] {
	return incr.NewProjection(g, incr.NewFold(g, incr.FoldSpec[labelIndex, *profile, indexEntry, pmap.Map[pmap.Map[podLimits]]]{
		Items: func(c *incr.Ctx, index labelIndex) []pmap.Map[*profile] {
			byKey := profiles.Get(c, s, index.scope)
			fewest, _ := byKey.Get(allProfiles)
			for key := range index.keys.All() {
				if group, _ := byKey.Get(key); group.Len() < fewest.Len() {
					fewest = group
				}
			}
			return []pmap.Map[*profile]{fewest}
		},
		Map: func(_ *incr.Ctx, index labelIndex, _ string, p *profile) (entry indexEntry) {
			if values, complete := index.valuesIn(p.labels); complete {
				entry = indexEntry{values, p.limits}
			}
			return entry
		},
		Equal: incr.Same[indexEntry], Reducer: byValues,
	}).Get)
})

func byValues(labelIndex) func([]incr.Delta[indexEntry]) pmap.Map[pmap.Map[podLimits]] {
	var groups incr.Groups[podLimits]
	entries := counts[indexEntry]{}
	return func(deltas []incr.Delta[indexEntry]) pmap.Map[pmap.Map[podLimits]] {
		for _, d := range deltas {
			if e := d.New; e != (indexEntry{}) && entries.add(e) {
				groups.Move(e.limits.String(), e.limits, nil, []string{e.values})
			}
			if e := d.Old; e != (indexEntry{}) && entries.remove(e) {
				groups.Move(e.limits.String(), podLimits{}, []string{e.values}, nil)
			}
		}
		return groups.Map()
	}
}
