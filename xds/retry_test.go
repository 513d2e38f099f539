package xds_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

func TestNamedResourceIsRetriedLastAndAlone(t *testing.T) {
	bothVariants(t, func(t *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		f.put(cluster("b", 0), cluster("c", 0), cluster("bad", 0))
		s.expect(s.either("cds b bad c", "cds a b bad c"))
		s.nack(cds, "Error adding/updating cluster(s) bad: no")
		if variant == xds.Delta {
			s.expect("cds b c", "cds bad")
			s.send(xdstest.Request{TypeURL: cds, Nonce: s.previous.Nonce})
		} else {
			s.expect("cds a b c")
			s.ack(cds)
			s.expect("cds a b bad c")
		}
		s.nack(cds, "alone")
		if got := f.wantState(cds, xds.Rejected).Rejection; got.Message != "alone" || !slices.Equal(got.Names, []string{"bad"}) {
			t.Errorf("rejection = %+v", got)
		}

		f.put(cluster("d", 0))
		s.expect(s.either("cds d", "cds a b c d"))
		s.ack(cds)
		f.wantState(cds, xds.Rejected)
		f.remove(cds, "bad")
		s.expect(s.either("cds -bad", "cds a b c d"))
		s.ack(cds)
		f.wantState(cds, xds.Synced)
	})
}

func TestFullStateKeepsTheLastGoodCopyAndBlamesNoBystander(t *testing.T) {
	inBubble(t, xds.Options{}, func(t *testing.T, f *fixture) {
		s := f.openSynced(xds.StateOfTheWorld)
		good := s.last[lds].Resources[0].Body()
		f.put(listener("l", 81, "r"))
		s.expect("lds l")
		f.put(listener("m", 82, "r"))
		s.expect("lds l m")
		s.send(xdstest.Request{TypeURL: lds, Nonce: s.previous.Nonce, Error: "no"})
		s.nack(lds, "no")
		s.expect("lds l m")
		if !slices.ContainsFunc(s.last[lds].Resources, func(r xdstest.Resource) bool { return r.Body() == good }) {
			t.Error("the retry lacks the last good listener")
		}
		s.ack(lds)
		if got := f.wantState(lds, xds.Rejected).Rejection.Names; !slices.Equal(got, []string{"l"}) {
			t.Errorf("rejected %q", got)
		}
	})
}

func TestFullStateLeavesNothingOutForAClientWithUnknownContent(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.put(cluster("a", 0), cluster("bad", 0))
		s := f.open(xds.StateOfTheWorld)
		s.send(xdstest.Request{TypeURL: cds, Version: "of an earlier stream"})
		s.expect("cds a bad")
		s.nack(cds, "bad")
		s.expect()
		f.wantState(cds, xds.Rejected)
		f.put(cluster("bad", 1))
		s.expect("cds a bad")
		s.ack(cds)
		f.wantState(cds, xds.Synced)
	})
}

func TestChangedClusterWarmsOnItsLastGoodEndpoints(t *testing.T) {
	bothVariants(t, func(t *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		good := s.last[eds].Resources[0].Body()
		f.put(endpoints("a", 2))
		s.expect("eds a")
		s.nack(eds, "no")
		f.put(cluster("a", 1))
		s.expect("cds a", "eds a")
		if s.last[eds].Resources[0].Body() != good {
			t.Error("the faulty endpoints were sent again")
		}
		s.ack(eds, cds)
		f.wantState(eds, xds.Rejected)
	})
}

func TestNackOfAForgottenChangeEndsTheStream(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		s := f.openSynced(xds.Delta)
		for port := range 65 {
			f.put(endpoints("a", 2+port))
			synctest.Wait()
		}
		s.send(xdstest.Request{TypeURL: eds, Nonce: s.received[0].Nonce, Error: "late"})
		s.expectEnd(codes.Aborted, "limit of 64")
	})
}

func TestNackSaysWhenTheFaultWasPublished(t *testing.T) {
	bothVariants(t, func(t *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		first := time.Now()
		for _, target := range []string{"bad", "still bad"} {
			f.publish(with(f.latest(), route("r", target)).At(time.Now()))
			s.expect("rds r")
			s.nack(rds, "the same fault")
			time.Sleep(time.Minute)
		}
		if got := f.wantState(rds, xds.Rejected).Rejection.Nacks[0].Changed; !got.From.Equal(first) || !got.To.Equal(first) {
			t.Errorf("changed %+v, want %v", got, first)
		}
	})
}

// withClusters publishes n clusters, and connects a client of clusters alone.
func (f *fixture) withClusters(variant xds.Variant, n int, inspect func(xdstest.Response, xdstest.Config) error) *xdstest.Client {
	var clusters []*xds.Resource
	for i := range n {
		clusters = append(clusters, staticCluster(fmt.Sprint("c", i)))
	}
	f.put(clusters...)
	options := f.options(variant)
	options.Subscribe, options.Inspect = map[string][]string{cds: nil}, inspect
	return xdstest.Connect(f.t, options)
}

func TestOneFaultAmongAThousandTakesFewRetries(t *testing.T) {
	bothVariants(t, func(t *testing.T, f *fixture, variant xds.Variant) {
		client := f.withClusters(variant, 1000, func(r xdstest.Response, _ xdstest.Config) error {
			if slices.Contains(r.Names(), "c500") {
				return errors.New("no")
			}
			return nil
		})
		synctest.Wait()
		rounds, perRound := 4, 8
		if variant == xds.StateOfTheWorld {
			rounds, perRound = 20, 1
		}
		if held, stats := len(client.Held()[cds]), client.Stats(); held != 999 || stats.Responses > 1+rounds*perRound {
			t.Errorf("%d clusters after %+v", held, stats)
		}
	})
}

func TestRetriesOfAClientThatRejectsEverythingAreBounded(t *testing.T) {
	bothVariants(t, func(t *testing.T, f *fixture, variant xds.Variant) {
		const clusters = 300
		client := f.withClusters(variant, clusters, func(xdstest.Response, xdstest.Config) error { return errors.New("never") })
		synctest.Wait()
		if stats := client.Stats(); stats.Responses > 1+64+8 {
			t.Errorf("before the first pause: %+v", stats)
		}
		time.Sleep(24 * time.Hour)
		rejection := f.wantState(cds, xds.Rejected).Rejection
		if stats := client.Stats(); stats.Responses >= 2*clusters || stats.Streams != 1 || len(rejection.Nacks) != clusters {
			t.Errorf("in the end: %+v, with %d NACKs standing", stats, len(rejection.Nacks))
		}
	})
}
