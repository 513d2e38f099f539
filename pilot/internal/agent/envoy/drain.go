package envoy

import (
	"context"
	"log/slog"
	"time"
)

const drainPoll = 100 * time.Millisecond

// DrainTimes bound a drain.
type DrainTimes struct {
	Min time.Duration // for clients to hear that the workload is leaving
	Max time.Duration // for the work under way to finish; it overrides Min
}

// Drain asks clients to leave, and returns when Envoy can be stopped.
func (a Admin) Drain(ctx context.Context, times DrainTimes, log *slog.Logger) {
	ctx, cancel := context.WithTimeout(ctx, times.Max)
	defer cancel()
	if err := a.StartDrain(ctx); err != nil {
		log.Warn("stopping Envoy without a drain", "error", err)
		return
	}
	log.Info("draining", "atLeast", times.Min, "atMost", times.Max)
	for pause := times.Min; ; pause = drainPoll {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			log.Warn("stopping Envoy before it has drained")
			return
		}
		if count, err := a.InFlight(ctx); err == nil && count == 0 {
			log.Info("drained")
			return
		}
	}
}
