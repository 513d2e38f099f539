package waypoint

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// Candidates returns sets that together hold the hostname of every service that names a waypoint, or
// with [gatewaystate.AnyWaypoint] any, or did until lately.
func Candidates(c *incr.Ctx, s *configstore.Store, name registry.Waypoint) []pmap.Map[bool] {
	return []pmap.Map[bool]{s.Gateways.Waypoints.Hostnames.Get(c, name), inheritingHostnames.Get(c, s, name)}
}

// CandidateWorkloads is [Candidates] for workloads. Some are listed twice, and some have only their ref.
func CandidateWorkloads(c *incr.Ctx, s *configstore.Store, name registry.Waypoint) []pmap.Map[*aggregate.Workload] {
	return []pmap.Map[*aggregate.Workload]{s.Gateways.Waypoints.Workloads.Get(c, name), inheritingPods.Get(c, s, name), inheritingEntries.Get(c, s, name)}
}

var (
	inheritingHostnames = ofNamespaces((*aggregate.Registry).Hostnames)
	inheritingPods      = ofNamespaces((*aggregate.Registry).Pods)
	inheritingEntries   = ofNamespaces((*aggregate.Registry).WorkloadEntries)
)

// ofNamespaces joins the objects of the namespaces that name a waypoint, so that a change in one costs nothing for the others.
func ofNamespaces[V comparable](
	objects func(*aggregate.Registry, *incr.Ctx, string) pmap.Map[V],
) *configstore.Fold[registry.Waypoint, bool, pmap.Map[V], pmap.Map[V]] {
	return configstore.NewFold(func(s *configstore.Store) incr.FoldSpec[registry.Waypoint, bool, pmap.Map[V], pmap.Map[V]] {
		return incr.FoldSpec[registry.Waypoint, bool, pmap.Map[V], pmap.Map[V]]{
			Items: func(c *incr.Ctx, name registry.Waypoint) []pmap.Map[bool] {
				return []pmap.Map[bool]{s.Gateways.Waypoints.Namespaces.Get(c, name)}
			},
			Map: func(c *incr.Ctx, _ registry.Waypoint, namespace string, _ bool) pmap.Map[V] {
				return objects(s.Registry, c, namespace)
			},
			Equal: incr.Same[pmap.Map[V]], Reducer: incr.Union[registry.Waypoint, V],
		}
	})
}
