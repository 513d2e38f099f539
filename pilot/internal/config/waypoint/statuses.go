package waypoint

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// Statuses returns those that have a reason, in a group for each object under the string form of its ref.
func Statuses(c *incr.Ctx, s *configstore.Store) pmap.Map[pmap.Map[Status]] {
	return allStatuses.Get(c, s, struct{}{})
}

// Any reports whether the mesh has a waypoint.
func Any(c *incr.Ctx, s *configstore.Store) bool {
	return configstore.Group[*gatewayapi.Gateway](c, s, gatewayapi.WaypointsKey).Len() > 0
}

// Statuses are gathered for each namespace that names a waypoint, so that a new service costs nothing in the others.
// The services that name one themselves are gathered under ownChoice.
const ownChoice = ""

type (
	hostStatuses = pmap.Map[[]Status] // by hostname
	hostsSpec    = incr.FoldSpec[string, bool, []Status, hostStatuses]
	allSpec      = incr.FoldSpec[struct{}, bool, hostStatuses, pmap.Map[pmap.Map[Status]]]
)

var statusesIn = configstore.NewFold(func(s *configstore.Store) hostsSpec {
	return hostsSpec{
		Items: func(c *incr.Ctx, namespace string) []pmap.Map[bool] {
			if namespace == ownChoice {
				return []pmap.Map[bool]{s.Gateways.Waypoints.Hostnames.Get(c, gatewaystate.AnyWaypoint)}
			}
			return []pmap.Map[bool]{s.Registry.Hostnames(c, namespace)}
		},
		Map: func(c *incr.Ctx, namespace, hostname string, _ bool) []Status {
			if namespace == ownChoice {
				return statusesOf(c, s, hostname, s.Registry.Definitions(c, hostname))
			}
			return statusesOf(c, s, hostname, s.Registry.DefinitionsIn(c, aggregate.Declaration{Namespace: namespace, Hostname: hostname}))
		},
		Equal: slices.Equal[[]Status], Reducer: incr.Collect[string, Status],
	}
})

func statusesOf(c *incr.Ctx, s *configstore.Store, hostname string, definitions []*aggregate.Definition) (all []Status) {
	for _, d := range definitions {
		if service := ServiceOf(c, s, d, hostname); service != nil {
			if status := StatusOf(c, s, service); status.Reason != "" {
				status.Object = d.Ref
				all = append(all, status)
			}
		}
	}
	return all
}

var allStatuses = configstore.NewFold(func(s *configstore.Store) allSpec {
	own := pmap.Map[bool]{}.With(ownChoice, true)
	return allSpec{
		Items: func(c *incr.Ctx, _ struct{}) []pmap.Map[bool] {
			return []pmap.Map[bool]{own, s.Gateways.Waypoints.Namespaces.Get(c, gatewaystate.AnyWaypoint)}
		},
		Map: func(c *incr.Ctx, _ struct{}, namespace string, _ bool) hostStatuses {
			return statusesIn.Get(c, s, namespace)
		},
		Equal: incr.Same[hostStatuses], Reducer: byObject,
	}
})

func byObject(struct{}) func([]incr.Delta[hostStatuses]) pmap.Map[pmap.Map[Status]] {
	var groups incr.Groups[Status]
	return func(deltas []incr.Delta[hostStatuses]) pmap.Map[pmap.Map[Status]] {
		for _, d := range deltas {
			for change := range pmap.Diff(d.Old, d.New) {
				id := d.ID + "/" + change.Key
				for _, status := range change.Old {
					groups.Move(id, Status{}, []string{status.Object.String()}, nil)
				}
				for _, status := range change.New {
					groups.Move(id, status, nil, []string{status.Object.String()})
				}
			}
		}
		return groups.Map()
	}
}
