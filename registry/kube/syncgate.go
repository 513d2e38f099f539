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

	mu       sync.Mutex
	handlers []*kindHandler
	synced   bool
	held     []registry.Record
	timer    *time.Timer // runs while records are held
	overdue  bool        // a kind has stayed behind for maxHold, and is no longer waited for
}

// A kindHandler is the informer.Handler of one kind. gate.mu guards it.
type kindHandler struct {
	gate   *syncGate
	listed bool // at least once
	stale  bool // listed, but no longer watched
	health error
}

func newSyncGate(source string, sink registry.Sink) *syncGate {
	return &syncGate{source: source, sink: sink}
}

func (g *syncGate) add() *kindHandler {
	g.mu.Lock()
	defer g.mu.Unlock()
	h := &kindHandler{gate: g}
	g.handlers = append(g.handlers, h)
	return h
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
	return slices.ContainsFunc(g.handlers, func(h *kindHandler) bool { return h.stale })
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

// advance acts on a kind's having caught up or left.
func (g *syncGate) advance() {
	if !g.behind() {
		g.overdue = false
		g.release()
	}
	if !g.synced && !slices.ContainsFunc(g.handlers, func(h *kindHandler) bool { return !h.listed }) {
		g.synced = true
		g.sink.Synced()
	}
}

func (g *syncGate) reportHealth() {
	for _, h := range g.handlers {
		if h.health != nil {
			g.sink.SetHealth(h.health)
			return
		}
	}
	g.sink.SetHealth(nil)
}

// Apply implements [registry.Sink].
func (h *kindHandler) Apply(records ...registry.Record) {
	g := h.gate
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
func (h *kindHandler) Synced() {
	h.gate.mu.Lock()
	defer h.gate.mu.Unlock()
	h.listed, h.stale = true, false
	h.gate.advance()
}

// Stale implements informer.Handler.
func (h *kindHandler) Stale() {
	h.gate.mu.Lock()
	defer h.gate.mu.Unlock()
	h.stale = h.listed
}

// SetHealth implements [registry.Sink].
func (h *kindHandler) SetHealth(err error) {
	h.gate.mu.Lock()
	defer h.gate.mu.Unlock()
	if err != nil || h.health != nil {
		h.health = err
		h.gate.reportHealth()
	}
}

func (h *kindHandler) remove() {
	g := h.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	g.handlers = slices.DeleteFunc(g.handlers, func(other *kindHandler) bool { return other == h })
	g.advance()
	g.reportHealth()
}
