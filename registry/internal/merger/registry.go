// Package merger merges the records of every source into one registry, in which each hostname
// has one owner for each client and every loser is reported.
//
// It stores each object as its source delivered it and derives all else in an incremental graph, so
// its answers depend on the present objects alone. Each lookup reads an index that is as selective
// as its key, so a change reaches only the answers that it can alter.
package merger

import (
	"net/netip"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/incr/selector"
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

	fewNamespaces int // see crowded.go

	selected   *incr.Memo[place, bool]
	claims     *incr.Memo[string, claims]
	entryOwns  *incr.Memo[*Definition, bool]
	services   *incr.Memo[serviceKey, *Service]
	endpoints  *incr.Memo[*Service, []Endpoint]
	identities *incr.Memo[*Service, Identities]
	conflicts  *incr.Fold[struct{}, Declaration, []Conflict, pmap.Map[[]Conflict]]

	workloadsAt, workloadsMatching incr.Lookup[workloadGroup, *Workload]
	hostnameTags                   incr.Lookup[string, bool]
	addressTags, nameTags          incr.Lookup[uint16, *Definition]
	privateTags                    incr.Lookup[struct{}, *Definition]

	bestExported  ranking[export]
	bestInRange   ranking[portRange]
	bestNamed     ranking[portName]
	bestOnTCPPort ranking[tcpRivals]
}

// inputs are the stored objects. Groups are keyed by objectID unless noted.
type inputs struct {
	definitions map[registry.Ref]*Definition
	bySelector  selector.Index[*Definition]
	byEndpoint  incr.Index[place, declaredEndpoint] // by namespace and address
	entryByName incr.Index[place, *Definition]      // ServiceEntries, by namespace and name

	// Kubernetes Services.
	byHostname incr.Index[string, *Definition]
	byAddress  incr.Index[netip.Addr, *Definition]
	byPort     incr.Index[uint16, *Definition]
	private    incr.Index[struct{}, *Definition] // those that are not public

	// Entries: ServiceEntries, and the services of other registries.
	entries   incr.Index[Declaration, *Definition]
	byExport  incr.Index[export, *Definition]
	declaring incr.Index[string, bool] // by hostname, the namespaces that have entries for it
	crowded   *incr.Table[string, bool]

	byTCPPort    incr.Index[tcpPort, *Definition]
	hostnames    incr.Index[string, bool]          // by namespace, then hostname
	declarations incr.Index[struct{}, Declaration] // by their string form
	contested    incr.Index[struct{}, Declaration] // those that could be in conflict

	slices   map[registry.Ref]*slice
	slicesOf incr.Index[place, *slice]
	slicesAt incr.Index[place, *sliceTarget] // by namespace and address

	workloads          *incr.Table[registry.Ref, *Workload]
	grouped            incr.Index[workloadGroup, *Workload]
	everywhere         incr.Index[struct{}, *Workload]
	hasWorkloadEntries *incr.Table[string, bool] // by namespace
	namespaces         *incr.Table[place, namespaceSettings]
	namespaceObjects   *incr.Table[place, *registry.Namespace]
	nodes              *incr.Table[place, *registry.Node]
}

// A place is a name within a source, a namespace, or both.
type place struct{ source, namespace, name string }

// AllNamespaces stands for every namespace in [Registry.Hostnames].
const AllNamespaces = "*"

