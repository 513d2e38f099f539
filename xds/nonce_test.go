package xds_test

import (
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

func TestAckIsNotAnswered(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		s.ack(cds, lds, rds)
		time.Sleep(time.Hour)
		s.expect()
	})
}

func TestEveryResponseHasItsOwnNonce(t *testing.T) {
	bothVariants(t, func(t *testing.T, f *fixture, variant xds.Variant) {
		seen := map[string]bool{"": true}
		for range 2 {
			for _, r := range f.openSynced(variant).last {
				if seen[r.Nonce] {
					t.Errorf("%s has the nonce %q, which is empty or used", describe(r), r.Nonce)
				}
				seen[r.Nonce] = true
			}
		}
	})
}

func TestSupersededNonceIsNotAnsweredInStateOfTheWorld(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		s := f.openSynced(xds.StateOfTheWorld)
		stale := s.last[rds].Nonce
		f.put(route("r", "b"), route("other", "a"))
		s.expect("rds r")
		s.send(xdstest.Request{TypeURL: rds, Names: []string{"r", "other"}, Nonce: stale})
		s.expect()
		s.subscribe(rds, "r", "other")
		s.expect("rds other")
	})
}

func TestSubscriptionCountsWhateverTheNonceInDelta(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		s := f.openSynced(xds.Delta)
		stale := s.last[rds].Nonce
		f.put(route("r", "b"), route("other", "a"))
		s.expect("rds r")
		s.send(xdstest.Request{TypeURL: rds, Names: []string{"other"}, Nonce: stale})
		s.expect("rds other")
	})
}

func TestNonceOfAnotherTypeOrStreamMeansNothing(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		old := f.openSynced(variant)
		s := f.open(variant)
		s.send(xdstest.Request{TypeURL: lds, Nonce: old.last[lds].Nonce, Version: old.last[lds].Version, Error: "from before"})
		s.subscribe(cds)
		s.expect("lds l", "cds a")
		s.send(xdstest.Request{TypeURL: cds, Nonce: s.last[lds].Nonce, Error: "of another type"})
		s.expect()
		f.wantMetric("fairway_xds_nacks_total", "", 0)
	})
}
