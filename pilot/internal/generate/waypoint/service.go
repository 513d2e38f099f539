package waypoint

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
)

func (g *Generator) candidateServices(c *incr.Ctx, p *view.Proxy) []pmap.Map[bool] {
	if w := g.contexts.Get(c, p).waypoint; w != nil && w.TakesServices() {
		return waypoint.Candidates(c, g.Store, w.Name)
	}
	return nil
}

func (g *Generator) shareOfService(c *incr.Ctx, p *view.Proxy, hostname string, _ bool) *share {
	context := g.contexts.Get(c, p)
	resolver := g.Resolver(c, context.view)
	service := resolver.Resolve(hostname)
	if service == nil || context.waypoint == nil {
		return nil
	}
	duty := context.waypoint.DutyToService(c, g.Store, service)
	if duty == waypoint.None {
		return nil
	}
	routing, _ := resolver.RoutingOf(hostname)
	s := new(share)
	key := portsKey{routing, resolver.ConsumersOf(routing), g.frontOf(c, s, p, context, service)}
	key.Draining = duty == waypoint.Drain

	ports := g.ports.Get(c, key)
	for kind, list := range ports.resources {
		s.add(kind, list...)
	}
	s.addresses = ports.addresses
	for _, spec := range ports.specs {
		g.addCluster(c, s, context, resolver.ResolveTarget(spec.Name.Hostname), spec)
	}
	return s
}

// addCluster adds one of a destination's. It is empty if it needs a secret that the proxy cannot have.
func (g *Generator) addCluster(c *incr.Ctx, s *share, context proxyContext, to view.Destination, spec cluster.Spec) {
	upstream, name := g.UpstreamOf(context.view, to).On(context.node), spec.Name.String()
	needed, usable := g.Secrets(c, context.holder, spec.Secrets())
	if spec.Closed = !usable; spec.Closed {
		s.add(clusters, g.BuildCluster(c, upstream, spec))
		return
	}
	own := g.ResourcesOf(c, upstream)
	s.add(clusters, resources.Optional(own.Clusters.Named(name))...)
	s.add(assignments, resources.Optional(own.Assignments.Named(name))...)
	s.add(secrets, needed...)
}
