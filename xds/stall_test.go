package xds_test

import (
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

// connectStalled returns a client that had one bulky cluster when it stopped reading.
func (f *fixture) connectStalled(variant xds.Variant) *xdstest.Client {
	f.put(bulkyCluster("a", 0))
	client := xdstest.Connect(f.t, f.options(variant))
	client.AwaitComplete(f.t)
	client.Stall()
	return client
}

func TestStalledClientDelaysNobodyAndItsUpdatesAreCoalesced(t *testing.T) {
	bothVariants(t, func(t *testing.T, f *fixture, variant xds.Variant) {
		stalled, healthy := f.connectStalled(variant), xdstest.Connect(t, f.options(variant))
		began := time.Now()
		for revision := 1; revision <= 20; revision++ {
			f.put(bulkyCluster("a", revision))
			healthy.AwaitEqual(t, xdstest.ConfigOf(f.latest()))
			synctest.Wait()
		}
		if waited := time.Since(began); waited != 0 {
			t.Errorf("the healthy client waited %v", waited)
		}

		stalled.Resume()
		stalled.AwaitEqual(t, xdstest.ConfigOf(f.latest()))
		// The first and the last, and one each in the client, in gRPC's queue and in the blocked send.
		if stats := stalled.Stats(); stats.Resources > 5 || stats.Streams != 1 {
			t.Errorf("%+v, want at most 5 of the 21 revisions, on one stream", stats)
		}
	})
}

func TestStalledClientIsDroppedAndCanComeBack(t *testing.T) {
	bothVariants(t, func(t *testing.T, f *fixture, variant xds.Variant) {
		stalled := f.connectStalled(variant)
		for revision := 1; revision <= 5; revision++ {
			f.put(bulkyCluster("a", revision))
			synctest.Wait()
		}
		time.Sleep(stallTimeout - time.Second)
		f.wantMetric("fairway_xds_streams", "", 1)
		time.Sleep(2 * time.Second)
		f.wantMetric("fairway_xds_streams", "", 0)
		f.wantMetric("fairway_xds_stalled_streams_total", "", 1)
		f.wantLog("dropping a stalled client")

		stalled.Resume()
		stalled.AwaitEqual(t, xdstest.ConfigOf(f.latest()))
		if err := stalled.Stats().LastError; status.Code(err) != codes.DeadlineExceeded {
			t.Errorf("the client was told %v", err)
		}
	})
}

func TestStreamWithoutARequestIsDropped(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		s := f.open(xds.Delta)
		time.Sleep(stallTimeout + time.Second)
		s.expectEnd(codes.DeadlineExceeded, "within the limit of 30s")
	})
}
