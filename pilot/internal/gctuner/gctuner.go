// Package gctuner sets how far the heap grows between garbage collections.
//
// Go lets a heap double. A control plane's heap is mostly long-lived config and it makes little
// garbage, so for a large mesh that reserves much memory to save few collections, and while the
// first listing fills an empty heap it collects a dozen times to no purpose.
package gctuner

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between these two sizes a heap may double. Outside them it may grow by the nearer one, within
// limits that are relative to its size.
const (
	small, large              = 48 << 20, 80 << 20
	leastPercent, mostPercent = 40, 800
)

// Manage keeps the collector's target in step with the heap for the rest of the process's life,
// unless GOGC sets one.
func Manage() {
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

func percent(live uint64) int {
	growth := min(max(live, small), large)
	return int(min(max(100*growth/max(live, 1), leastPercent), mostPercent))
}
