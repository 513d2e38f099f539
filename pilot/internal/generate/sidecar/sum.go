package sidecar

import (
	"cmp"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/xds"
)

// viewResources are the sum of a view's hostResources. They never change, and share their memory
// with the sum that they came from.
type viewResources struct {
	clusters, assignments, routes resources.Counted
	hosts                         resources.Counted // only for lazy sidecars
	perNode                       pmap.Map[perNode] // by hostname

	groups    pmap.Map[*listenerGroup] // by listener name
	listeners xds.Set                  // those that one host has to itself
	shared    pmap.Map[*listenerGroup] // the groups of all others
}

func (g *Generator) emptyResources(v *view.View, t traits) *viewResources {
	sum := new(viewResources)
	if !t.lazy() {
		sum.clusters.Set = g.fallbacks
	}
	if t.redirected {
		l := g.listeners.With(t.own).VirtualOutbound(v.Client.Families, v.Scope.RegistryOnly)
		sum.listeners = sum.listeners.With(resources.Encode(l.GetName(), l))
	}
	return sum
}

var noResources = &hostResources{listeners: new(hostListeners)}

// with returns the sum after some hosts have changed.
func (r *viewResources) with(deltas []incr.Delta[*hostResources], base *viewResources) *viewResources {
	var clusters, assignments, routes, hosts []resources.Change
	sum, perNodes, groups := *r, r.perNode.Edit(), groupEditors{from: r.groups, open: map[string]*groupEditor{}}
	for _, d := range deltas {
		from, to := cmp.Or(d.Old, noResources), cmp.Or(d.New, noResources)
		clusters = resources.AppendChange(clusters, from.target.Clusters, to.target.Clusters)
		clusters = resources.AppendSetChange(clusters, from.routed.Clusters, to.routed.Clusters)
		assignments = resources.AppendChange(assignments, from.target.Assignments, to.target.Assignments)
		assignments = resources.AppendSetChange(assignments, from.routed.Assignments, to.routed.Assignments)
		routes = resources.AppendChange(routes, from.listeners.routes, to.listeners.routes)
		hosts = resources.AppendChange(hosts, from.listeners.hosts, to.listeners.hosts)
		switch to.perNode {
		case from.perNode:
		case perNode{}:
			perNodes.Delete(d.ID)
		default:
			perNodes.Set(d.ID, to.perNode)
		}
		if from.listeners != to.listeners {
			groups.replace(from.listeners.parts, to.listeners.parts)
		}
	}
	sum.clusters, sum.assignments, sum.routes = r.clusters.With(clusters), r.assignments.With(assignments), r.routes.With(routes)
	sum.hosts, sum.perNode = r.hosts.With(hosts), perNodes.Map()
	if len(groups.open) > 0 {
		sum.putGroups(groups.open, base)
	}
	return &sum
}

// putGroups stores the groups that have changed, each as a listener of one host or as a shared one.
func (r *viewResources) putGroups(changed map[string]*groupEditor, base *viewResources) {
	groups, listeners, shared := r.groups.Edit(), r.listeners.Edit(), r.shared.Edit()
	for name, editor := range changed {
		var inBase *listenerGroup
		if base != nil {
			inBase, _ = base.groups.Get(name)
		}
		switch group := editor.finish(inBase); {
		case group.parts.Len() == 0:
			groups.Delete(name)
			listeners.Delete(name)
			shared.Delete(name)
		case group.exclusive() != nil:
			groups.Set(name, group)
			listeners.Put(group.exclusive())
			shared.Delete(name)
		default:
			groups.Set(name, group)
			listeners.Delete(name)
			shared.Set(name, group)
		}
	}
	r.groups, r.listeners, r.shared = groups.Map(), listeners.Set(), shared.Map()
}
