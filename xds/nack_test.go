package xds_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

func TestNackIsReportedAndNotAnswered(t *testing.T) {
	bothVariants(t, func(t *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		f.put(route("r", "bad"))
		s.expect("rds r")
		s.nack(rds, "no such cluster")
		s.nack(rds, "no such cluster") // Envoy repeats the error in later requests
		f.publish(with(routedTo("a"), route("r", "bad")))
		time.Sleep(time.Minute)
		s.expect()

		f.wantMetric("fairway_xds_nacks_total", "RouteConfiguration", 1)
		f.wantLog("level=WARN", "node=test", "resources=[r]", `error="no such cluster"`)
		if got := f.wantState(rds, xds.Rejected).Rejection; got.Message != "no such cluster" || !slices.Equal(got.Names, []string{"r"}) {
			t.Errorf("rejection = %+v", got)
		}
	})
}

func TestRejectionLastsUntilItsContentIsReplaced(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		f.put(route("r", "bad"), route("other", "a"))
		s.expect("rds r")
		s.nack(rds, "bad")

		s.subscribe(rds, "r", "other")
		s.expect("rds other")
		s.ack(rds)
		f.wantState(rds, xds.Rejected)

		f.put(route("r", "a"))
		s.expect("rds r")
		s.ack(rds)
		f.wantState(rds, xds.Synced)
	})
}

func TestRejectionEndsWithTheSubscription(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		f.put(endpoints("a", 2))
		s.expect("eds a")
		s.nack(eds, "bad")
		s.subscribe(eds)
		f.wantState(eds, xds.Synced)
	})
}

func TestNackDoesNotHoldUpOtherTypes(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		f.put(cluster("bad", 0), listener("l", 81, "r"))
		s.expect(s.either("cds bad", "cds a bad"))
		s.nack(cds, "bad")
		s.expect("lds l")
	})
}

func TestClientThatRejectsEverythingCausesNoLoop(t *testing.T) {
	bothVariants(t, func(t *testing.T, f *fixture, variant xds.Variant) {
		f.publish(routedTo("a"))
		options := f.options(variant)
		options.Inspect = func(xdstest.Response, xdstest.Config) error { return errors.New("never") }
		client := xdstest.Connect(t, options)
		time.Sleep(time.Hour)
		if stats := client.Stats(); stats.Responses != 2 || stats.Rejected != 2 {
			t.Errorf("%+v, want one response of clusters and one of listeners", stats)
		}
	})
}
