package mesh

import (
	"maps"
	"runtime"
	"time"

	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

// Reconfigure replaces the mesh config. Clients are sent only what that changes for them, and until
// it returns they are kept up to date under the old one.
func (m *Mesh) Reconfigure(config *meshconfig.Config) {
	m.reloading.Lock()
	defer m.reloading.Unlock()
	m.mu.Lock()
	m.state.ConfigProblems = config.Problems
	same := config.SameEffect(m.state.Config)
	m.mu.Unlock()
	if !same {
		m.reload(config)
	}
}

// rebuild derives everything afresh from the records.
func (m *Mesh) rebuild() {
	m.reloading.Lock()
	defer m.reloading.Unlock()
	config := *m.state.Config // only a reload replaces the state
	config.Problems = m.state.ConfigProblems
	m.reload(&config)
}

// edit changes the present state, and the next one if a reload is under way. The lock must be held.
func (m *Mesh) edit(edit func(*State)) {
	edit(m.state)
	if m.backlog != nil {
		*m.backlog = append(*m.backlog, edit)
	}
}

// A reload catches up outside the lock until at most smallBacklog edits are left, or for maxCatchUps rounds.
const (
	smallBacklog = 16
	maxCatchUps  = 8
)

// reload builds the next state outside the lock, with all that its followers need, and then swaps it in.
func (m *Mesh) reload(config *meshconfig.Config) {
	inputs, backlog := m.startReload()
	next := newState(config, m.options, inputs)
	for range maxCatchUps {
		for _, edit := range backlog {
			edit(next)
			runtime.Gosched() // pushes come first
		}
		next.graph.Settle()
		backlog = m.takeBacklog()
		if len(backlog) <= smallBacklog {
			break
		}
	}
	// The change dates from the swap, since a proxy that connected meanwhile got the old config first.
	m.change(time.Now(), func() {
		for _, edit := range append(backlog, *m.backlog...) {
			edit(next)
		}
		next.graph.Settle()
		if !config.SameEffect(m.state.Config) {
			m.note(ConfigRef, false)
		}
		m.state, m.backlog, next.live = next, nil, true
		for _, w := range next.watches {
			w.apply()
		}
	})
}

// startReload returns the records, and the edits that give a new state the present one's followers.
func (m *Mesh) startReload() (inputs records, edits []func(*State)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.backlog = new([]func(*State))
	for c := range m.clients {
		subscriptions := maps.Clone(c.subscriptions)
		edits = append(edits, func(s *State) { s.addProxy(c, subscriptions) })
	}
	for f := range m.followers {
		edits = append(edits, f.addTo)
	}
	return m.records.clone(), edits
}

func (m *Mesh) takeBacklog() (edits []func(*State)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	edits, *m.backlog = *m.backlog, nil
	return edits
}
