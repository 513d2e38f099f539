package mesh

import (
	"context"
	"sync"
	"time"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

// sweepInterval is about how long derived values outlive their last client, so that a proxy which
// reconnects finds its view still there.
const sweepInterval = 5 * time.Second

// Run applies what the feed and the config watcher report until ctx ends. It never waits to batch
// changes: whatever arrives while one batch is applied makes the next.
func (m *Mesh) Run(ctx context.Context, records *feed.Feed, config *meshconfig.Watcher) error {
	reconfigured := config.Subscribe()
	m.Reconfigure(config.Current())
	var reloads sync.WaitGroup
	defer reloads.Wait()
	reloads.Go(func() {
		for {
			select {
			case <-reconfigured:
				m.Reconfigure(config.Current())
			case <-ctx.Done():
				return
			}
		}
	})
	sweep := time.NewTicker(sweepInterval)
	defer sweep.Stop()
	for {
		select {
		case <-records.Changed():
			m.Apply(records.Take())
		case <-sweep.C:
			m.Sweep()
		case <-ctx.Done():
			return nil
		}
	}
}

// Sweep frees the derived values that no client needs.
func (m *Mesh) Sweep() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.graph.Sweep()
}

// RunSelfChecks runs a self-check at each interval, the first an interval from now, until ctx ends.
// An interval of zero turns them off.
func (m *Mesh) RunSelfChecks(ctx context.Context, interval time.Duration) error {
	ticks := time.Tick(interval)
	for {
		select {
		case <-ticks:
			m.SelfCheck()
		case <-ctx.Done():
			return nil
		}
	}
}