// New returns an empty registry in g.
func New(g *incr.Graph, options Options) *Registry {
	r := &Registry{options: options, fewNamespaces: fewNamespaces, inputs: newInputs(g)}
	r.selected = incr.NewMemo(g, r.matchSelectors, incr.Same)
	r.claims = incr.NewMemo(g, r.gatherClaims, claims.equal)
	r.entryOwns = incr.NewMemo(g, r.winsAnywhere, incr.Same)
	r.services = incr.NewMemo(g, r.merge, (*Service).equal)
	r.endpoints = incr.NewMemo(g, r.collectEndpoints, sameEndpoints)
	r.identities = incr.NewMemo(g, r.gatherIdentities, Identities.equal)
	r.conflicts = r.newConflictFold(g)

	// Lookups and rankings are projections: each may read only those above it.
	r.workloadsAt = incr.NewLookup(g, r.grouped.Get, func(_ *incr.Ctx, _ string, w *Workload) []string { return w.Addresses })
	r.workloadsMatching = incr.NewLookup(g, r.grouped.Get, r.selectorsOf)
	r.hostnameTags = incr.NewLookup(g, r.hostnames.Get, hostnameTags)
	r.addressTags = incr.NewLookup(g, r.byPort.Get, addressTags)
	r.nameTags = incr.NewLookup(g, r.byPort.Get, nameTags)
	r.privateTags = incr.NewLookup(g, r.private.Get, addressTags)
	r.bestExported = newRanking(g, r.exportedTo, func(c *incr.Ctx, _ export, d *Definition) bool { return r.inMesh(c, d) })
	r.bestInRange = newRanking(g, r.servicesInRange, func(c *incr.Ctx, _ portRange, d *Definition) bool { return r.inMesh(c, d) })
	r.bestNamed = newRanking(g, r.servicesNamed, r.hasNameUnder)
	r.bestOnTCPPort = newRanking(g, r.onTCPPort, r.isTCPRival)
	return r
}

func newInputs(g *incr.Graph) inputs {
	return inputs{
		definitions: map[registry.Ref]*Definition{},
		bySelector:  selector.NewIndex[*Definition](g),
		byEndpoint:  incr.NewIndex[place, declaredEndpoint](g),
		entryByName: incr.NewIndex[place, *Definition](g),

		byHostname: incr.NewIndex[string, *Definition](g),
		byAddress:  incr.NewIndex[netip.Addr, *Definition](g),
		byPort:     incr.NewIndex[uint16, *Definition](g),
		private:    incr.NewIndex[struct{}, *Definition](g),

		entries:   incr.NewIndex[Declaration, *Definition](g),
		byExport:  incr.NewIndex[export, *Definition](g),
		declaring: incr.NewIndex[string, bool](g),
		crowded:   incr.NewTable[string, bool](g),

		byTCPPort:    incr.NewIndex[tcpPort, *Definition](g),
		hostnames:    incr.NewIndex[string, bool](g),
		declarations: incr.NewIndex[struct{}, Declaration](g),
		contested:    incr.NewIndex[struct{}, Declaration](g),

		slices:   map[registry.Ref]*slice{},
		slicesOf: incr.NewIndex[place, *slice](g),
		slicesAt: incr.NewIndex[place, *sliceTarget](g),

		workloads:          incr.NewTable[registry.Ref, *Workload](g),
		grouped:            incr.NewIndex[workloadGroup, *Workload](g),
		everywhere:         incr.NewIndex[struct{}, *Workload](g),
		hasWorkloadEntries: incr.NewTable[string, bool](g),
		namespaces:         incr.NewTable[place, namespaceSettings](g),
		namespaceObjects:   incr.NewTable[place, *registry.Namespace](g),
		nodes:              incr.NewTable[place, *registry.Node](g),
	}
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
		r.namespaces.Set(at, r.settingsOf(ref.Name, namespace))
		r.namespaceObjects.Set(at, namespace)
	case registry.KindNode:
		node, _ := value.(*registry.Node)
		r.nodes.Set(at, node)
	}
}

// Hostnames returns the set of names that objects of one namespace, or of all, declare.
func (r *Registry) Hostnames(c *incr.Ctx, namespace string) pmap.Map[bool] {
	return r.hostnames.Get(c, namespace)
}

func objectID(ref registry.Ref) string {
	return ref.Namespace + "/" + ref.Name + "/" + ref.Kind + "/" + ref.Source
}
