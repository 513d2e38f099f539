// Package headroom limits how far a large heap grows between garbage collections.
//
// Go lets a heap double. A control plane's heap is mostly long-lived config and it makes little
// garbage, so for a large mesh that would reserve much memory to save few collections.
package headroom

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	generous     = 80 << 20 // a heap up to this size may double, and a larger one grow by this much
	leastPercent = 40
)

// Limit keeps the collector's target in step with the heap for the rest of the process's life,
// unless GOGC sets one.
func Limit() {
	if os.Getenv("GOGC") == "" {
		adjust(struct{}{})
	}
}

// adjust runs after each collection, as the clean-up of an object that nothing refers to.
func adjust(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), adjust, struct{}{})
}

func percent(live uint64) int { return int(max(leastPercent, 100*generous/max(live, generous))) }
