package view

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// A share is what one hostname adds to a view.
type share struct {
	clusters, assignments resources
	perNode               []upstreamKey // assignments that each proxy has to get for itself
	entrance              *entrance
	particular            []string // in a base view: the namespaces whose own share may differ
}

func (s *share) equal(other *share) bool {
	if s == nil || other == nil {
		return s == other
	}
	return s.entrance == other.entrance && slices.Equal(s.clusters, other.clusters) && slices.Equal(s.assignments, other.assignments) &&
		slices.Equal(s.perNode, other.perNode) && slices.Equal(s.particular, other.particular)
}

// A part is the value of one item of a view's fold: a hostname's share, or else the whole base view.
type part struct {
	share *share
	base  *tally
}

// baseItem is the id of the latter, which no hostname has.
const baseItem = ""

var onlyBaseItem = pmap.Map[bool]{}.With(baseItem, true)

func (v *Views) newHostFold(g *incr.Graph) *incr.Fold[*view, bool, part, *tally] {
	return incr.NewFold(g, incr.FoldSpec[*view, bool, part, *tally]{
		Items: func(c *incr.Ctx, view *view) []pmap.Map[bool] {
			if view.base == nil {
				return v.candidates(c, view)
			}
			particular := v.hosts.Get(c, view.base).particular
			own, _ := particular.Get(view.namespace)
			anywhere, _ := particular.Get(aggregate.AllNamespaces)
			return []pmap.Map[bool]{onlyBaseItem, own, anywhere}
		},
		Map: func(c *incr.Ctx, view *view, id string, _ bool) part {
			if id == baseItem {
				return part{base: v.hosts.Get(c, view.base)}
			}
			return part{share: v.shareOf(c, view, id)}
		},
		Equal: func(a, b part) bool { return a.base == b.base && a.share.equal(b.share) },
		Reducer: func(view *view) func([]incr.Delta[part]) *tally {
			if view.base != nil {
				return (&variation{own: map[string]*share{}}).add
			}
			return (&variation{current: v.emptyTally(view)}).add
		},
	})
}

func (v *Views) candidates(c *incr.Ctx, view *view) []pmap.Map[bool] {
	return v.Book.Candidates(c, view.scope)
}

func (v *Views) shareOf(c *incr.Ctx, view *view, hostname string) *share {
	s := new(share)
	r, found := v.routingOf(c, view, hostname)
	if view.namespace == "" {
		s.particular = v.particular(c, &r)
	}
	if !found {
		return s
	}
	s.entrance = v.entrances.Get(c, view.entranceKey(r))
	for _, d := range r.destinations(make([]destination, 0, 4)) {
		clusters, assignments := v.upstreamKeys(view, d)
		s.clusters = join(s.clusters, v.clusters.Get(c, clusters))
		if assignments.perNode() {
			s.perNode = append(s.perNode, assignments)
		} else {
			s.assignments = join(s.assignments, v.assignments.Get(c, assignments))
		}
	}
	return s
}

// join concatenates, but shares the usual lone list instead of copying it for every view.
func join(a, b resources) resources {
	if len(a) == 0 {
		return b
	}
	return slices.Concat(a, b)
}

// particular returns the namespaces in which a base view's routing may not hold. It must cover all
// that routingOf consults. Naming too many costs only time.
func (v *Views) particular(c *incr.Ctx, r *routing) (namespaces []string) {
	if r.virtual != nil && (r.owner == nil || route.UsesSourceNamespace(r.virtual.Spec)) {
		return []string{aggregate.AllNamespaces}
	}
	consult := func(hostname string) {
		namespaces = slices.Concat(namespaces, v.Registry.Particular(c, hostname), v.Book.ForHost(c, hostname).Particular())
	}
	consult(r.hostname)
	for to := range r.routed.All() {
		consult(to.host)
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// outbound is a sidecar's config for the connections that its application opens.
type outbound struct {
	clusters, assignments, listeners, routes xds.Set
	perNode                                  pmap.Map[[]upstreamKey]
}

func (v *Views) gatherOutbound(c *incr.Ctx, view *view) outbound {
	hosts, doors := v.hosts.Get(c, view), v.doors.Get(c, view)
	return outbound{
		clusters:    hosts.clusters.set,
		assignments: hosts.assignments.set,
		listeners:   v.layered.Get(c, layers{hosts.listeners, doors.listeners, doors.guards}),
		routes:      v.layered.Get(c, layers{hosts.routes.set, doors.routes}),
		perNode:     hosts.perNode,
	}
}
