package view

import (
	"cmp"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/xds"
)

// GatewayContextOf is [Views.ContextOf] for a gateway or a waypoint, to which no Sidecar applies.
func (v *Views) GatewayContextOf(c *incr.Ctx, node *proxy.Node) Context {
	w := v.WorkloadOf(c, node)
	key := Key{
		Namespace: node.Namespace, Scope: sidecarscope.ScopeOf(c, v.Store, nil, node.Namespace),
		Client: cluster.Client{
			Families: node.Families(), NoSDS: node.NoSDS, Metrics: node.Metrics, HBONE: v.Tunnels.For(c, node),
			Gateway: true, Waypoint: node.Kind == proxy.Waypoint,
		},
		Topology: v.topologyOf(c, node, w),
	}
	return Context{Workload: w, View: v.Get(c, key), NodeName: cmp.Or(w.Node, node.NodeName)}
}

// Spec returns one cluster of a destination, if it has a service with that port and subset.
func (r Resolver) Spec(d Destination, port uint16, subset string) (cluster.Spec, bool) {
	if d.Service == nil {
		return cluster.Spec{}, false
	}
	return d.upstream(r.Config, r.View.Client).Spec(port, subset)
}

// BuildCluster returns a cluster of an upstream from a spec that the caller may have changed.
// Unlike those of [Views.Clusters], it is not shared.
func (v *Views) BuildCluster(c *incr.Ctx, u Upstream, spec cluster.Spec) *xds.Resource {
	var backends cluster.Backends
	if spec.Discovery() != cluster.ByAssignment {
		backends = v.backends(c, u.assignments)
	}
	return resources.Encode(spec.Name.String(), spec.Cluster(v.Registry.Identities(c, spec.Service), backends))
}
