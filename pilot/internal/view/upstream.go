package view

import (
	"net/netip"
	"slices"
	"unique"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// An Upstream identifies the clusters and the assignments that a view has for one destination.
// Views that get the same ones have equal Upstreams.
type Upstream struct{ clusters, assignments upstreamKey }

// An upstreamKey holds all that a destination's clusters, or its assignments, depend on.
type upstreamKey struct {
	Destination
	client cluster.Client
	from   unique.Handle[cluster.Topology] // zero if it does not matter where the client is
}

func (d Destination) upstream(mesh *meshconfig.Config, client cluster.Client) cluster.Upstream {
	u := cluster.Upstream{Mesh: mesh, Service: d.Service, Client: client, ViaWaypoint: d.ViaWaypoint}
	if d.Rule != nil {
		u.Rule, u.Allowance = d.Rule.Spec, d.allowance
	}
	return u
}

// UpstreamOf returns a view's upstream for a destination that has a service.
func (v *Views) UpstreamOf(view *View, d Destination) Upstream {
	key := upstreamKey{Destination: d, client: view.Client}
	u := Upstream{key, key}
	if from := d.upstream(v.Config, view.Client).Narrow(view.Topology); from != (cluster.Topology{}) {
		u.assignments.from = unique.Make(from)
		if resolution := d.Service.Owner.Resolution; resolution != registry.ResolveStatic && resolution != registry.ResolveNone {
			u.clusters.from = u.assignments.from // a DNS cluster holds its endpoints
		}
	}
	return u
}

// Hostname returns that of the upstream's service.
func (u Upstream) Hostname() string { return u.clusters.Service.Hostname }

// PerNode reports whether the upstream depends on the proxy's node, and so needs [Upstream.On].
func (u Upstream) PerNode() bool { return u.assignments.topology().Node == AnyNode }

// On returns the upstream for a proxy on a node.
func (u Upstream) On(node string) Upstream {
	return Upstream{u.clusters.on(node), u.assignments.on(node)}
}

func (k upstreamKey) topology() (from cluster.Topology) {
	if k.from != (unique.Handle[cluster.Topology]{}) {
		from = k.from.Value()
	}
	return from
}

func (k upstreamKey) on(node string) upstreamKey {
	if from := k.topology(); from.Node == AnyNode {
		from.Node = node
		k.from = unique.Make(from)
	}
	return k
}

// Clusters returns an upstream's clusters: one for each port and subset.
func (v *Views) Clusters(c *incr.Ctx, u Upstream) resources.List {
	return v.clusters.Get(c, u.clusters)
}

// Assignments returns the endpoints of those of an upstream's clusters that do not hold their own.
func (v *Views) Assignments(c *incr.Ctx, u Upstream) resources.List {
	return v.assignments.Get(c, u.assignments)
}

func (v *Views) backends(c *incr.Ctx, key upstreamKey) cluster.Backends {
	if key.ViaWaypoint {
		return v.waypointBackends(c, key)
	}
	return cluster.Backends{
		Endpoints: v.Registry.Endpoints(c, key.Service),
		Peers:     peerauthn.In(c, v.Store, key.Service.Owner.Ref.Namespace),
		From:      key.topology(),
	}
}

func (v *Views) buildClusters(c *incr.Ctx, key upstreamKey) (clusters resources.List) {
	identities := v.Registry.Identities(c, key.Service)
	for spec := range key.upstream(v.Config, key.client).Specs() {
		var backends cluster.Backends
		if spec.Discovery() != cluster.ByAssignment {
			backends = v.backends(c, key)
		}
		built := spec.Cluster(identities, backends)
		clusters = append(clusters, resources.Encode(built.GetName(), built))
	}
	return clusters
}

func (v *Views) buildAssignments(c *incr.Ctx, key upstreamKey) (assignments resources.List) {
	backends := v.backends(c, key)
	for spec := range key.upstream(v.Config, key.client).Specs() {
		// gRPC has no empty static cluster, so it may ask for the assignment of any.
		if spec.Discovery() == cluster.ByAssignment || key.client.Proxyless {
			built := spec.Assignment(backends)
			assignments = append(assignments, resources.Encode(built.GetClusterName(), built))
		}
	}
	return assignments
}

// Pods are the addresses behind a headless Service, sorted. The lists must not be modified.
type Pods struct {
	All      []netip.Addr
	Verified []netip.Addr // those that a pod of its namespace really has, and not just a slice
}

func (p Pods) equal(other Pods) bool {
	return slices.Equal(p.All, other.All) && slices.Equal(p.Verified, other.Verified)
}

// PodAddresses returns those of a headless Service.
func (v *Views) PodAddresses(c *incr.Ctx, service *aggregate.Service) Pods {
	return v.podAddresses.Get(c, service)
}

func (v *Views) listPodAddresses(c *incr.Ctx, service *aggregate.Service) Pods {
	var all, verified []netip.Addr
	for _, e := range v.Registry.Endpoints(c, service) {
		// Whoever writes a slice could list a ClusterIP in it.
		address, err := netip.ParseAddr(e.Address)
		if err != nil || v.Registry.AddressHolder(c, address, v.LocalCluster) != nil {
			continue
		}
		all = append(all, address)
		if e.Workload != nil && slices.Contains(e.Workload.Addresses, e.Address) {
			verified = append(verified, address)
		}
	}
	slices.SortFunc(all, netip.Addr.Compare)
	slices.SortFunc(verified, netip.Addr.Compare)
	return Pods{slices.Compact(all), slices.Compact(verified)}
}
