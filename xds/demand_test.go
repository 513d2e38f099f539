package xds_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

func TestOnDemandRequestIsAnsweredAfterTheProviderActs(t *testing.T) {
	inBubble(t, xds.Options{}, func(t *testing.T, f *fixture) {
		var told []string
		f.onAttach = func(s *xds.Stream) error {
			s.OnDemand(textType, func(names []string, wildcard bool) {
				told = append(told, fmt.Sprint(names, wildcard))
				var snapshot xds.Snapshot
				s.Publish(snapshot) // a push from here must not report the names as missing
				time.Sleep(time.Second)
				for _, name := range minus(names, []string{"absent"}) {
					snapshot = with(snapshot, text(name, ""))
				}
				s.Publish(snapshot)
			})
			return nil
		}
		s := f.open(xds.Delta)
		s.send(xdstest.Request{TypeURL: textType, Names: []string{"*"}, Unsubscribe: []string{"*"}}) // as ztunnel begins
		time.Sleep(time.Second)
		s.expect("text")
		s.ack(textType)
		s.subscribe(textType, "b", "absent", "a")
		time.Sleep(time.Second)
		s.expect("text a b -absent")
		if want := []string{"[] false", "[a absent b] false"}; !slices.Equal(told, want) {
			t.Errorf("the provider was told %q, want %q", told, want)
		}
	})
}

func TestOnDemandReconnectIsComparedWithWhatTheProviderThenPublishes(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.onAttach = func(s *xds.Stream) error {
			s.OnDemand(textType, func([]string, bool) {
				s.Publish(with(xds.Snapshot{}, text("same", ""), text("changed", "new"), text("added", "")))
			})
			return nil
		}
		s := f.open(xds.Delta)
		s.resume(textType, with(xds.Snapshot{}, text("same", ""), text("changed", "old"), text("gone", "")))
		s.expect("text added changed -gone")
	})
}

func TestSendAllDisregardsTheSubscription(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.onAttach = func(s *xds.Stream) error { s.SendAll(textType); return nil }
		f.put(text("a", ""))
		s := f.open(xds.Delta)
		s.subscribe(textType, "alias")
		s.expect("text a -alias")
		f.put(text("b", ""))
		s.expect("text b")
	})
}
