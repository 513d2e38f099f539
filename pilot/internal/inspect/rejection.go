package inspect

import (
	"slices"
	"strings"
	"time"

	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// How much of a proxy's rejections is shown.
const (
	maxFaults          = 10
	maxResourcesTraced = 10
)

// A Rejection is a NACK that still stands, or a resource that could not be encoded.
type Rejection struct {
	Type      string    `json:"type"`
	Message   string    `json:"message"`
	At        time.Time `json:"at,omitzero"`
	Resources []string  `json:"resources"` // those that the message names, or else those that were sent
	// Objects are those whose change brought the rejection or, if that is not known, those that the
	// resources are built from. One of them may be the mesh config.
	Objects []registry.Ref `json:"objects"`
	Deleted []registry.Ref `json:"deleted,omitempty"` // the objects whose deletion brought it
}

// A fault is the resources of one type that a proxy lacks for the same reason.
type fault struct {
	faultKey
	message      string // the first
	at           time.Time
	changed      xds.Period
	names, named []string       // all, and those that a message names
	listed       []string       // the first suspects by name
	sources      []registry.Ref // what those are built from, once they are traced
}

// A faultKey is the same for all proxies that have a fault.
type faultKey struct{ typeURL, reason string }

func (f *fault) suspects() []string {
	if len(f.named) > 0 {
		return f.named
	}
	return f.names
}

// faultsOf groups the NACKs of a stream, since each faulty resource ends up with one of its own.
func faultsOf(stream xds.StreamStatus) (faults []*fault) {
	add := func(typeURL string, nack xds.Nack) {
		var named, reason []string
		for _, word := range words(nack.Message) {
			if _, found := slices.BinarySearch(nack.Names, word); !found {
				reason = append(reason, word)
			} else if !slices.Contains(named, word) {
				named = append(named, word)
			}
		}
		key := faultKey{typeURL, strings.Join(reason, " ")}
		i := slices.IndexFunc(faults, func(f *fault) bool { return f.faultKey == key || f.typeURL == typeURL && f.message == nack.Message })
		if i < 0 {
			if len(faults) == maxFaults {
				return
			}
			i, faults = len(faults), append(faults, &fault{faultKey: key, message: nack.Message, at: nack.At})
		}
		f := faults[i]
		f.names, f.named, f.changed = append(f.names, nack.Names...), append(f.named, named...), earlier(f.changed, nack.Changed)
	}
	for _, failure := range stream.Failures {
		add(failure.TypeURL, xds.Nack{Message: "the control plane failed at " + failure.Err.Error(), Names: []string{failure.Name}})
	}
	for _, t := range stream.Types {
		if t.Rejection != nil {
			for _, nack := range t.Rejection.Nacks {
				if nack.Changed.From.Before(stream.Since) { // an agent brought it from another stream, and maybe another replica
					nack.Changed = xds.Period{}
				}
				add(t.TypeURL, nack)
			}
		}
	}
	for _, f := range faults {
		sorted := slices.Sorted(slices.Values(f.suspects()))
		f.listed = slices.Clone(sorted[:min(len(sorted), maxResourcesTraced)])
	}
	return faults
}

// earlier returns the period that begins first, of those that are not empty.
func earlier(a, b xds.Period) xds.Period {
	if a.From.IsZero() || !b.From.IsZero() && b.From.Before(a.From) {
		return b
	}
	return a
}

// A causeFinder works out the cause of faults with the same sources and period once, since many proxies reject the same.
type causeFinder struct {
	history mesh.History
	found   map[causeKey]cause
}

type causeKey struct {
	changed xds.Period
	sources intern.List[registry.Ref]
}

// A cause is the Objects and Deleted of a [Rejection].
type cause struct{ objects, deleted []registry.Ref }

// rejection describes a fault of a proxy that has been connected since some time.
func (cf causeFinder) rejection(f *fault, since time.Time) Rejection {
	var c cause
	if f.changed.From.IsZero() && len(f.sources) == 0 {
		// The proxy asked for the resource, as it does for the routes of a listener that has just come.
		c = causeAmong(cf.history.LastBatch(xds.Period{From: since, To: f.at}), nil)
	} else {
		key := causeKey{f.changed, intern.Of(f.sources)}
		if _, found := cf.found[key]; !found {
			cf.found[key] = causeAmong(cf.history.During(f.changed), f.sources)
		}
		c = cf.found[key]
	}
	return Rejection{Type: shortType(f.typeURL), Message: f.message, At: f.at, Resources: f.listed, Objects: c.objects, Deleted: c.deleted}
}

func causeAmong(changes []mesh.Change, sources []registry.Ref) cause {
	objects, deleted := []registry.Ref{}, []registry.Ref(nil)
	for _, change := range causes(changes, sources) {
		if change.Deleted {
			deleted = append(deleted, change.Ref)
		} else {
			objects = append(objects, change.Ref)
		}
	}
	slices.SortFunc(objects, registry.Ref.Compare)
	slices.SortFunc(deleted, registry.Ref.Compare)
	return cause{slices.Clip(slices.Compact(objects)), slices.Clip(slices.Compact(deleted))}
}

// causes picks, among the changes that came with a fault, those that can have brought it.
func causes(changes []mesh.Change, sources []registry.Ref) []mesh.Change {
	related := slices.DeleteFunc(slices.Clone(changes), func(c mesh.Change) bool {
		return c.Ref != mesh.ConfigRef && !slices.Contains(sources, c.Ref)
	})
	// What has been deleted is among no resource's sources any more.
	deletions := slices.DeleteFunc(slices.Clone(changes), func(c mesh.Change) bool { return !c.Deleted })
	switch {
	case slices.Contains(sources, mesh.ConfigRef) && len(related) == 0:
	case len(related) > 0:
		return related
	case len(sources) > 0 && len(deletions) > 0:
		return deletions
	case len(changes) > 0:
		return changes
	}
	for _, ref := range sources {
		related = append(related, mesh.Change{Ref: ref})
	}
	return related
}
