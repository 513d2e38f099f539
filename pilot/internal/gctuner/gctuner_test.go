package gctuner

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestAHeapThatHasJustShrunkKeepsItsTarget(t *testing.T) {
	const before, live = 200 << 20, 100 << 20
	if got, want := percent(target(before)-live, live), 190; got != want {
		t.Errorf("it may grow by %d%%, want %d%%", got, want)
	}
}

func TestTheTargetFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	Manage()
	await := func(want uint64) {
		t.Helper()
		target := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); runtime.GC() {
			if metrics.Read(target); target[0].Value.Uint64() == want {
				return
			}
		}
		t.Fatalf("the target stays at %d%%, want %d%%", target[0].Value.Uint64(), want)
	}
	held := make([]byte, 3*large)
	await(leastPercent)
	runtime.KeepAlive(held)
	await(mostPercent)
}
