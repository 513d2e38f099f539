package waypoint

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
)

// A choice is the waypoint that an object ends up naming.
type choice struct {
	registry.Waypoint
	inherited bool // from its namespace
}

func choose(own, ofNamespace registry.Waypoint) choice {
	if own != (registry.Waypoint{}) {
		return choice{own, false}
	}
	return choice{ofNamespace, true}
}

// labelHistory is what the labels of one object say, and have lately said.
type labelHistory struct {
	latest   registry.Waypoint
	handover *gatewaystate.Handover // may be nil
}

func (h labelHistory) followed() registry.Waypoint {
	if h.handover != nil && h.handover.Held {
		return h.handover.Former[0]
	}
	return h.latest
}

func (h labelHistory) all() []registry.Waypoint {
	if h.handover == nil {
		return []registry.Waypoint{h.latest}
	}
	return append([]registry.Waypoint{h.latest}, h.handover.Former...)
}

// choices are those of an object and its namespace together.
type choices struct{ own, namespace labelHistory }

func choicesOf(c *incr.Ctx, s *configstore.Store, ref registry.Ref, own registry.Waypoint) choices {
	namespace := registry.Ref{Kind: registry.KindNamespace, Name: ref.Namespace}
	return choices{
		own:       labelHistory{own, s.Gateways.Waypoints.Handover(c, ref)},
		namespace: labelHistory{s.Registry.NamespaceWaypoint(c, ref), s.Gateways.Waypoints.Handover(c, namespace)},
	}
}

// latest returns what the labels now say.
func (h choices) latest() choice { return choose(h.own.latest, h.namespace.latest) }

// followed returns what callers go by. They leave a waypoint for none at once, since that needs no preparation.
func (h choices) followed() choice {
	if !h.latest().Named() {
		return choice{}
	}
	return choose(h.own.followed(), h.namespace.followed())
}

// former yields every choice that callers may still have connections by.
func (h choices) former(yield func(choice) bool) {
	for _, own := range h.own.all() {
		for _, ofNamespace := range h.namespace.all() {
			if !yield(choose(own, ofNamespace)) {
				return
			}
		}
	}
}
