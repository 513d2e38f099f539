package xds_test

import (
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

func TestNewlyNamedResourcesAreSentThoughUnchanged(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		f.put(route("a", "c"), route("b", "c"))
		s := f.open(variant)
		s.subscribe(rds, "a")
		s.expect("rds a")
		s.subscribe(rds, "b")
		s.expect("rds b")
		s.subscribe(rds, "b", "a")
		s.expect("rds a")
		s.subscribe(rds, "a", "b")
		s.expect()
	})
}

func TestRepeatedDeltaSubscriptionIsAnsweredOnce(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		s := f.openSynced(xds.Delta)
		s.send(xdstest.Request{TypeURL: rds, Names: []string{"r", "r"}})
		s.expect("rds r")
	})
}

func TestMissingResourceStaysSubscribed(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		f.publish(xds.Snapshot{})
		s := f.open(variant)
		s.subscribe(rds, "late")
		s.expect(s.either("rds -late", "rds"))
		s.ack(rds)
		f.put(route("late", "c"), route("unwanted", "c"))
		s.expect("rds late")
	})
}

func TestUnsubscribedResourceIsNotSent(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		s.subscribe(eds)
		f.put(endpoints("a", 2))
		s.expect()
	})
}

func TestUnknownUnsubscriptionIsIgnored(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		s := f.openSynced(xds.Delta)
		s.send(xdstest.Request{TypeURL: rds, Unsubscribe: []string{"never"}})
		s.send(xdstest.Request{TypeURL: cds, Unsubscribe: []string{"a"}})
		s.expect()
	})
}

func TestFirstRequestOfAnyTypeIsAnswered(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		f.publish(xds.Snapshot{})
		s := f.open(variant)
		for _, typeURL := range []string{cds, eds, lds, rds, "example.com/Unheard"} {
			s.subscribe(typeURL)
		}
		s.expect("cds", "eds", "lds", "rds", "Unheard")
		f.wantMetric("fairway_xds_pushes_total", "other", 1)
	})
}
