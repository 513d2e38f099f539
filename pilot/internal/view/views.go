// Package view works out what each client is sent, at a cost that follows what changed.
//
// Proxies that must get the same outbound config share a view. A view is a fold over the hostnames
// in its scope, and each hostname's clusters, assignments and routes are memos keyed by just what
// they depend on, so they are encoded once for all the views in which they are equal. Views of the
// whole mesh that differ only by namespace share one fold too. Only a proxy's inbound config, and
// assignments that depend on its node, are laid over that per proxy.
package view

import (
	"fmt"
	"net/netip"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/rulebook"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// Inputs are what views are derived from.
type Inputs struct {
	Config       *meshconfig.Config
	Registry     *aggregate.Registry
	Book         *rulebook.Book
	LocalCluster string
}

// Views derives the config of every kind of client. Like its graph, it is for one goroutine at a time.
type Views struct {
	Inputs
	listeners *listener.Builder

	profiles     *incr.Memo[*Follower, profile]
	views        *incr.Memo[viewKey, *view]
	clusters     *incr.Memo[upstreamKey, resources]
	assignments  *incr.Memo[upstreamKey, resources]
	entrances    *incr.Memo[entranceKey, *entrance]
	podAddresses *incr.Memo[*aggregate.Service, []netip.Addr]
	hosts        *incr.Fold[*view, bool, part, *tally]
	doors        *incr.Fold[*view, claims, door, doorSets]
	layered      *incr.Memo[layers, xds.Set]
	outbound     *incr.Memo[*view, outbound]
	inbound      *incr.Memo[inboundKey, *inbound]
	named        *incr.Memo[namedKey, *xds.Resource]
	nameTables   *incr.Fold[*view, bool, *xds.Resource, xds.Set]
	ztunnel      *ztunnelViews
}

// New returns the views of a mesh. It derives nothing until a client needs it.
func New(g *incr.Graph, inputs Inputs) *Views {
	v := &Views{Inputs: inputs, listeners: listener.NewBuilder(inputs.Config), ztunnel: newZtunnelViews(g, inputs)}
	v.profiles = incr.NewMemo(g, v.newProfile, incr.Same)
	v.views = incr.NewMemo(g, v.newView, incr.Same)
	v.clusters = incr.NewMemo(g, v.buildClusters, resources.equal)
	v.assignments = incr.NewMemo(g, v.buildAssignments, resources.equal)
	v.entrances = incr.NewMemo(g, v.buildEntrance, incr.Never)
	v.podAddresses = incr.NewMemo(g, v.listPodAddresses, slices.Equal)
	v.hosts = v.newHostFold(g)
	v.doors = v.newDoorFold(g)
	v.layered = incr.NewMemo(g, flatten, incr.Same)
	v.outbound = incr.NewMemo(g, v.gatherOutbound, incr.Same)
	v.inbound = incr.NewMemo(g, v.buildInbound, incr.Never)
	v.named = incr.NewMemo(g, v.buildNamed, (*xds.Resource).Equal)
	v.nameTables = v.newNameTableFold(g)
	return v
}

// A viewKey holds all that a proxy's outbound config depends on.
type viewKey struct {
	namespace  string
	scope      *rulebook.Scope
	client     cluster.Client
	place      cluster.Place // with anyNode for its node
	redirected bool
	dnsCapture bool
}

// anyNode stands in a view's place for each proxy's own node. No real one has this name.
const anyNode = "*"

// A view is a viewKey in the forms that lookups take.
type view struct {
	viewKey
	services aggregate.Client
	rules    rulebook.Client
	// base is the same view for a client of no namespace, if it is large enough to be worth
	// sharing. This one then derives only the hostnames in which its namespace may matter.
	base *view
}

func (v *Views) newView(c *incr.Ctx, key viewKey) *view {
	var base *view
	if common := key; key.namespace != "" && key.scope.MeshWide() {
		common.namespace = ""
		base = v.views.Get(c, common)
	}
	return &view{
		base:     base,
		viewKey:  key,
		services: aggregate.Client{Namespace: key.namespace, Cluster: key.place.Cluster, Imports: key.scope.Imports},
		rules:    rulebook.Client{Namespace: key.namespace, Labels: key.place.LabelMap(), Scope: key.scope},
	}
}

type resources []*xds.Resource

func (r resources) equal(other resources) bool {
	return slices.EqualFunc(r, other, (*xds.Resource).Equal)
}

func encode(name string, m proto.Message) *xds.Resource { return must(xds.Encode(name, m)) }

// must is for encoding, which fails only on a string that is not UTF-8. None gets this far.
func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprintf("view: %v", err))
	}
	return value
}
