package mesh

import (
	"slices"
	"time"

	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
)

// HandoverTimes pace the move of an object's traffic when its choice of waypoint changes. With the zero
// value, callers and waypoints all change at once.
type HandoverTimes struct {
	// Lead is how long a new waypoint has the object's config before callers are sent there.
	Lead time.Duration
	// Drain is how long a former waypoint keeps it after that.
	Drain time.Duration
}

// DefaultHandover outlasts the 45 seconds for which Envoy drains a filter chain.
var DefaultHandover = HandoverTimes{Lead: 3 * time.Second, Drain: 50 * time.Second}

// startHandover adds a record if a change of an object is one of its waypoint. It is an input like any other,
// so what is served is still a function of the records, and equals a cold start's again once it is deleted.
func (m *Mesh) startHandover(ref registry.Ref, old, value registry.Value) {
	if old == nil || value == nil || m.options.Handover == (HandoverTimes{}) {
		return
	}
	before := gatewaystate.ChoiceOf(ref, old)
	if before == gatewaystate.ChoiceOf(ref, value) || !m.isReady() {
		return
	}
	at := gatewaystate.HandoverRef(ref)
	held := &gatewaystate.Handover{Object: ref, Former: []registry.Waypoint{before}, Held: true}
	if service, ok := value.(*registry.Service); ok {
		held.Hostnames = service.Hostnames
	}
	if running, ok := m.records.values[at].(*gatewaystate.Handover); ok {
		held.Former = followedFirst(running, before)
	}
	draining := *held
	draining.Held = false

	m.putHandover(at, held)
	m.replaceAfter(m.options.Handover.Lead, at, held, &draining, func() {
		m.replaceAfter(m.options.Handover.Drain, at, &draining, nil, func() {})
	})
}

// followedFirst adds a choice to those of a handover that is under way, with the one that callers go by in front.
func followedFirst(running *gatewaystate.Handover, latest registry.Waypoint) []registry.Waypoint {
	followed := latest
	if running.Held {
		followed = running.Former[0] // they were never sent to the latest
	}
	others := slices.DeleteFunc(slices.Clone(running.Former), func(w registry.Waypoint) bool { return w == followed })
	return append([]registry.Waypoint{followed}, others...)
}

// replaceAfter gives a record another value later, unless something else has by then.
func (m *Mesh) replaceAfter(delay time.Duration, at registry.Ref, from, to registry.Value, then func()) {
	time.AfterFunc(delay, func() {
		m.change(time.Now(), func() {
			if m.records.values[at] == from {
				m.putHandover(at, to)
				then()
			}
		})
	})
}

func (m *Mesh) putHandover(at registry.Ref, value registry.Value) {
	old := m.records.values[at]
	m.records.put(registry.Record{Ref: at, Value: value})
	m.copy.note(registry.Record{Ref: at, Value: value})
	m.edit(func(s *State) { s.put(at, old, value) })
}
