package feed_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/registry"
)

// A fakeSource says what the test makes it say.
type fakeSource struct {
	registry.Sink
	name    string
	fail    chan error
	stopped bool
}

func (p *fakeSource) Name() string { return p.name }

func (p *fakeSource) Run(ctx context.Context, sink registry.Sink) error {
	p.Sink = sink
	select {
	case <-ctx.Done():
		p.stopped = true
		return nil
	case err := <-p.fail:
		return err
	}
}

// say applies changes written as "name=zone", or "name=" for a deletion.
func (p *fakeSource) say(changes ...string) {
	var records []registry.Record
	for _, change := range changes {
		name, zone, _ := strings.Cut(change, "=")
		record := registry.Record{Ref: registry.Ref{Kind: registry.KindNode, Name: name}}
		if zone != "" {
			record.Value = &registry.Node{Locality: registry.Locality{Zone: zone}}
		}
		records = append(records, record)
	}
	p.Apply(records...)
}

type stage struct {
	*testing.T
	feed    *feed.Feed
	metrics *prometheus.Registry
	ended   chan error
}

// play runs a test on a fake clock, with a running feed whose one source, "main", is required.
func play(t *testing.T, test func(s stage, main *fakeSource)) {
	synctest.Test(t, func(t *testing.T) {
		s := stage{T: t, metrics: prometheus.NewRegistry(), ended: make(chan error, 1)}
		s.feed = feed.New(feed.Options{Metrics: s.metrics})
		main := s.add("main", feed.Policy{})
		go func() { s.ended <- s.feed.Run(t.Context()) }()
		synctest.Wait()
		test(s, main)
	})
}

func (s stage) add(name string, policy feed.Policy) *fakeSource {
	p := &fakeSource{name: name, fail: make(chan error)}
	s.feed.Add(p, policy)
	synctest.Wait()
	return p
}

// expect takes a batch, whose records are written as "source/name=zone".
func (s stage) expect(ready bool, want ...string) {
	s.Helper()
	synctest.Wait()
	signalled := len(s.feed.Changed()) > 0
	batch := s.feed.Take()
	var got []string
	for _, record := range batch.Records {
		text := record.Ref.Source + "/" + record.Ref.Name + "="
		if node, present := record.Value.(*registry.Node); present {
			text += node.Locality.Zone
		}
		got = append(got, text)
	}
	if slices.Sort(got); batch.Ready != ready || !slices.Equal(got, want) {
		s.Errorf("took %q with Ready %t, want %q with %t", got, batch.Ready, want, ready)
	}
	if len(got) > 0 && !signalled {
		s.Error("Changed did not announce the records")
	}
}

func (s stage) expectState(name string, state feed.State, reason string) {
	s.Helper()
	synctest.Wait()
	all := s.feed.Status()
	if !slices.ContainsFunc(all, func(got feed.SourceStatus) bool {
		return got.Name == name && got.State == state && strings.Contains(got.Error, reason)
	}) {
		s.Errorf("status is %+v, want %s to be %s for %q", all, name, state, reason)
	}
}

var optional = feed.Policy{Optional: true, Wait: time.Minute}

func TestNothingIsDeliveredBeforeTheFirstListingIsComplete(t *testing.T) {
	play(t, func(s stage, main *fakeSource) {
		main.say("a=1", "b=1")
		main.say("b=")
		time.Sleep(24 * time.Hour)
		s.expect(false)
		s.expectState("main", feed.Syncing, "")
		main.Synced()
		s.expect(true, "main/a=1")
	})
}

