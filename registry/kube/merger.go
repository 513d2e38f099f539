package kube

import (
	"slices"
	"sync"
	"time"

	"github.com/fairway-mesh/fairway/registry"
)

// maxHold bounds how long changes wait for a kind that is catching up. It exceeds the informers'
// longest backoff.
const maxHold = 10 * time.Second

// A merger presents the informers of one cluster to a sink as one source.
//
// After an outage the kinds are listed again one by one. To serve new slices with old pods, or the
// deletion of a ServiceEntry without the Service that replaced it, would drop traffic, so changes
// are held until every kind has caught up, and then applied together.
type merger struct {
	source string
	sink   registry.Sink

	mu      sync.Mutex
	parts   []*part
	synced  bool
	held    []registry.Record
	timer   *time.Timer // runs while records are held
	overdue bool        // a kind has stayed behind for maxHold, and is no longer waited for
}

// A part is the informer.Handler of one kind. merger.mu guards it.
type part struct {
	merger *merger
	listed bool // at least once
	stale  bool // listed, but no longer watched
	health error
}

func newMerger(source string, sink registry.Sink) *merger { return &merger{source: source, sink: sink} }

func (m *merger) add() *part {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := &part{merger: m}
	m.parts = append(m.parts, p)
	return p
}

// close makes sure that the sink hears nothing more. Call it once the informers have returned.
func (m *merger) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held = nil
	m.release()
}

// The caller of the following methods holds m.mu.

func (m *merger) behind() bool {
	return slices.ContainsFunc(m.parts, func(p *part) bool { return p.stale })
}

func (m *merger) hold(records []registry.Record) {
	m.held = append(m.held, records...)
	if m.timer != nil {
		return
	}
	m.timer = time.AfterFunc(maxHold, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.overdue = m.behind()
		m.release()
	})
}

func (m *merger) release() {
	if m.timer != nil {
		m.timer.Stop()
	}
	if len(m.held) > 0 {
		m.sink.Apply(m.held...)
	}
	m.held, m.timer = nil, nil
}

// advance acts on a part's having caught up or left.
func (m *merger) advance() {
	if !m.behind() {
		m.overdue = false
		m.release()
	}
	if !m.synced && !slices.ContainsFunc(m.parts, func(p *part) bool { return !p.listed }) {
		m.synced = true
		m.sink.Synced()
	}
}

func (m *merger) reportHealth() {
	for _, p := range m.parts {
		if p.health != nil {
			m.sink.SetHealth(p.health)
			return
		}
	}
	m.sink.SetHealth(nil)
}

// Apply implements [registry.Sink].
func (p *part) Apply(records ...registry.Record) {
	m := p.merger
	for i := range records {
		records[i].Ref.Source = m.source
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.synced && !m.overdue && m.behind() {
		m.hold(records)
	} else {
		m.sink.Apply(records...)
	}
}

// Synced implements [registry.Sink].
func (p *part) Synced() {
	p.merger.mu.Lock()
	defer p.merger.mu.Unlock()
	p.listed, p.stale = true, false
	p.merger.advance()
}

// Stale implements informer.Handler.
func (p *part) Stale() {
	p.merger.mu.Lock()
	defer p.merger.mu.Unlock()
	p.stale = p.listed
}

// SetHealth implements [registry.Sink].
func (p *part) SetHealth(err error) {
	p.merger.mu.Lock()
	defer p.merger.mu.Unlock()
	if err != nil || p.health != nil {
		p.health = err
		p.merger.reportHealth()
	}
}

func (p *part) remove() {
	m := p.merger
	m.mu.Lock()
	defer m.mu.Unlock()
	m.parts = slices.DeleteFunc(m.parts, func(other *part) bool { return other == p })
	m.advance()
	m.reportHealth()
}
