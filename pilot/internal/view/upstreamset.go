package view

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/xds"
)

// UpstreamSets are the resources of some upstreams.
type UpstreamSets struct{ Clusters, Assignments xds.Set }

// UpstreamLists are the resources of one upstream, or of a few.
type UpstreamLists struct{ Clusters, Assignments resources.List }

// Equal reports whether the two have the same content.
func (l UpstreamLists) Equal(other UpstreamLists) bool {
	return l.Clusters.Equal(other.Clusters) && l.Assignments.Equal(other.Assignments)
}

// ResourcesOf returns an upstream's clusters and endpoints.
func (v *Views) ResourcesOf(c *incr.Ctx, u Upstream) UpstreamLists {
	return UpstreamLists{v.Clusters(c, u), v.Assignments(c, u)}
}

// NewUpstreamFold returns a fold that sums up the resources of a collection, in which a change of
// one upstream's endpoints costs that one alone.
func NewUpstreamFold[K, I comparable](
	v *Views, items func(*incr.Ctx, K) pmap.Map[I], build func(*incr.Ctx, K, I) UpstreamLists,
) *incr.Fold[K, I, UpstreamLists, UpstreamSets] {
	return incr.NewFold(v.Graph, incr.FoldSpec[K, I, UpstreamLists, UpstreamSets]{
		Items: func(c *incr.Ctx, key K) []pmap.Map[I] { return []pmap.Map[I]{items(c, key)} },
		Map:   func(c *incr.Ctx, key K, _ string, item I) UpstreamLists { return build(c, key, item) },
		Equal: UpstreamLists.Equal,
		Reducer: func(K) func([]incr.Delta[UpstreamLists]) UpstreamSets {
			var clusters, assignments resources.Counted
			return func(deltas []incr.Delta[UpstreamLists]) UpstreamSets {
				clusters = resources.Update(clusters, deltas, func(l UpstreamLists) resources.List { return l.Clusters })
				assignments = resources.Update(assignments, deltas, func(l UpstreamLists) resources.List { return l.Assignments })
				return UpstreamSets{clusters.Set, assignments.Set}
			}
		},
	})
}
