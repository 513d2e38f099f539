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

// A syncGate presents the informers of one cluster to a sink as one source.
//
// After an outage the kinds are listed again one by one. To serve new slices with old pods, or the
// deletion of a ServiceEntry without the Service that replaced it, would drop traffic, so changes
// are held until every kind has caught up, and then applied together.
type syncGate struct {
	source string
	sink   registry.Sink

	mu      sync.Mutex
	parts   []*part
	synced  bool
	held    []registry.Record
	timer   *time.Timer // runs while records are held
	overdue bool        // a kind has stayed behind for maxHold, and is no longer waited for
}

// A part is the informer.Handler of one kind. gate.mu guards it.
type part struct {
	gate   *syncGate
	listed bool // at least once
	stale  bool // listed, but no longer watched
	health error
}

func newSyncGate(source string, sink registry.Sink) *syncGate {
	return &syncGate{source: source, sink: sink}
}

func (g *syncGate) add() *part {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := &part{gate: g}
	g.parts = append(g.parts, p)
	return p
}

// close makes sure that the sink hears nothing more. Call it once the informers have returned.
func (g *syncGate) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held = nil
	g.release()
}

// The caller of the following methods holds g.mu.

func (g *syncGate) behind() bool {
	return slices.ContainsFunc(g.parts, func(p *part) bool { return p.stale })
}

func (g *syncGate) hold(records []registry.Record) {
	g.held = append(g.held, records...)
	if g.timer != nil {
		return
	}
	g.timer = time.AfterFunc(maxHold, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.overdue = g.behind()
		g.release()
	})
}

func (g *syncGate) release() {
	if g.timer != nil {
		g.timer.Stop()
	}
	if len(g.held) > 0 {
		g.sink.Apply(g.held...)
	}
	g.held, g.timer = nil, nil
}

// advance acts on a part's having caught up or left.
func (g *syncGate) advance() {
	if !g.behind() {
		g.overdue = false
		g.release()
	}
	if !g.synced && !slices.ContainsFunc(g.parts, func(p *part) bool { return !p.listed }) {
		g.synced = true
		g.sink.Synced()
	}
}

func (g *syncGate) reportHealth() {
	for _, p := range g.parts {
		if p.health != nil {
			g.sink.SetHealth(p.health)
			return
		}
	}
	g.sink.SetHealth(nil)
}

// Apply implements [registry.Sink].
func (p *part) Apply(records ...registry.Record) {
	g := p.gate
	for i := range records {
		records[i].Ref.Source = g.source
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.synced && !g.overdue && g.behind() {
		g.hold(records)
	} else {
		g.sink.Apply(records...)
	}
}

// Synced implements [registry.Sink].
func (p *part) Synced() {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	p.listed, p.stale = true, false
	p.gate.advance()
}

// Stale implements informer.Handler.
func (p *part) Stale() {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	p.stale = p.listed
}

// SetHealth implements [registry.Sink].
func (p *part) SetHealth(err error) {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	if err != nil || p.health != nil {
		p.health = err
		p.gate.reportHealth()
	}
}

func (p *part) remove() {
	g := p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	g.parts = slices.DeleteFunc(g.parts, func(other *part) bool { return other == p })
	g.advance()
	g.reportHealth()
}
