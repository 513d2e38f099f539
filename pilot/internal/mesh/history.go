package mesh

import (
	"slices"
	"time"

	"github.com/fairway-mesh/fairway/registry"
)

// historyLength bounds the changes that are remembered. They serve diagnostics only.
const historyLength = 256

type change struct {
	ref registry.Ref
	at  time.Time
}

// remember notes a change to a service or a rule. Workloads change too often to be of interest.
func (m *Mesh) remember(record registry.Record) {
	switch record.Value.(type) {
	case nil, *registry.Workload, *registry.EndpointSet, *registry.Node, *registry.Namespace:
	default:
		if m.isReady() {
			m.history = append(m.history[max(0, len(m.history)+1-historyLength):], change{record.Ref, m.changedAt})
		}
	}
}

// ChangedLastBefore returns the services and rules of the last batch that changed any before a time.
func (m *Mesh) ChangedLastBefore(limit time.Time) (refs []registry.Ref) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range slices.Backward(m.history) {
		if len(refs) > 0 && !c.at.Equal(limit) {
			break
		}
		if !c.at.After(limit) {
			refs, limit = append(refs, c.ref), c.at
		}
	}
	return refs
}
