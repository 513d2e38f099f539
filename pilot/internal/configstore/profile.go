package configstore

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A profile is the workloads that have the same labels and the same value in a [PodIndex].
// A replica that comes or goes leaves the profiles the same.
type profile[V comparable] struct {
	value  V
	labels registry.Labels
}

func (p *profile[V]) equal(other *profile[V]) bool {
	return p == other || p != nil && other != nil && p.value == other.value && maps.Equal(p.labels, other.labels)
}

func (p *profile[V]) id() string {
	return fmt.Sprintf("%v %q", p.value, map[string]string(p.labels)) // maps print in order
}

// allProfiles is the group that has every profile. No label has this key.
const allProfiles = ""

func (p *profile[V]) groups() []string {
	return slices.AppendSeq([]string{allProfiles}, maps.Keys(p.labels))
}

// A profileFold has the profiles of a namespace, or of all, in a group for each of their label keys.
type profileFold[V comparable] = incr.Fold[string, *aggregate.Workload, *profile[V], pmap.Map[pmap.Map[*profile[V]]]]

func newProfileFold[V comparable](g *incr.Graph, s *Store, valueOf func(*incr.Ctx, *Store, *aggregate.Workload) V) *profileFold[V] {
	return incr.NewFold(g, incr.FoldSpec[string, *aggregate.Workload, *profile[V], pmap.Map[pmap.Map[*profile[V]]]]{
		Items: func(c *incr.Ctx, namespace string) []pmap.Map[*aggregate.Workload] {
			if namespace == aggregate.AllNamespaces {
				return []pmap.Map[*aggregate.Workload]{s.Registry.Workloads(c)}
			}
			return []pmap.Map[*aggregate.Workload]{s.Registry.Pods(c, namespace), s.Registry.WorkloadEntries(c, namespace)}
		},
		Map: func(c *incr.Ctx, _, _ string, w *aggregate.Workload) *profile[V] {
			var none V
			if s.Registry.Selected(c, w.Ref) {
				if value := valueOf(c, s, w); value != none {
					return &profile[V]{value, w.Labels}
				}
			}
			return nil
		},
		Equal: (*profile[V]).equal, Reducer: profilesByKey[V],
	})
}

func profilesByKey[V comparable](string) func([]incr.Delta[*profile[V]]) pmap.Map[pmap.Map[*profile[V]]] {
	var groups incr.Groups[*profile[V]]
	workloads := counts[string]{}
	return func(deltas []incr.Delta[*profile[V]]) pmap.Map[pmap.Map[*profile[V]]] {
		for _, d := range deltas {
			if p := d.New; p != nil && workloads.add(p.id()) {
				groups.Move(p.id(), p, nil, p.groups())
			}
			if p := d.Old; p != nil && workloads.remove(p.id()) {
				groups.Move(p.id(), nil, p.groups(), nil)
			}
		}
		return groups.Map()
	}
}

type counts[K comparable] map[K]int

func (c counts[K]) add(key K) (first bool) {
	c[key]++
	return c[key] == 1
}

func (c counts[K]) remove(key K) (last bool) {
	if c[key]--; c[key] > 0 {
		return false
	}
	delete(c, key)
	return true
}
