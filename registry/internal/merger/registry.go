// Package merger merges the records of every source into one registry, in which each hostname
// has one owner for each client and every loser is reported.
//
// It stores each object as its source delivered it and derives all else in an incremental graph, so
// its answers depend on the present objects alone.
package merger

import (
	"net/netip"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
)

// Options are the mesh-wide settings. They are fixed for the life of a [Registry].
type Options struct {
	LocalCluster string
	Domain       string   // such as "cluster.local"
	SourceOrder  []string // the sources of registry.ClassOther, best first

	Selects         func(namespace registry.Labels) bool // nil selects every namespace
	ClusterLocal    func(hostname string) bool           // nil makes no host cluster-local
	DefaultExportTo registry.ExportTo
}

// A Registry holds the objects of all sources. Like its graph, it is for one goroutine at a time.
type Registry struct {
	options Options
	inputs

	selected              *incr.Memo[place, bool]
	claims                *incr.Memo[string, claims]
	services              *incr.Memo[serviceKey, *Service]
	endpoints             *incr.Memo[*Service, []Endpoint]
	identities            *incr.Memo[*Service, Identities]
	tagged                incr.Lookup[workloadGroup, *Workload]
	hostnameTags          incr.Lookup[string, bool]
	addressTags, nameTags incr.Lookup[uint16, *Definition]
	conflicts             *incr.Fold[struct{}, bool, []Conflict, pmap.Map[[]Conflict]]
}

// inputs are the stored objects. Groups are keyed by objectID unless noted.
type inputs struct {
	definitions map[registry.Ref]*Definition
	byHostname  incr.Index[string, *Definition]
	bySelector  incr.Index[place, *Definition] // by namespace and one label of the selector
	byAddress   incr.Index[netip.Addr, *Definition]
	byPort      incr.Index[uint16, *Definition]
	hostnames   incr.Index[string, bool] // by namespace, then hostname
	contested   incr.Index[struct{}, bool]
	private     incr.Index[struct{}, *Definition] // the Kubernetes Services that are not public

	slices     map[registry.Ref]*slice
	slicesOf   incr.Index[place, *slice]
	hostsAt    incr.Index[place, string] // by namespace and endpoint address
	workloads  *incr.Table[registry.Ref, *Workload]
	grouped    incr.Index[workloadGroup, *Workload]
	everywhere incr.Index[struct{}, *Workload]
	namespaces *incr.Table[place, *registry.Namespace]
	nodes      *incr.Table[place, *registry.Node]
}

// A place is a name within a source, a namespace, or both.
type place struct{ source, namespace, name string }

// AllNamespaces stands for every namespace in [Registry.Hostnames].
const AllNamespaces = "*"

// New returns an empty registry in g.
func New(g *incr.Graph, options Options) *Registry {
	r := &Registry{options: options, inputs: inputs{
		definitions: map[registry.Ref]*Definition{},
		byHostname:  incr.NewIndex[string, *Definition](g),
		bySelector:  incr.NewIndex[place, *Definition](g),
		byAddress:   incr.NewIndex[netip.Addr, *Definition](g),
		byPort:      incr.NewIndex[uint16, *Definition](g),
		hostnames:   incr.NewIndex[string, bool](g),
		contested:   incr.NewIndex[struct{}, bool](g),
		private:     incr.NewIndex[struct{}, *Definition](g),
		slices:      map[registry.Ref]*slice{},
		slicesOf:    incr.NewIndex[place, *slice](g),
		hostsAt:     incr.NewIndex[place, string](g),
		workloads:   incr.NewTable[registry.Ref, *Workload](g),
		grouped:     incr.NewIndex[workloadGroup, *Workload](g),
		everywhere:  incr.NewIndex[struct{}, *Workload](g),
		namespaces:  incr.NewTable[place, *registry.Namespace](g),
		nodes:       incr.NewTable[place, *registry.Node](g),
	}}
	r.selected = incr.NewMemo(g, r.matchSelectors, incr.Same)
	r.claims = incr.NewMemo(g, r.gatherClaims, claims.equal)
	r.services = incr.NewMemo(g, r.merge, (*Service).equal)
	r.endpoints = incr.NewMemo(g, r.joinEndpoints, sameEndpoints)
	r.identities = incr.NewMemo(g, r.gatherIdentities, Identities.equal)
	r.tagged = incr.NewLookup(g, r.grouped.Get, func(_ *incr.Ctx, _ string, w *Workload) []string { return w.tags() })
	r.hostnameTags = incr.NewLookup(g, r.hostnames.Get, hostnameTags)
	r.addressTags = incr.NewLookup(g, r.byPort.Get, addressTags)
	r.nameTags = incr.NewLookup(g, r.byPort.Get, nameTags)
	r.conflicts = r.newConflictFold(g)
	return r
}

// Put stores an object's value, or with nil deletes it. Values of other types are ignored.
func (r *Registry) Put(ref registry.Ref, value registry.Value) {
	service, _ := value.(*registry.Service)
	set, _ := value.(*registry.EndpointSet)
	workload, _ := value.(*registry.Workload)
	r.putDefinition(ref, service)
	r.putSlice(ref, set)
	r.putWorkload(ref, workload)

	switch at := (place{source: ref.Source, name: ref.Name}); ref.Kind {
	case registry.KindNamespace:
		namespace, _ := value.(*registry.Namespace)
		r.namespaces.Set(at, namespace)
	case registry.KindNode:
		node, _ := value.(*registry.Node)
		r.nodes.Set(at, node)
	}
}

// Hostnames returns the set of names that objects of one namespace, or of all, lay claim to.
func (r *Registry) Hostnames(c *incr.Ctx, namespace string) pmap.Map[bool] {
	return r.hostnames.Get(c, namespace)
}

func objectID(ref registry.Ref) string {
	return ref.Namespace + "/" + ref.Name + "/" + ref.Kind + "/" + ref.Source
}
