package view

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
)

// A hostReducer keeps the sum of one view: that of its base, if it has one, with its own values in
// place of the base's.
type hostReducer[H comparable, S any] struct {
	addUp                func(S, []incr.Delta[H], S) S
	base, current        *hostSum[H, S]
	overrides            map[string]H
	byNamespace, byLabel incr.Groups[bool]
}

func (r *hostReducer[H, S]) add(deltas []incr.Delta[hostItem[H, S]]) hostResult[H, S] {
	changed := make(map[string]H, len(deltas))
	for _, d := range deltas {
		if d.ID == baseID {
			r.rebase(d.New.base, changed)
			continue
		}
		r.byNamespace.Move(d.ID, true, d.Old.exceptions.Namespaces, d.New.exceptions.Namespaces)
		r.byLabel.Move(d.ID, true, d.Old.exceptions.Labels, d.New.exceptions.Labels)
		if changed[d.ID] = d.New.value; d.New.overrides {
			r.overrides[d.ID] = d.New.value
		} else {
			delete(r.overrides, d.ID)
		}
	}
	if len(changed) > 0 {
		r.apply(changed)
	}
	return hostResult[H, S]{r.current, r.byNamespace.Map(), r.byLabel.Map()}
}

// rebase notes the hostnames in which a new base differs from the last. The first costs nothing.
func (r *hostReducer[H, S]) rebase(base *hostSum[H, S], changed map[string]H) {
	if r.base == nil {
		r.current = base
	} else {
		for change := range pmap.Diff(r.base.values, base.values) {
			changed[change.Key] = change.New
		}
	}
	r.base = base
}

func (r *hostReducer[H, S]) apply(changed map[string]H) {
	var none H
	var base S
	if r.base != nil {
		if base = r.base.sum; len(r.overrides) == 0 {
			r.current = r.base
			return
		}
	}
	values, deltas := r.current.values.Edit(), make([]incr.Delta[H], 0, len(changed))
	for hostname, value := range changed {
		if own, found := r.overrides[hostname]; found {
			value = own
		} else if r.base != nil {
			value, _ = r.base.values.Get(hostname)
		}
		old, _ := values.Get(hostname)
		switch value {
		case old:
			continue
		case none:
			values.Delete(hostname)
		default:
			values.Set(hostname, value)
		}
		deltas = append(deltas, incr.Delta[H]{ID: hostname, Old: old, New: value})
	}
	if len(deltas) > 0 {
		r.current = &hostSum[H, S]{values.Map(), r.addUp(r.current.sum, deltas, base)}
	}
}
