package xds_test

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/fairway-mesh/fairway/xds"
)

// wantState checks one type on the server's only stream.
func (f *fixture) wantState(typeURL string, want xds.SyncState) xds.TypeStatus {
	f.t.Helper()
	synctest.Wait()
	types := f.Streams()[0].Types
	got := types[slices.IndexFunc(types, func(s xds.TypeStatus) bool { return s.TypeURL == typeURL })]
	if got.State != want {
		f.t.Fatalf("status = %+v, want %s", got, want)
	}
	return got
}

func TestStatusDescribesAStream(t *testing.T) {
	bothVariants(t, func(t *testing.T, f *fixture, variant xds.Variant) {
		f.openSynced(variant)
		got := f.Streams()[0]
		want := []xds.TypeStatus{
			{TypeURL: cds, State: xds.Synced, Wildcard: true}, {TypeURL: eds, State: xds.Synced, Names: 1},
			{TypeURL: lds, State: xds.Synced, Wildcard: true}, {TypeURL: rds, State: xds.Synced, Names: 1},
		}
		if !slices.Equal(got.Types, want) || got.Variant != variant || got.Node.Id != node.Id || got.Peer == "" || !got.Sent.Equal(f.latest()) {
			t.Errorf("status = %+v", got)
		}
	})
}

func TestStatusIsPendingUntilTheLastStepIsAccepted(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		s := f.openSynced(xds.Delta)
		f.publish(routedTo("b"))
		s.expect("cds b")
		f.wantState(rds, xds.Pending) // not sent
		s.ack(cds)
		s.expect("rds r")
		f.wantState(rds, xds.Pending) // not replied to
		f.wantState(cds, xds.Pending) // not removed
		s.ack(rds)
		s.expect("cds -a", "eds -a")
		s.ack(cds)
		f.wantState(rds, xds.Synced)
		f.wantState(cds, xds.Synced)
	})
}
