package waypoint

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// The listeners for the traffic that is addressed to pods. A TCP port is spared the inspectors, since its server may speak first.
const (
	inspectedWorkloads = "inbound-pod"
	drainingWorkloads  = "inbound-pod-draining"
	opaqueWorkloads    = "inbound-pod-tcp"
)

func (g *Generator) addWorkloadListeners(c *incr.Ctx, s *share, p *view.Proxy, context proxyContext) {
	builder := g.builderOf(g.frontOf(c, s, p, context, nil))
	s.addListeners(builder.Workloads(inspectedWorkloads, false), builder.Workloads(opaqueWorkloads, true), hbone.WorkloadOriginator(cluster.Passthrough))
	builder.Draining = true
	s.addListeners(builder.Workloads(drainingWorkloads, false))
	s.addClusters(cluster.ToWorkloads(g.Config))
}

// Envoy drains a listener's connections only all together, so the pods that follow a namespace's label have their own.
func workloadsOf(namespace string) string { return inspectedWorkloads + "/" + namespace }

func (g *Generator) candidateNamespaces(c *incr.Ctx, p *view.Proxy) []pmap.Map[bool] {
	if w := g.contexts.Get(c, p).waypoint; w != nil && w.TakesWorkloads() {
		return []pmap.Map[bool]{g.Store.Gateways.Waypoints.Namespaces.Get(c, w.Name)}
	}
	return nil
}

func (g *Generator) shareOfNamespace(c *incr.Ctx, p *view.Proxy, namespace string, _ bool) *share {
	context := g.contexts.Get(c, p)
	if context.waypoint == nil {
		return nil
	}
	s := new(share)
	f := g.frontOf(c, s, p, context, nil)
	f.Draining = context.waypoint.DutyToNamespace(c, g.Store, namespace) == waypoint.Drain
	s.addListeners(g.builderOf(f).Workloads(workloadsOf(namespace), false))
	return s
}

func (g *Generator) candidateWorkloads(c *incr.Ctx, w *waypoint.Waypoint) []pmap.Map[*aggregate.Workload] {
	if w == nil || !w.TakesWorkloads() {
		return nil
	}
	return waypoint.CandidateWorkloads(c, g.Store, w.Name)
}

func (g *Generator) shareOfWorkload(c *incr.Ctx, at *waypoint.Waypoint, _ string, candidate *aggregate.Workload) *share {
	w := g.Registry.Workload(c, candidate.Ref)
	if w == nil || !g.Registry.Selected(c, w.Ref) {
		return nil
	}
	inner := inspectedWorkloads
	switch duty := at.DutyToWorkload(c, g.Store, w); {
	case duty == waypoint.None:
		return nil
	case waypoint.FollowsNamespace(c, g.Store, w):
		inner = workloadsOf(w.Ref.Namespace)
	case duty == waypoint.Drain:
		inner = drainingWorkloads
	}
	var identities []string
	if w.Ambient || mtls.Tunnelled(w.Labels) {
		for _, domain := range g.Config.TrustDomains() {
			identities = append(identities, mtls.Identity(domain, w.Ref.Namespace, cmp.Or(w.ServiceAccount, "default")))
		}
	}
	var opaquePorts []uint16
	for _, port := range g.Registry.ServedPorts(c, w) {
		if port.Protocol == registry.ProtocolTCP {
			opaquePorts = append(opaquePorts, port.Number)
		}
	}
	s, inspected, opaque := new(share), hbone.WorkloadCluster(inner, identities), hbone.WorkloadCluster(opaqueWorkloads, identities)
	s.addClusters(inspected, opaque)
	routes := encodeRoutes(listener.WorkloadRoutes(opaquePorts, opaque.GetName(), inspected.GetName())...)
	for _, text := range w.Addresses {
		// Loopback would be the waypoint's own. A pod outranks a WorkloadEntry, and one that is going the pod that has its address now.
		if ip, err := netip.ParseAddr(text); err == nil && !ip.IsLoopback() && !ip.IsUnspecified() {
			s.addresses = append(s.addresses, address{domain: net.JoinHostPort(text, "*"), rank: fmt.Sprint(!w.IsPod(), w.Health, w.Ref), routes: routes})
		}
	}
	return s
}
