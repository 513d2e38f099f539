package xdscache

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// manyResources are enough for their decoding to leave megabytes of garbage, which an idle agent would keep.
	manyResources = 1000
	// heapGrowth is in percent. A large cache is most of the heap, which Go would let double.
	heapGrowth = 25
)

// shrinkHeap is for when many resources have been received.
func shrinkHeap() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(heapGrowth)
	}
	runtime.GC() // gRPC's pooled buffers outlast one collection
	debug.FreeOSMemory()
}
