package sidecar

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/xds"
)

// hostResources are what one hostname adds to a view.
type hostResources struct {
	listeners *hostListeners
	target    view.UpstreamLists
	routed    view.UpstreamSets // of the destinations of its VirtualService
	perNode   perNode
}

// perNode are a host's upstreams that depend on the proxy's node, and so are not the view's to hold.
type perNode struct{ target, routed intern.List[view.Upstream] }

func (h *hostResources) equal(other *hostResources) bool {
	if h == nil || other == nil {
		return h == other
	}
	return h.listeners.equal(other.listeners) && h.target.Equal(other.target) && h.routed == other.routed && h.perNode == other.perNode
}

func (g *Generator) resourcesOfHost(c *incr.Ctx, v *view.View, t traits, hostname string, exceptions *configstore.Exceptions) *hostResources {
	resolver := view.Resolver{Views: g.Views, Ctx: c, View: v, Exceptions: exceptions}
	routing, found := resolver.RoutingOf(hostname)
	if !found {
		return nil
	}
	h := &hostResources{listeners: g.hostListeners.Get(c, g.hostKeyOf(resolver, routing, t))}
	var target intern.List[view.Upstream]
	routed := resolver.RoutedUpstreams(&routing)
	if routing.Target.Service != nil {
		upstream := g.UpstreamOf(v, routing.Target)
		if upstream.PerNode() || routed != target {
			target = intern.Of([]view.Upstream{upstream})
		}
		if upstream.PerNode() {
			h.perNode.target = target
		} else {
			h.target = g.ResourcesOf(c, upstream)
		}
	}
	// Most rules lead only to their own host.
	if routing.Routes != nil && routed != target {
		h.routed, h.perNode.routed = g.routed.Get(c, routed), g.upstreamIndex.Get(c, routed).perNode
	}
	return h
}

// An upstreamIndex divides a list of upstreams.
type upstreamIndex struct {
	shared  pmap.Map[view.Upstream] // by hostname
	perNode intern.List[view.Upstream]
}

func indexUpstreams(_ *incr.Ctx, all intern.List[view.Upstream]) upstreamIndex {
	var shared pmap.Editor[view.Upstream]
	var perNode []view.Upstream
	for upstream := range all.All() {
		if upstream.PerNode() {
			perNode = append(perNode, upstream)
		} else {
			shared.Set(upstream.Hostname(), upstream)
		}
	}
	return upstreamIndex{shared.Map(), intern.Of(perNode)}
}

func (g *Generator) sharedUpstreams(c *incr.Ctx, all intern.List[view.Upstream]) pmap.Map[view.Upstream] {
	return g.upstreamIndex.Get(c, all).shared
}

type nodeKey struct {
	view *sidecarView
	node string
}

func (g *Generator) perNodeUpstreams(c *incr.Ctx, key nodeKey) pmap.Map[perNode] {
	return g.hostnames.Get(c, key.view.View, key.view.traits).perNode
}

func (g *Generator) resourcesOnNode(c *incr.Ctx, key nodeKey, upstreams perNode) (all view.UpstreamLists) {
	for _, upstream := range append(upstreams.target.Slice(), upstreams.routed.Slice()...) {
		own := g.ResourcesOf(c, upstream.On(key.node))
		all.Clusters, all.Assignments = append(all.Clusters, own.Clusters...), append(all.Assignments, own.Assignments...)
	}
	return all
}

// outbound is a sidecar's config for the connections that its application opens.
type outbound struct {
	clusters, assignments, listeners, routes xds.Set
	hosts                                    xds.Set // only for lazy sidecars
	perNode                                  bool    // some upstreams are left to each node
}

func (g *Generator) gatherOutbound(c *incr.Ctx, v *sidecarView) outbound {
	sum, shared := g.hostnames.Get(c, v.View, v.traits), g.shared.Get(c, v)
	listeners := []xds.Set{sum.listeners, shared.listeners}
	for _, keys := range shared.guards.All() {
		for _, key := range keys {
			listeners = append(listeners, g.guards.Get(c, key))
		}
	}
	if shared.guards.Len() > 0 && v.Base != nil && !v.listeners.Started() {
		// Both the guards and the hosts' listeners may be many. The base has already joined nearly the same.
		base := g.sidecarViews.Get(c, viewKey{v.Base, v.traits})
		g.outbound.Get(c, base)
		v.listeners = base.listeners
	}
	return outbound{
		clusters:    sum.clusters.Set,
		assignments: sum.assignments.Set,
		listeners:   v.listeners.Of(listeners...),
		routes:      v.routes.Of(sum.routes.Set, shared.routes),
		hosts:       v.hosts.Of(sum.hosts.Set, shared.hosts),
		perNode:     sum.perNode.Len() > 0,
	}
}
