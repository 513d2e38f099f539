package view

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/registry/files"
)

// A Proxy is one connected client, within one graph.
type Proxy struct {
	proxy.Node
	graph         *incr.Graph
	subscriptions *incr.Table[string, Subscription] // by type URL; nil until needed, as for most it never is
}

// A Subscription is what a client has asked for of one type.
type Subscription struct {
	Names    pmap.Map[bool]
	Wildcard bool

	made bool
}

// Made reports whether the client has subscribed to the type at all, if only to no names.
func (s Subscription) Made() bool { return s.made }

// Subscriptions are a client's, by type URL, for the types that it gets only by asking.
type Subscriptions map[string]Subscription

// WithNames returns a subscription to exactly those names, which shares with s all that they have in common.
func (s Subscription) WithNames(names ...string) Subscription {
	edited, wanted := s.Names.Edit(), make(map[string]bool, len(names))
	for _, name := range names {
		if wanted[name] = true; !s.Names.Has(name) {
			edited.Set(name, true)
		}
	}
	for name := range s.Names.Keys() {
		if !wanted[name] {
			edited.Delete(name)
		}
	}
	s.Names = edited.Map()
	return s
}

// NewProxy returns the proxy of a node.
func (v *Views) NewProxy(node proxy.Node, subscriptions Subscriptions) *Proxy {
	node.Cluster = cmp.Or(node.Cluster, v.LocalCluster)
	p := &Proxy{Node: node, graph: v.Graph}
	for typeURL, s := range subscriptions {
		p.Subscribe(typeURL, s)
	}
	return p
}

func (p *Proxy) table() *incr.Table[string, Subscription] {
	if p.subscriptions == nil {
		p.subscriptions = incr.NewTable[string, Subscription](p.graph)
	}
	return p.subscriptions
}

// Subscribe replaces the subscription to a type. It is an input of the graph.
func (p *Proxy) Subscribe(typeURL string, s Subscription) {
	s.made = true
	p.table().Set(typeURL, s)
}

// Subscription returns the subscription to a type, and makes the caller depend on it.
func (p *Proxy) Subscription(c *incr.Ctx, typeURL string) Subscription {
	return p.table().Get(c, typeURL)
}

// A Context is what the mesh makes of a proxy.
type Context struct {
	Workload *aggregate.Workload
	Sidecar  *sidecarscope.Object // nil without one
	View     *View
	NodeName string
}

// ContextOf finds a node's workload, and the view that it has as a client with some abilities.
func (v *Views) ContextOf(c *incr.Ctx, node *proxy.Node, client cluster.Client) Context {
	w := v.WorkloadOf(c, node)
	sidecar := sidecarscope.For(c, v.Store, node.Namespace, w.Labels)
	at := v.topologyOf(c, node, w)
	key := Key{Namespace: node.Namespace, Scope: sidecarscope.ScopeOf(c, v.Store, sidecar, node.Namespace), Client: client, Topology: at}
	return Context{Workload: w, Sidecar: sidecar, View: v.Get(c, key), NodeName: cmp.Or(w.Node, node.NodeName)}
}

func (v *Views) topologyOf(c *incr.Ctx, node *proxy.Node, w *aggregate.Workload) cluster.Topology {
	at := cluster.Topology{
		Locality: cmp.Or(v.Registry.Locality(c, w), node.Locality),
		Cluster:  node.Cluster, Network: cmp.Or(w.Network, node.Network), Node: AnyNode,
	}
	at.Labels = v.testedLabels(c, at.Labelled(w.Labels))
	return at
}

func (v *Views) testedLabels(c *incr.Ctx, labels registry.Labels) intern.List[cluster.Label] {
	var tested []cluster.Label
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if v.Store.TestsClientLabel(c, key, labels[key]) {
			tested = append(tested, cluster.Label{Key: key, Value: labels[key]})
		}
	}
	return intern.Of(tested)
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

// A Server says whom a workload admits. It does not name the workload, so replicas have equal ones.
type Server struct {
	Authentication peerauthn.Authentication
	Authorization  intern.List[*authzpolicy.Object]
	Tokens         intern.List[*requestauthn.Object]
}

// ServerOf returns the policies of a workload.
func (v Inputs) ServerOf(c *incr.Ctx, w *aggregate.Workload) Server {
	return Server{peerauthn.In(c, v.Store, w.Ref.Namespace).For(w.Labels), authzpolicy.For(c, v.Store, w), requestauthn.For(c, v.Store, w)}
}
