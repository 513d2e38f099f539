// Package sidecar generates the config of Envoy sidecars.
//
// Outbound config is shared by all sidecars of a view, and is summed up from its hostnames:
//
//	hostname ─► hostResources ─┬─► clusters and assignments ─────────────────────────────┐
//	(outbound.go)              └─► hostListeners ─► listenerPart ─┬─► on its own address ─┼─► outbound
//	                               (host.go, port.go, chains.go)  └─► sharedListener ─────┘
//
// sum.go and group.go group the parts by listener. For a shared one, ranked.go settles clashes and builds
// the listener, with guard.go and unknown.go, and shared.go assembles its route configuration.
//
// Replicas share the inbound config (inbound.go) that is laid over that. Each proxy then adds what depends on
// its node or its address (snapshot.go).
//
// A lazy sidecar gets clusters and virtual hosts as separate resources, which its agent loads on demand: see
// package lazy, and lazy.go.
package sidecar

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// A Generator derives the config of one mesh's sidecars.
type Generator struct {
	*view.Views
	listeners *listener.Builder

	contexts      *incr.Memo[*view.Proxy, proxyContext]
	sidecarViews  *incr.Memo[viewKey, *sidecarView]
	hostListeners *incr.Memo[hostKey, *hostListeners]
	routedPorts   *incr.Memo[routedPortsKey, routedPorts]
	upstreamIndex *incr.Memo[intern.List[view.Upstream], upstreamIndex]
	routed        *incr.Fold[intern.List[view.Upstream], view.Upstream, view.UpstreamLists, view.UpstreamSets]
	onNode        *incr.Fold[nodeKey, perNode, view.UpstreamLists, view.UpstreamSets]
	hostnames     *view.HostFold[traits, *hostResources, *viewResources]
	shared        *incr.Fold[*sidecarView, *listenerGroup, sharedListener, sharedSets]
	ranked        *incr.Memo[rankedKey, *rankedListener]
	unknownHosts  *incr.Memo[unknownKey, *xds.Part]
	guards        *incr.Fold[guardKey, *aggregate.Definition, resources.List, xds.Set]
	outbound      *incr.Memo[*sidecarView, outbound]
	inbound       *incr.Memo[inboundKey, *inbound]
	tunnelEnds    *incr.Memo[tunnelEndKey, *tunnelEnd]
	replicas      *incr.Memo[replicasKey, *replicas]
	common        *incr.Memo[*replicas, commonConfig]

	fallbacks xds.Set       // the clusters that belong to no service
	dialled   *xds.Resource // see addTunnelStart
}

// New returns the generator of a mesh.
func New(v *view.Views) *Generator {
	g, graph := &Generator{Views: v, listeners: listener.NewBuilder(v.Config)}, v.Graph
	for _, fallback := range cluster.Fallbacks(g.Config) {
		g.fallbacks = g.fallbacks.With(resources.Encode(fallback.GetName(), fallback))
	}
	g.contexts = incr.NewMemo(graph, g.contextOf, incr.Same)
	g.sidecarViews = incr.NewMemo(graph, func(_ *incr.Ctx, key viewKey) *sidecarView { return &sidecarView{viewKey: key} }, incr.Same)
	g.hostListeners = incr.NewMemo(graph, g.buildHostListeners, incr.Never)
	g.routedPorts = incr.NewMemo(graph, g.findRoutedPorts, incr.Same)
	g.upstreamIndex = incr.NewMemo(graph, indexUpstreams, incr.Same)
	g.routed = view.NewUpstreamFold(v, g.sharedUpstreams, func(c *incr.Ctx, _ intern.List[view.Upstream], u view.Upstream) view.UpstreamLists {
		return v.ResourcesOf(c, u)
	})
	g.onNode = view.NewUpstreamFold(v, g.perNodeUpstreams, g.resourcesOnNode)
	g.hostnames = view.NewHostFold(v, view.HostFoldSpec[traits, *hostResources, *viewResources]{
		Derive: g.resourcesOfHost, Equal: (*hostResources).equal, Empty: g.emptyResources, Add: (*viewResources).with,
	})
	g.shared = g.newSharedFold()
	g.ranked = incr.NewMemo(graph, g.buildRanked, incr.Never)
	g.unknownHosts = incr.NewMemo(graph, buildUnknownHost, (*xds.Part).Equal)
	g.guards = resources.NewFold(graph, g.guardedServices, g.addressGuards)
	g.outbound = incr.NewMemo(graph, g.gatherOutbound, incr.Same)
	g.inbound = incr.NewMemo(graph, g.buildInbound, incr.Never)
	g.tunnelEnds = incr.NewMemo(graph, g.buildTunnelEnd, incr.Never)
	g.replicas = incr.NewMemo(graph, func(_ *incr.Ctx, key replicasKey) *replicas { return &replicas{replicasKey: key} }, incr.Same)
	g.common = incr.NewMemo(graph, g.gatherCommon, commonConfig.equal)
	return g
}

// A proxyContext is all that tells one sidecar's config from another's.
type proxyContext struct {
	replicas  *replicas
	node      string
	tunnelEnd *tunnelEnd // nil unless it accepts HBONE
	secrets   xds.Set
	providers intern.List[meshconfig.ProviderService]
}

func (g *Generator) contextOf(c *incr.Ctx, p *view.Proxy) proxyContext {
	context := g.ContextOf(c, &p.Node, cluster.Client{Families: p.Families(), NoSDS: p.NoSDS, Metrics: p.Metrics, HBONE: g.Tunnels.For(c, &p.Node)})
	telemetry := g.TelemetryOf(c, &p.Node, context.Workload)
	asClient := listener.Workload{Connections: p.Connections, Telemetry: telemetry.Client, OnDemand: p.Lazy}
	asServer := listener.Workload{Connections: p.Connections, Telemetry: telemetry.Server}
	traits := traits{redirected: p.Interception == proxy.Redirect, dnsCapture: p.DNSCapture, speaksHBONE: p.HBONE, own: asClient}
	inbound := g.inbound.Get(c, g.inboundKeyOf(c, &p.Node, context, asServer))
	return proxyContext{
		replicas:  g.replicas.Get(c, replicasKey{g.sidecarViews.Get(c, viewKey{context.View, traits}), inbound}),
		node:      context.NodeName,
		tunnelEnd: g.tunnelEndOf(c, p, context, inbound),
		providers: intern.Of(append(telemetry.Services(), inbound.providers...)),
		secrets:   g.secretsOf(c, p, context.View),
	}
}

// traits are what a sidecar's outbound config depends on besides its view.
type traits struct {
	redirected, dnsCapture bool
	speaksHBONE            bool // whether or not the mesh needs it
	own                    listener.Workload
}

type viewKey struct {
	*view.View
	traits
}

// A sidecarView is the sidecars that have the same outbound config.
type sidecarView struct {
	viewKey
	listeners, routes, hosts resources.Union // for gatherOutbound
}
