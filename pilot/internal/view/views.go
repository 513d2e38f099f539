// Package view works out, for the generators, where each client's traffic goes.
//
// Clients that must get the same outbound config share a [View]. A generator sums a view up over the
// hostnames in its scope with a [HostFold], from values that are keyed by just what they depend on,
// and so are built and encoded once for all the views in which they are equal:
//
//	Proxy ─► Context ─► View ─► for each hostname: Routing ─► RouteBuilder ─► routes
//	                      │                           └─► Upstream ─► Clusters, Assignments
//	                      └─► Base: a more general view, which does most of the work
//
// Take Service shop/cart, and a sidecar in namespace shop that has no Sidecar.
//
//  1. [Views.ContextOf] finds the sidecar's pod, and from it the view {shop, imports */*}. Its base is
//     the same view for a client of no namespace, which the sidecars of all namespaces share.
//  2. The base has one item for each hostname. For cart.shop.svc.cluster.local, [Resolver.RoutingOf] asks
//     the registry who owns the name, and the config store for its VirtualService and DestinationRule.
//  3. The sidecar generator turns that [Routing] into a virtual host or a listener, and adds the
//     [Views.Clusters] and [Views.Assignments] of its [Upstream].
//  4. Clients in shop may also say just "cart", so the base records that shop needs its own version of this
//     host. The view of shop derives that one hostname again, and takes all others from its base.
//
// When a pod of cart comes, the assignments and that one item of each view are derived again, and
// nothing else is.
package view

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/config/telemetry"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/observe"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// Inputs are what views are derived from.
type Inputs struct {
	Config       *meshconfig.Config
	Registry     *aggregate.Registry
	Store        *configstore.Store
	Gateways     *gatewaystate.Inputs
	Tunnels      *Tunnels
	LocalCluster string
}

// Views holds what all generators share. Like its graph, it is for one goroutine at a time.
type Views struct {
	Inputs
	Graph *incr.Graph

	views        *incr.Memo[Key, *View]
	routed       *incr.Memo[routedKey, *routedDestinations]
	clusters     *incr.Memo[upstreamKey, resources.List]
	assignments  *incr.Memo[upstreamKey, resources.List]
	secrets      *incr.Memo[secretKey, encodedSecret]
	tokenFilters *incr.Memo[tokenKey, xds.Set]
	podAddresses *incr.Memo[*aggregate.Service, Pods]
	telemetry    *incr.Memo[telemetry.Settings, *observe.Telemetry]
	providers    *incr.Memo[ProviderKey, ProviderSets]
	provider     *incr.Memo[providerKey, providerResources]
	tunnelStart  TunnelStart
}

// New returns the views of a mesh. It derives nothing until a client needs it.
func New(g *incr.Graph, inputs Inputs) *Views {
	v := &Views{Inputs: inputs, Graph: g}
	v.views = incr.NewMemo(g, v.newView, incr.Same)
	v.routed = incr.NewMemo(g, v.followRoutes, (*routedDestinations).equal)
	v.clusters = incr.NewMemo(g, v.buildClusters, resources.List.Equal)
	v.assignments = incr.NewMemo(g, v.buildAssignments, resources.List.Equal)
	v.secrets = incr.NewMemo(g, v.buildSecret, encodedSecret.equal)
	v.tokenFilters = incr.NewMemo(g, v.buildTokenFilter, incr.Same)
	v.podAddresses = incr.NewMemo(g, v.listPodAddresses, Pods.equal)
	v.telemetry = incr.NewMemo(g, v.translateTelemetry, incr.Same)
	v.providers = incr.NewMemo(g, v.gatherProviders, incr.Same)
	v.provider = incr.NewMemo(g, v.buildProvider, providerResources.equal)
	return v
}

// A Key holds all that decides where a client's traffic goes.
type Key struct {
	Namespace string
	Scope     *sidecarscope.Scope
	Client    cluster.Client
	Topology  cluster.Topology // with only the labels that some rule tests, and [AnyNode]
}

// AnyNode stands in a view for each proxy's own node. No real one has this name.
const AnyNode = "*"

// A View is a Key in the forms that lookups take. Equal keys give the same pointer.
type View struct {
	Key
	Services aggregate.Client
	Rules    configstore.Client

	// Base is the same view without its labels or, if it has none and imports from the whole mesh,
	// without its namespace. It is nil for any other.
	Base *View
}

// Get returns the view of a key.
func (v *Views) Get(c *incr.Ctx, key Key) *View { return v.views.Get(c, key) }

func (v *Views) newView(c *incr.Ctx, key Key) *View {
	view := &View{
		Key:      key,
		Services: aggregate.Client{Namespace: key.Namespace, Cluster: key.Topology.Cluster, Imports: key.Scope.Imports},
		Rules:    configstore.Client{Namespace: key.Namespace, Labels: key.Topology.LabelMap(), Imports: key.Scope.Imports},
	}
	general := key
	switch {
	case len(view.Rules.Labels) > 0:
		general.Topology.Labels = intern.List[cluster.Label]{}
	case key.Scope.MeshWide():
		general.Namespace = ""
	}
	if general != key {
		view.Base = v.Get(c, general)
	}
	return view
}
