package sidecar

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/lazy"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/xds"
)

type replicasKey struct {
	view    *sidecarView
	inbound *inbound
}

// replicas are the sidecars that have the same outbound and inbound config.
type replicas struct {
	replicasKey

	// For gatherCommon. It is cheaper to replace one set of the last snapshot than to add them all.
	clusters, listeners resources.Union
	last                xds.Snapshot
}

// A commonConfig is what all of some replicas are sent. For most it is all that they are sent.
type commonConfig struct {
	snapshot xds.Snapshot
	perNode  bool // some upstreams are left to each node
}

func (a commonConfig) equal(b commonConfig) bool {
	return a.perNode == b.perNode && a.snapshot.Equal(b.snapshot)
}

func (g *Generator) gatherCommon(c *incr.Ctx, r *replicas) commonConfig {
	out := g.outbound.Get(c, r.view)
	if r.view.lazy() {
		r.last = r.last.
			With(xds.ClusterType, r.clusters.Of(r.inbound.clusters, g.fallbacks)).
			With(lazy.ClusterType, out.clusters).
			With(lazy.VirtualHostType, out.hosts)
	} else {
		r.last = r.last.With(xds.ClusterType, r.clusters.Of(r.inbound.clusters, out.clusters))
	}
	r.last = r.last.
		With(xds.EndpointType, out.assignments).
		With(xds.ListenerType, r.listeners.Of(r.inbound.listeners, out.listeners)).
		With(xds.RouteType, out.routes).
		With(jwtauthn.ExtensionType, g.TokenFilter(c, r.inbound.tokens, false)).
		With(xds.SecretType, xds.Set{})
	return commonConfig{r.last, out.perNode}
}

// SnapshotFunc implements generate.Generator.
func (g *Generator) SnapshotFunc(p *view.Proxy) func(*incr.Ctx) xds.Snapshot {
	var own struct{ clusters, lazyClusters, assignments, listeners, routes overlay }
	return func(c *incr.Ctx) xds.Snapshot {
		context := g.contexts.Get(c, p)
		common, v := g.common.Get(c, context.replicas), context.replicas.view
		var onNode view.UpstreamSets
		if common.perNode {
			onNode = g.onNode.Get(c, nodeKey{v, context.node})
		}
		providers := g.ProviderResources(c, view.ProviderKey{View: v.View, Node: context.node, Services: context.providers})

		snapshot := common.snapshot
		if p.Lazy {
			snapshot = own.clusters.add(snapshot, xds.ClusterType, providers.Clusters)
			snapshot = own.lazyClusters.add(snapshot, lazy.ClusterType, onNode.Clusters)
		} else {
			snapshot = own.clusters.add(snapshot, xds.ClusterType, providers.Clusters, onNode.Clusters)
		}
		snapshot = own.assignments.add(snapshot, xds.EndpointType, providers.Assignments, onNode.Assignments)
		if end := context.tunnelEnd; end != nil {
			snapshot = own.listeners.add(snapshot, xds.ListenerType, end.listeners)
			snapshot = own.routes.add(snapshot, xds.RouteType, end.routes)
		}
		return snapshot.With(xds.SecretType, context.secrets)
	}
}

// An overlay adds one proxy's own resources of a type to those of its replicas. Most proxies have none, and so no union.
type overlay struct{ union *resources.Union }

func (o *overlay) add(common xds.Snapshot, typeURL string, own ...xds.Set) xds.Snapshot {
	if !slices.ContainsFunc(own, func(set xds.Set) bool { return set.Len() > 0 }) {
		o.union = nil
		return common
	}
	if o.union == nil {
		o.union = new(resources.Union)
	}
	return common.With(typeURL, o.union.Of(append(own, common.Get(typeURL))...))
}
