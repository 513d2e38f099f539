package view

import (
	"cmp"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/xds"
)

// A tally is the sum of a view's shares. It never changes, and shares its memory with the one it came from.
type tally struct {
	shares pmap.Map[*share] // by hostname

	clusters, assignments, routes bag
	perNode                       pmap.Map[[]upstreamKey] // by hostname

	claims    pmap.Map[claims] // by listener
	listeners xds.Set          // those that came ready-made
	contested pmap.Map[claims] // the claims of all other listeners

	particular pmap.Map[pmap.Map[bool]] // hostnames, by the namespace in which their share may differ
}

func (v *Views) emptyTally(view *view) *tally {
	t := new(tally)
	for _, fallback := range cluster.Fallbacks(v.Config) {
		t.clusters.set = t.clusters.set.With(encode(fallback.GetName(), fallback))
	}
	if view.redirected {
		l := v.listeners.VirtualOutbound(view.client.Families, view.scope.RegistryOnly)
		t.listeners = t.listeners.With(encode(l.GetName(), l))
	}
	return t
}

// A variation keeps a view's tally: that of its base, if it has one, with its own shares in place of the base's.
type variation struct {
	base, current *tally
	own           map[string]*share // nil without a base
}

func (r *variation) add(deltas []incr.Delta[part]) *tally {
	changed := make(map[string]*share, len(deltas))
	for _, d := range deltas {
		switch {
		case d.ID == baseItem:
			r.rebase(d.New.base, changed)
		case r.own == nil:
			changed[d.ID] = d.New.share
		case d.New.share == nil:
			delete(r.own, d.ID)
			changed[d.ID] = nil
		default:
			r.own[d.ID], changed[d.ID] = d.New.share, nil
		}
	}
	if r.base != nil {
		for hostname := range changed {
			inherited, _ := r.base.shares.Get(hostname)
			changed[hostname] = cmp.Or(r.own[hostname], inherited)
		}
	}
	if len(changed) > 0 {
		r.current = r.current.with(changed)
	}
	return r.current
}

// rebase notes the hostnames in which a new base differs from the last. The first costs nothing.
func (r *variation) rebase(base *tally, changed map[string]*share) {
	if r.base == nil {
		r.current = base
	} else {
		for change := range pmap.Diff(r.base.shares, base.shares) {
			changed[change.Key] = nil
		}
	}
	r.base = base
}

// with returns the tally in which some hostnames have other shares, or with nil none.
func (t tally) with(changed map[string]*share) *tally {
	deltas := make([]incr.Delta[*share], 0, len(changed))
	shares, perNode, none := t.shares.Edit(), t.perNode.Edit(), new(share)
	for hostname, current := range changed {
		old, _ := shares.Get(hostname)
		if current == nil {
			shares.Delete(hostname)
		} else {
			shares.Set(hostname, current)
		}
		d := incr.Delta[*share]{ID: hostname, Old: cmp.Or(old, none), New: cmp.Or(current, none)}
		if len(d.New.perNode) == 0 {
			perNode.Delete(hostname)
		} else if !slices.Equal(d.Old.perNode, d.New.perNode) {
			perNode.Set(hostname, d.New.perNode)
		}
		deltas = append(deltas, d)
	}
	t.shares, t.perNode = shares.Map(), perNode.Map()
	update(&t.clusters, deltas, func(s *share) resources { return s.clusters })
	update(&t.assignments, deltas, func(s *share) resources { return s.assignments })
	update(&t.routes, deltas, func(s *share) resources { return s.entrance.orEmpty().routes })
	t.moveClaims(deltas)
	t.moveParticular(deltas)
	return &t
}

func (t *tally) moveClaims(deltas []incr.Delta[*share]) {
	groups, touched := incr.GroupsFrom(t.claims), map[string]bool{}
	for _, d := range deltas {
		if d.Old.entrance == d.New.entrance {
			continue
		}
		for _, c := range d.Old.entrance.orEmpty().claims {
			groups.Edit(c.listener).Delete(d.ID)
			touched[c.listener] = true
		}
		for _, c := range d.New.entrance.orEmpty().claims {
			groups.Edit(c.listener).Set(d.ID, c)
			touched[c.listener] = true
		}
	}
	t.claims = groups.Map()

	listeners, contested := t.listeners.Edit(), t.contested.Edit()
	for name := range touched {
		group, _ := t.claims.Get(name)
		ready := readyMade(group)
		if ready != nil {
			listeners.Put(ready)
		} else {
			listeners.Delete(name)
		}
		if ready == nil && group.Len() > 0 {
			contested.Set(name, group)
		} else {
			contested.Delete(name)
		}
	}
	t.listeners, t.contested = listeners.Set(), contested.Map()
}

// readyMade returns the listener of a lone claim that brings its own, or nil.
func readyMade(group claims) *xds.Resource {
	if group.Len() == 1 {
		for _, c := range group.All() {
			return c.alone
		}
	}
	return nil
}

func (t *tally) moveParticular(deltas []incr.Delta[*share]) {
	groups := incr.GroupsFrom(t.particular)
	for _, d := range deltas {
		if slices.Equal(d.Old.particular, d.New.particular) {
			continue
		}
		for _, namespace := range d.Old.particular {
			groups.Edit(namespace).Delete(d.ID)
		}
		for _, namespace := range d.New.particular {
			groups.Edit(namespace).Set(d.ID, true)
		}
	}
	t.particular = groups.Map()
}