func TestAFirstListingKeepsItsOrderAndOnlyTheLastWordOnEachObject(t *testing.T) {
	play(t, func(s stage, main *fakeSource) {
		main.say("c=1", "gone=1", "b=1", "a=1")
		main.say("a=", "b=2", "gone=", "never=", "a=3", "b=3")
		main.Synced()
		var got []string
		for _, record := range s.feed.Take().Records {
			node, _ := record.Value.(*registry.Node)
			got = append(got, record.Ref.Name+"="+node.Locality.Zone)
		}
		if want := []string{"c=1", "b=3", "a=3"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestChangesArriveAtOnceAndCoalesce(t *testing.T) {
	play(t, func(s stage, main *fakeSource) {
		main.Synced()
		main.say("a=1") // the fake clock stands still, so a debounce would hold this back
		s.expect(true, "main/a=1")
		main.say("a=2", "b=1", "unknown=")
		main.say("a=3")
		s.expect(true, "main/a=3", "main/b=1")
		s.expect(true)
	})
}

func TestADeadOptionalSourceDelaysReadinessByItsWait(t *testing.T) {
	play(t, func(s stage, main *fakeSource) {
		remote := s.add("remote", optional)
		main.Synced()
		time.Sleep(optional.Wait - time.Second)
		s.add("remote", optional) // a replacement does not start the wait afresh
		s.expect(false)
		time.Sleep(time.Second)
		s.expect(true)
		s.expectState("remote", feed.Degraded, "no first listing within 1m")

		remote = s.add(remote.name, optional)
		remote.say("a=1")
		remote.Synced()
		s.expect(true, "remote/a=1")
		s.expectState("remote", feed.Healthy, "")
	})
}

func TestAReplacementSwapsInOneBatchOnceSynced(t *testing.T) {
	play(t, func(s stage, old *fakeSource) {
		old.say("kept=1", "dropped=1")
		old.Synced()
		s.feed.Take()

		next := s.add("main", feed.Policy{})
		next.say("kept=2", "added=1")
		next.SetHealth(errors.New("unauthorized"))
		old.say("late=1")
		s.expect(true, "main/late=1")
		s.expectState("main", feed.Degraded, "replacement cannot sync: unauthorized")

		next.SetHealth(nil)
		s.expectState("main", feed.Syncing, "") // not yet the time to revoke the old credentials
		next.Synced()
		s.expect(true, "main/added=1", "main/dropped=", "main/kept=2", "main/late=")
		if !old.stopped {
			s.Error("the old source still runs")
		}
		old.say("kept=") // its late cleanup must not erase its successor's objects
		old.SetHealth(errors.New("cancelled"))
		next.say("added=2")
		s.expect(true, "main/added=2")
		s.expectState("main", feed.Healthy, "")
	})
}

func TestRemovingASourceDeletesExactlyItsObjects(t *testing.T) {
	play(t, func(s stage, main *fakeSource) {
		remote := s.add("remote", optional)
		for _, p := range []*fakeSource{main, remote} {
			p.say("a=1")
			p.Synced()
		}
		s.expect(true, "main/a=1", "remote/a=1")
		s.feed.Remove("remote")
		remote.say("b=1")
		s.expect(true, "remote/a=")
		if !remote.stopped {
			s.Error("the removed source still runs")
		}
		families, err := s.metrics.Gather()
		if err != nil || len(families) != 2 {
			s.Fatalf("gathered %v, %v", families, err)
		}
		for _, family := range families {
			if text := family.String(); strings.Contains(text, "remote") || !strings.Contains(text, "main") {
				s.Errorf("the series are %s", text)
			}
		}
	})
}

func TestOnlyARequiredSourcesFailureEndsTheFeed(t *testing.T) {
	play(t, func(s stage, main *fakeSource) {
		remote := s.add("remote", optional)
		main.Synced()
		remote.fail <- errors.New("bad address")
		s.expect(true)
		s.expectState("remote", feed.Degraded, "bad address")
		if len(s.ended) > 0 {
			s.Fatalf("Run returned %v", <-s.ended)
		}
		fatal := errors.New("no such folder")
		main.fail <- fatal
		if err := <-s.ended; !errors.Is(err, fatal) {
			s.Errorf("Run returned %v", err)
		}
	})
}
