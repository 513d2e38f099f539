package xds_test

import (
	"testing"

	"github.com/fairway-mesh/fairway/xds"
)

func TestWildcardIsAStarOrAFirstEmptyList(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		for _, names := range [][]string{nil, {"*"}} {
			f.publish(routedTo("a"))
			s := f.open(variant)
			s.subscribe(lds, names...)
			s.expect("lds l")
			s.ack(lds)
			f.put(listener("m", 81, "r"))
			s.expect(s.either("lds m", "lds l m"))
		}
	})
}

func TestEmptyListIsNoWildcardOnceANameWasListed(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		for _, name := range []string{"l", "*"} {
			f.publish(routedTo("a"))
			s := f.open(variant)
			s.subscribe(lds, name)
			s.expect("lds l")
			s.subscribe(lds)
			f.put(listener("l", 81, "r"), listener("m", 82, "r"))
			s.expect()
		}
	})
}

func TestEmptyListIsNoWildcardForEndpointsAndRoutes(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		f.publish(routedTo("a"))
		s := f.open(variant)
		s.subscribe(rds)
		s.expect("rds")
	})
}

func TestWildcardBeginsAndEndsInMidStream(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		f.put(listener("l", 80, "r"), listener("m", 81, "r"))
		s := f.open(variant)
		s.subscribe(lds, "l")
		s.expect("lds l")
		s.subscribe(lds, "l", "*")
		s.expect(s.either("lds m", "lds l m"))
		s.subscribe(lds, "l")
		f.put(listener("m", 82, "r"))
		s.expect()
		f.put(listener("l", 83, "r"))
		s.expect("lds l")
	})
}

// The client cannot know whether the wildcard still covers the name.
func TestUnsubscribingUnderAWildcardIsAnswered(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.publish(routedTo("a"))
		s := f.open(xds.Delta)
		s.subscribe(lds, "*", "l", "absent")
		s.expect("lds l -absent")
		s.subscribe(lds, "*")
		s.expect("lds l -absent")
	})
}
