package gatewaystate

import (
	"reflect"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Handover is the record of an object whose choice of waypoint has lately changed. The proxies hear of
// a change at slightly different times, so without it callers would ask a waypoint for what it does not
// serve yet, or no longer.
type Handover struct {
	Object    registry.Ref
	Hostnames []string // if it is a service

	// Former are its earlier choices, whose waypoints go on serving the connections that they have.
	Former []registry.Waypoint
	// Held says that callers still go by the first of them, while the new waypoint is configured.
	Held bool
}

// Equal implements [registry.Value].
func (h *Handover) Equal(other registry.Value) bool {
	return reflect.DeepEqual(registry.Value(h), other)
}

// HandoverRef returns the name of the record of an object's [Handover]. An object's copies in several sources share one.
func HandoverRef(object registry.Ref) registry.Ref {
	return registry.Ref{Source: "handover", Kind: object.Kind + "Handover", Namespace: object.Namespace, Name: object.Name}
}

// ChoiceOf returns the waypoint that a namespace, a service or a workload chooses for itself.
func ChoiceOf(ref registry.Ref, value registry.Value) registry.Waypoint {
	switch v := value.(type) {
	case *registry.Namespace:
		return v.Labels.Waypoint(ref.Name)
	case *registry.Service:
		return v.Waypoint
	case *registry.Workload:
		return v.Labels.Waypoint(ref.Namespace)
	}
	return registry.Waypoint{}
}

// AnyWaypoint is the key under which [Waypoints] list what names any waypoint.
var AnyWaypoint = registry.Waypoint{}

// Waypoints finds the objects that name a waypoint, or did until lately. Whether it serves them is not decided here.
type Waypoints struct {
	Namespaces, Hostnames incr.Multiset[registry.Waypoint]
	// Workloads have only their refs.
	Workloads incr.Index[registry.Waypoint, *aggregate.Workload]

	handovers *incr.Table[registry.Ref, *Handover]
	filed     map[registry.Ref]waypointKeys // only of the records that name one
}

type waypointKeys struct {
	namespaces, hostnames []incr.Member[registry.Waypoint]
	workloads             []registry.Waypoint
}

func newWaypoints(g *incr.Graph) *Waypoints {
	return &Waypoints{
		Namespaces: incr.NewMultiset[registry.Waypoint](g), Hostnames: incr.NewMultiset[registry.Waypoint](g),
		Workloads: incr.NewIndex[registry.Waypoint, *aggregate.Workload](g),
		handovers: incr.NewTable[registry.Ref, *Handover](g), filed: map[registry.Ref]waypointKeys{},
	}
}

// Handover returns an object's, or nil.
func (w *Waypoints) Handover(c *incr.Ctx, object registry.Ref) *Handover {
	return w.handovers.Get(c, HandoverRef(object))
}

func (w *Waypoints) put(ref registry.Ref, value registry.Value) {
	from, wasFiled := w.filed[ref]
	handover, _ := value.(*Handover)
	choice := ChoiceOf(ref, value)
	if !wasFiled && handover == nil && !choice.Named() {
		return
	}
	object, choices, hostnames := ref, []registry.Waypoint{choice}, []string(nil)
	if service, ok := value.(*registry.Service); ok {
		hostnames = service.Hostnames
	} else if handover != nil {
		object, choices, hostnames = handover.Object, handover.Former, handover.Hostnames
	}
	w.handovers.Set(ref, handover)

	to := keysOf(object, choices, hostnames)
	w.Namespaces.Replace(from.namespaces, to.namespaces)
	w.Hostnames.Replace(from.hostnames, to.hostnames)
	w.Workloads.Move(ref.String(), &aggregate.Workload{Ref: object}, from.workloads, to.workloads)
	if handover != nil || choice.Named() {
		w.filed[ref] = to
	} else {
		delete(w.filed, ref)
	}
}

func keysOf(object registry.Ref, choices []registry.Waypoint, hostnames []string) (keys waypointKeys) {
	named := slices.DeleteFunc(slices.Clone(choices), func(w registry.Waypoint) bool { return !w.Named() })
	if len(named) == 0 {
		return keys
	}
	for _, waypoint := range append(named, AnyWaypoint) {
		switch object.Kind {
		case registry.KindNamespace:
			keys.namespaces = append(keys.namespaces, incr.Member[registry.Waypoint]{Set: waypoint, ID: object.Name})
		case registry.KindPod, registry.KindWorkloadEntry:
			keys.workloads = append(keys.workloads, waypoint)
		}
		for _, hostname := range hostnames {
			keys.hostnames = append(keys.hostnames, incr.Member[registry.Waypoint]{Set: waypoint, ID: hostname})
		}
	}
	return keys
}
