package view

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/xds"
)

// A share is what one hostname adds to a view.
type share struct {
	clusters, assignments resources
	perNode               []upstreamKey // assignments that each proxy has to get for itself
	entrance              *entrance
}

func (s share) equal(other share) bool {
	return s.entrance == other.entrance && slices.Equal(s.clusters, other.clusters) &&
		slices.Equal(s.assignments, other.assignments) && slices.Equal(s.perNode, other.perNode)
}

// shares is the sum of a view's.
type shares struct {
	outbound
	contested pmap.Map[claims] // the listeners that are yet to be built from their claims, by name
}

// outbound is a sidecar's config for the connections that its application opens.
type outbound struct {
	clusters, assignments, listeners, routes xds.Set
	perNode                                  pmap.Map[[]upstreamKey]
}

func (v *Views) newHostFold(g *incr.Graph) *incr.Fold[*view, bool, share, shares] {
	return incr.NewFold(g, incr.FoldSpec[*view, bool, share, shares]{
		Items:   v.candidates,
		Map:     v.shareOf,
		Equal:   share.equal,
		Reducer: func(view *view) func([]incr.Delta[share]) shares { return v.newSum(view).add },
	})
}

func (v *Views) candidates(c *incr.Ctx, view *view) []pmap.Map[bool] {
	return v.Book.Candidates(c, view.scope)
}

func (v *Views) shareOf(c *incr.Ctx, view *view, hostname string, _ bool) (s share) {
	r, found := v.routingOf(c, view, hostname)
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

// A sum adds up the shares of one view.
type sum struct {
	clusters, assignments, routes bag
	listeners                     *xds.SetEditor
	claims                        incr.Groups[*claim]
	contested                     pmap.Editor[claims]
	perNode                       pmap.Editor[[]upstreamKey]
}

func (v *Views) newSum(view *view) *sum {
	var fallbacks xds.Set
	for _, fallback := range cluster.Fallbacks(v.Config) {
		fallbacks = fallbacks.With(encode(fallback.GetName(), fallback))
	}
	s := &sum{clusters: newBag(fallbacks), assignments: newBag(xds.Set{}), routes: newBag(xds.Set{}), listeners: xds.Set{}.Edit()}
	if view.redirected {
		l := v.listeners.VirtualOutbound(view.client.Families, view.scope.RegistryOnly)
		s.listeners.Put(encode(l.GetName(), l))
	}
	return s
}

func (s *sum) add(deltas []incr.Delta[share]) shares {
	touched := map[string]bool{}
	for _, d := range deltas {
		if len(d.New.perNode) == 0 {
			s.perNode.Delete(d.ID)
		} else if !slices.Equal(d.Old.perNode, d.New.perNode) {
			s.perNode.Set(d.ID, d.New.perNode)
		}
		if d.Old.entrance == d.New.entrance {
			continue
		}
		for _, c := range d.Old.entrance.orEmpty().claims {
			s.claims.Edit(c.listener).Delete(d.ID)
			touched[c.listener] = true
		}
		for _, c := range d.New.entrance.orEmpty().claims {
			s.claims.Edit(c.listener).Set(d.ID, c)
			touched[c.listener] = true
		}
	}
	all := s.claims.Map()
	for name := range touched {
		group, _ := all.Get(name)
		s.settle(name, group)
	}
	return shares{contested: s.contested.Map(), outbound: outbound{
		clusters:    update(s.clusters, deltas, func(s share) resources { return s.clusters }),
		assignments: update(s.assignments, deltas, func(s share) resources { return s.assignments }),
		routes:      update(s.routes, deltas, func(s share) resources { return s.entrance.orEmpty().routes }),
		listeners:   s.listeners.Set(),
		perNode:     s.perNode.Map(),
	}}
}

// settle takes the ready-made listener of a lone claim, and leaves any other to be built.
func (s *sum) settle(name string, group claims) {
	if group.Len() == 1 {
		for _, c := range group.All() {
			if c.alone != nil {
				s.listeners.Put(c.alone)
				s.contested.Delete(name)
				return
			}
		}
	}
	s.listeners.Delete(name)
	if group.Len() == 0 {
		s.contested.Delete(name)
	} else {
		s.contested.Set(name, group)
	}
}

func (e *entrance) orEmpty() entrance {
	if e == nil {
		return entrance{}
	}
	return *e
}

func (v *Views) gatherOutbound(c *incr.Ctx, view *view) outbound {
	out, doors := v.hosts.Get(c, view).outbound, v.doors.Get(c, view)
	out.listeners = v.layered.Get(c, layers{out.listeners, doors.listeners, doors.guards})
	out.routes = v.layered.Get(c, layers{out.routes, doors.routes})
	return out
}
