package xds_test

import (
	"fmt"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

// resume sends a type's first request as a delta client that holds a snapshot does.
func (s *script) resume(typeURL string, held xds.Snapshot, moreNames ...string) {
	r := xdstest.Request{TypeURL: typeURL, Names: moreNames, Versions: map[string]string{}}
	for name, resource := range held.Get(typeURL).All() {
		r.Versions[name] = resource.Version()
		if typeURL == eds || typeURL == rds {
			r.Names = append(r.Names, name)
		}
	}
	s.names[typeURL] = r.Names
	s.send(r)
}

func TestReconnectSendsNothingThatTheClientHolds(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.publish(routedTo("a"))
		s := f.open(xds.Delta)
		for _, typeURL := range []string{cds, eds, lds, rds} {
			s.resume(typeURL, routedTo("a"))
		}
		s.expect("cds", "eds", "lds", "rds")
		f.put(endpoints("a", 2))
		s.expect("eds a")
	})
}

func TestReconnectSendsWhatDiffers(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		held := with(xds.Snapshot{},
			listener("same", 1, "r"), listener("changed", 2, "r"), listener("gone", 3, "r"),
			route("same", "a"), route("changed", "a"), route("gone", "a"))
		f.put(listener("same", 1, "r"), listener("changed", 4, "r"), listener("new", 5, "r"),
			route("same", "a"), route("changed", "b"), route("new", "a"), route("unwanted", "a"))
		s := f.open(xds.Delta)
		s.resume(lds, held)
		s.resume(rds, held, "new")
		s.expect("lds changed new -gone", "rds changed new -gone")
	})
}

func TestVersionsCountOnlyInTheFirstRequest(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		s := f.openSynced(xds.Delta)
		s.resume(rds, routedTo("a"))
		s.expect("rds r")
	})
}

// The subscription may have changed since the version was given out.
func TestStateOfTheWorldVersionIsNotTrustedAcrossStreams(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		old := f.openSynced(xds.StateOfTheWorld)
		s := f.open(xds.StateOfTheWorld)
		s.send(xdstest.Request{TypeURL: lds, Version: old.last[lds].Version})
		s.expect("lds l")
	})
}

// The request for clusters arrives before the server knows that the client has routes at all.
func TestReconnectDoesNotRemoveAClusterThatIsStillRoutedTo(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		held := with(routedTo("a"), cluster("b", 0), endpoints("b", 1))
		f.publish(routedTo("b"))
		s := f.open(xds.Delta)
		for _, typeURL := range []string{cds, eds, lds, rds} {
			s.resume(typeURL, held)
		}
		s.expect("cds", "eds", "lds", "rds r")
		s.ack(cds, eds, lds)
		s.expect()
		s.ack(rds)
		s.expect("cds -a", "eds -a")
	})
}

func TestReconnectRequestMayExceedGRPCsDefaultLimit(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		workloads := xds.Set{}.Edit()
		for i := range 20_000 {
			workloads.Put(text(fmt.Sprintf("%0250d", i), "")) // 5 MB of names
		}
		f.publish(xds.Snapshot{}.With(textType, workloads.Set()))
		s := f.open(xds.Delta)
		s.resume(textType, f.latest())
		s.expect("text")
	})
}

func TestReconnectThatHoldsEverythingIsStillToldOfAMissingName(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.publish(routedTo("a"))
		s := f.open(xds.Delta)
		s.resume(rds, routedTo("a"), "absent")
		s.expect("rds -absent")
	})
}

func TestReconnectWithVersionsSwappedIsSentBoth(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.put(text("a", "1"), text("b", "2"))
		s := f.open(xds.Delta)
		s.resume(textType, with(xds.Snapshot{}, text("a", "2"), text("b", "1")))
		s.expect("text a b")
	})
}
