package xds_test

import (
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/xds"
)

func TestOnlyWhatChangedIsSent(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		f.put(endpoints("b", 1))
		s.subscribe(eds, "a", "b")
		s.expect("eds b")
		before := time.Now()
		f.put(endpoints("b", 2))
		s.expect("eds b")
		if waited := time.Since(before); waited != 0 {
			f.t.Errorf("the push waited %v", waited)
		}
	})
}

func TestEqualContentIsNotSentAgain(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		f.publish(routedTo("a")) // built afresh, so it shares nothing with the first
		s.expect()
		f.wantState(cds, xds.Synced)
	})
}

// A client that was sent only the second would conclude that the first is gone.
func TestSecondListenerComesWithTheFirstInStateOfTheWorld(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.put(listener("l", 80, "r"), listener("m", 81, "r"), listener("unwanted", 82, "r"))
		s := f.open(xds.StateOfTheWorld)
		s.subscribe(lds, "l")
		s.expect("lds l")
		s.subscribe(lds, "l", "m")
		s.expect("lds l m")
	})
}

func TestListenerIsRemovedByNameOrByOmission(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		f.remove(lds, "l")
		s.expect(s.either("lds -l", "lds"))
	})
}

func TestRouteRemovalCannotBeSaidInStateOfTheWorld(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		s := f.openSynced(xds.StateOfTheWorld)
		f.remove(rds, "r")
		s.expect()
		f.put(route("r", "a"))
		s.expect("rds r")
	})
}

func TestStateOfTheWorldVersionFollowsContent(t *testing.T) {
	inBubble(t, xds.Options{}, func(t *testing.T, f *fixture) {
		s := f.openSynced(xds.StateOfTheWorld)
		var versions []string
		for _, port := range []int{81, 82, 81} {
			f.put(listener("l", port, "r"))
			s.expect("lds l")
			versions = append(versions, s.last[lds].Version)
		}
		if versions[0] == versions[1] || versions[0] != versions[2] {
			t.Errorf("versions = %q", versions)
		}
	})
}

func TestPushesAreMeasured(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		s := f.openSynced(xds.Delta)
		size, seen := s.last[eds].Size, time.Now()
		time.Sleep(time.Second)
		f.publish(with(f.latest(), endpoints("a", 2)).At(seen))
		s.expect("eds a")
		f.wantMetric("fairway_xds_pushes_total", "ClusterLoadAssignment", 2)
		f.wantMetric("fairway_xds_sent_bytes_total", "ClusterLoadAssignment", float64(size+s.last[eds].Size))

		late := f.open(xds.Delta)
		late.subscribe(cds)
		late.expect("cds a")
		f.wantMetric("fairway_xds_change_to_push_seconds", "", 1)
	})
}
