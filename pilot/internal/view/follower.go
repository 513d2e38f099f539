package view

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/registry/files"
	"github.com/fairway-mesh/fairway/xds"
)

// A Follower yields the snapshots of one client.
type Follower struct {
	views *Views
	node  proxy.Node

	clusters, assignments, listeners overlay
}

// Follow returns the follower of a client.
func (v *Views) Follow(node proxy.Node) *Follower {
	node.Cluster = cmp.Or(node.Cluster, v.LocalCluster)
	return &Follower{views: v, node: node}
}

// A Demand is a client's subscription to one type.
type Demand struct {
	Names    []string
	Wildcard bool
}

// Demands are a client's subscriptions by type URL, for the types that [OnDemand] lists.
type Demands map[string]Demand

// OnDemand returns the types whose resources a kind of client gets only by asking for them.
func OnDemand(kind proxy.Kind) []string {
	switch kind {
	case proxy.Proxyless:
		return []string{xds.ClusterType, xds.EndpointType, xds.ListenerType, xds.RouteType}
	case proxy.Ztunnel:
		return []string{ambientapi.AddressType}
	}
	return nil
}

// Snapshot returns what the client should hold now.
func (f *Follower) Snapshot(c *incr.Ctx, demands Demands) xds.Snapshot {
	if f.node.Kind == proxy.Ztunnel {
		return f.views.ztunnel.snapshot(c, f.node, demands[ambientapi.AddressType])
	}
	p := f.views.profiles.Get(c, f)
	switch f.node.Kind {
	case proxy.Proxyless:
		return f.views.proxylessSnapshot(c, p, demands)
	case proxy.DNS:
		return xds.Snapshot{}.With(NameTableType, f.views.nameTables.Get(c, p.view))
	}
	return f.sidecarSnapshot(c, p)
}

// Account returns the service account of the workload that the client is taken for, if it has one.
func (f *Follower) Account(c *incr.Ctx) string {
	if f.node.Kind == proxy.Ztunnel {
		return f.node.ServiceAccount
	}
	return f.views.profiles.Get(c, f).account
}

func (f *Follower) sidecarSnapshot(c *incr.Ctx, p profile) xds.Snapshot {
	shared := f.views.outbound.Get(c, p.view)
	var onNode resources
	for _, keys := range shared.perNode.All() {
		for _, key := range keys {
			onNode = append(onNode, f.views.assignments.Get(c, key.on(p.node))...)
		}
	}
	return xds.Snapshot{}.
		With(xds.ClusterType, f.clusters.apply(shared.clusters, p.inbound.clusters)).
		With(xds.EndpointType, f.assignments.apply(shared.assignments, onNode)).
		With(xds.ListenerType, f.listeners.apply(shared.listeners, p.inbound.listeners)).
		With(xds.RouteType, shared.routes)
}

// An overlay adds a proxy's own resources to a shared set, and remembers the last result.
type overlay struct {
	shared, result xds.Set
	own            resources
}

func (o *overlay) apply(shared xds.Set, own resources) xds.Set {
	if shared != o.shared || !slices.Equal(own, o.own) {
		*o = overlay{shared, shared.With(own...), own}
	}
	return o.result
}

// A profile is what the mesh makes of a client.
type profile struct {
	view    *view
	node    string
	account string
	server  serverKey // for a proxyless client
	inbound *inbound  // for a sidecar
}

func (v *Views) newProfile(c *incr.Ctx, f *Follower) profile {
	node := &f.node
	w := v.WorkloadOf(c, node)
	key := viewKey{
		namespace: node.Namespace,
		scope:     v.Book.Scope(c, node.Namespace, w.Labels),
		client:    cluster.Client{Families: node.Families(), Proxyless: node.Kind == proxy.Proxyless, NoSDS: node.NoSDS},
		place:     cluster.Place{Cluster: node.Cluster},
	}
	if node.Kind == proxy.DNS {
		return profile{view: v.views.Get(c, key), account: w.ServiceAccount}
	}
	key.redirected, key.dnsCapture = node.Interception == proxy.Redirect, node.DNSCapture
	key.place.Locality = cmp.Or(v.Registry.Locality(c, w), node.Locality)
	key.place.Network, key.place.Node = cmp.Or(w.Network, node.Network), anyNode
	key.place.Labels = v.testedLabels(c, key.place.Labelled(w.Labels))

	p := profile{view: v.views.Get(c, key), node: cmp.Or(w.Node, node.NodeName), account: w.ServiceAccount}
	p.server = v.serverOf(c, w, key.client)
	if node.Kind == proxy.Sidecar {
		p.inbound = v.inbound.Get(c, inboundKey{p.server, intern.Of(v.inboundPorts(c, p.view, node, w)), key.redirected})
	}
	return p
}

// WorkloadOf returns the client's pod or WorkloadEntry. Until one is known, its own word stands in.
func (v Inputs) WorkloadOf(c *incr.Ctx, node *proxy.Node) *aggregate.Workload {
	var addresses []string
	for _, ip := range node.IPs {
		addresses = append(addresses, ip.String())
	}
	pod := v.Registry.Pod(c, cmp.Or(node.Cluster, v.LocalCluster), node.Namespace, node.Name)
	if pod == nil {
		pod = v.Registry.Pod(c, files.Name, node.Namespace, node.Name)
	}
	if pod != nil {
		if len(pod.Addresses) > 0 {
			return pod
		}
		addressed := *pod.Workload
		addressed.Addresses = addresses
		return &aggregate.Workload{Ref: pod.Ref, Workload: &addressed}
	}
	if entry := v.Registry.EntryAt(c, node.Namespace, addresses[0]); entry != nil {
		return entry
	}
	return &aggregate.Workload{
		Ref: registry.Ref{Source: node.Cluster, Kind: registry.KindPod, Namespace: node.Namespace, Name: node.Name},
		Workload: &registry.Workload{
			Addresses: addresses, Labels: node.Labels, ServiceAccount: node.ServiceAccount,
			Locality: node.Labels.Locality(), Node: node.NodeName,
		},
	}
}

func (v *Views) testedLabels(c *incr.Ctx, labels registry.Labels) intern.List[cluster.Label] {
	var tested []cluster.Label
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if v.Book.Tested(c, key, labels[key]) {
			tested = append(tested, cluster.Label{Key: key, Value: labels[key]})
		}
	}
	return intern.Of(tested)
}
