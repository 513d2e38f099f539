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
	leastPercent, mostPercent = 45, 1600
)

// Manage keeps the collector's target in step with the heap for the rest of the process's life,
// unless GOGC sets one.
func Manage() {
	if os.Getenv("GOGC") == "" {
		adjust(0)
	}
}

// adjust runs after each collection, as the clean-up of an object that nothing refers to.
//
// It goes by the larger of the last two heaps. When all proxies reconnect, one collection finds few of them,
// and a lower target would only bring on another while the memory is still mapped.
func adjust(before uint64) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(sample)
	live, stacks := sample[0].Value.Uint64(), sample[1].Value.Uint64()
	debug.SetGCPercent(percent(target(max(live, before))-live, live+stacks))
	runtime.AddCleanup(new(*byte), adjust, live)
}

func target(live uint64) uint64 {
	return live + max(min(max(live, small), large), live*leastPercent/100)
}

// percent returns the setting that lets the heap grow by so much. Go takes it of all that it scans, stacks too.
func percent(growth, scanned uint64) int {
	return int(min(max(100*growth/max(scanned, 1), leastPercent), mostPercent))
}
