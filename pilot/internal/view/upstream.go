package view

import (
	"unique"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/rulebook"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A destination is a service with the DestinationRule that a view has for it. Either may be nil.
type destination struct {
	service *aggregate.Service
	rule    *rulebook.DestinationRule
}

func (v *Views) destinationOf(c *incr.Ctx, view *view, service *aggregate.Service) destination {
	if service == nil {
		return destination{}
	}
	return view.destination(c, service, v.Book.ForHost(c, service.Hostname))
}

func (view *view) destination(c *incr.Ctx, service *aggregate.Service, host rulebook.HostRules) destination {
	return destination{service, host.DestinationRule(c, service.Owner.Ref.Namespace, view.rules)}
}

func (v *Views) upstream(d destination, client cluster.Client) cluster.Upstream {
	u := cluster.Upstream{Mesh: v.Config, Service: d.service, Client: client}
	if d.rule != nil {
		u.Rule = d.rule.Spec
	}
	return u
}

// An upstreamKey holds all that a destination's clusters, or its assignments, depend on in a view.
type upstreamKey struct {
	destination
	client cluster.Client
	from   unique.Handle[cluster.Place] // zero if the client's place does not matter
}

// upstreamKeys returns the keys of a destination's clusters and of its assignments.
func (v *Views) upstreamKeys(view *view, d destination) (clusters, assignments upstreamKey) {
	clusters = upstreamKey{destination: d, client: view.client}
	assignments = clusters
	if from := v.upstream(d, view.client).Narrow(view.place); from != (cluster.Place{}) {
		assignments.from = unique.Make(from)
		if resolution := d.service.Owner.Resolution; resolution != registry.ResolveStatic && resolution != registry.ResolveNone {
			clusters.from = assignments.from // their endpoints are in them
		}
	}
	return clusters, assignments
}

func (k upstreamKey) place() (from cluster.Place) {
	if k.from != (unique.Handle[cluster.Place]{}) {
		from = k.from.Value()
	}
	return from
}

func (k upstreamKey) perNode() bool { return k.place().Node == anyNode }

// on returns the key for a proxy on a node.
func (k upstreamKey) on(node string) upstreamKey {
	if from := k.place(); from.Node == anyNode {
		from.Node = node
		k.from = unique.Make(from)
	}
	return k
}

func (v *Views) backends(c *incr.Ctx, key upstreamKey) cluster.Backends {
	return cluster.Backends{
		Endpoints: v.Registry.Endpoints(c, key.service),
		Peers:     v.Book.Peers(c, key.service.Owner.Ref.Namespace),
		From:      key.place(),
	}
}

func (v *Views) buildClusters(c *incr.Ctx, key upstreamKey) (clusters resources) {
	identities := v.Registry.Identities(c, key.service)
	for pool := range v.upstream(key.destination, key.client).Pools() {
		var backends cluster.Backends
		if pool.Discovery() != cluster.ByAssignment {
			backends = v.backends(c, key)
		}
		built := pool.Cluster(identities, backends)
		clusters = append(clusters, encode(built.GetName(), built))
	}
	return clusters
}

func (v *Views) buildAssignments(c *incr.Ctx, key upstreamKey) (assignments resources) {
	backends := v.backends(c, key)
	for pool := range v.upstream(key.destination, key.client).Pools() {
		// gRPC has no empty static cluster, so it may ask for the assignment of any.
		if pool.Discovery() == cluster.ByAssignment || key.client.Proxyless {
			built := pool.Assignment(backends)
			assignments = append(assignments, encode(built.GetClusterName(), built))
		}
	}
	return assignments
}
