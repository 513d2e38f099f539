package kube

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairway-mesh/fairway/registry"
)

// batches notes the size of each Apply.
type batches chan int

func (b batches) Apply(records ...registry.Record) { b <- len(records) }
func (batches) Synced()                            {}
func (batches) SetHealth(error)                    {}

func (b batches) expect(t *testing.T, want ...int) {
	t.Helper()
	synctest.Wait()
	var got []int
	for len(b) > 0 {
		got = append(got, <-b)
	}
	if !slices.Equal(got, want) {
		t.Errorf("batches of %v, want %v", got, want)
	}
}

func afterOutage(t *testing.T, test func(t *testing.T, sink batches, first, second *kindHandler)) {
	synctest.Test(t, func(t *testing.T) {
		sink := make(batches, 10)
		gate := newSyncGate("test", sink)
		defer gate.close()
		first, second := gate.add(), gate.add()
		first.Synced()
		second.Synced()
		first.Stale()
		second.Stale()
		first.Apply(registry.Record{})
		first.Synced()
		sink.expect(t)
		test(t, sink, first, second)
	})
}

func TestKindsCatchUpTogether(t *testing.T) {
	afterOutage(t, func(t *testing.T, sink batches, first, second *kindHandler) {
		second.Apply(registry.Record{})
		second.Synced()
		sink.expect(t, 2)
		first.Apply(registry.Record{})
		sink.expect(t, 1)
	})
}

func TestAKindThatStaysBehindHoldsTheOthersOnlyOnce(t *testing.T) {
	afterOutage(t, func(t *testing.T, sink batches, first, second *kindHandler) {
		time.Sleep(maxHold)
		sink.expect(t, 1)
		second.Stale()
		first.Apply(registry.Record{})
		sink.expect(t, 1)
	})
}
