package mesh

import (
	"slices"
	"time"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// historyLength bounds the changes that are remembered. They serve diagnostics only.
const historyLength = 4096

// ConfigRef stands for the mesh config where an object is expected.
var ConfigRef = registry.Ref{Kind: "MeshConfig", Name: "mesh"}

// A Change is one to an object, or to the mesh config.
type Change struct {
	Ref     registry.Ref
	At      time.Time // when it was seen, as the snapshots that follow from it say
	Deleted bool
}

// remember notes a change to an object that had the value old. Pods and their endpoints are left
// out, since they change so often that they would displace all else.
func (m *Mesh) remember(record registry.Record, old registry.Value) {
	value := record.Value
	if value == nil {
		value = old
	}
	switch value.(type) {
	case nil, *registry.EndpointSet, *registry.Node:
	default:
		if record.Ref.Kind != registry.KindPod {
			m.note(record.Ref, record.Gone())
		}
	}
}

func (m *Mesh) note(ref registry.Ref, deleted bool) {
	if m.isReady() {
		m.history = append(m.history[max(0, len(m.history)+1-historyLength):], Change{ref, m.changedAt, deleted})
	}
}

// A History is the changes that are still remembered, in the order in which they were applied. It must not be modified.
type History []Change

// History returns the mesh's so far.
func (m *Mesh) History() History {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clip(m.history) // note only appends
}

func (c Change) within(period xds.Period) bool {
	return !period.From.IsZero() && !c.At.Before(period.From) && !c.At.After(period.To)
}

// During returns the changes of a period.
func (h History) During(period xds.Period) (changes []Change) {
	for _, c := range h {
		if c.within(period) {
			changes = append(changes, c)
		}
	}
	return changes
}

// LastBatch returns the last changes of a period that were seen at the same time.
func (h History) LastBatch(period xds.Period) (changes []Change) {
	for _, c := range slices.Backward(h) {
		if !c.within(period) {
			continue
		}
		if len(changes) > 0 && !c.At.Equal(changes[0].At) {
			break
		}
		changes = append(changes, c)
	}
	slices.Reverse(changes)
	return changes
}
