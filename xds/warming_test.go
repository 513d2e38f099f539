package xds_test

import (
	"testing"

	"github.com/fairway-mesh/fairway/xds"
)

func twoClusters() xds.Snapshot { return with(routedTo("a"), cluster("b", 0), endpoints("b", 1)) }

func TestChangedClusterIsFollowedByItsUnchangedEndpoints(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		f.put(endpoints("other", 1))
		s.subscribe(eds, "a", "other")
		s.expect("eds other")
		f.put(cluster("a", 1))
		s.expect("cds a", "eds a")
		s.ack(eds, cds)
		s.expect()
	})
}

func TestWarmingRequestThatLooksLikeAnAckIsAnsweredOnce(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		s := f.openSynced(xds.StateOfTheWorld)
		f.put(cluster("a", 1))
		s.expect("cds a", "eds a")
		s.ack(eds)
		s.expect()
		s.ack(eds)
		s.expect("eds a")
		s.ack(eds, eds)
		s.expect()
	})
}

func TestReconnectResendsTheEndpointsOfAClusterThatChanged(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.publish(with(twoClusters(), cluster("b", 1)))
		s := f.open(xds.Delta)
		s.resume(cds, twoClusters())
		s.resume(eds, twoClusters())
		s.expect("cds b", "eds b")
	})
}

func TestReconnectResendsAllEndpointsIfClustersChangedTwice(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.publish(with(twoClusters(), cluster("b", 1)))
		s := f.open(xds.Delta)
		s.resume(cds, twoClusters())
		f.put(cluster("a", 1))
		s.resume(eds, twoClusters())
		s.expect("cds b", "cds a", "eds a b")
	})
}

func TestReconnectThatBeginsWithEndpointsIsInMidWarming(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.publish(with(twoClusters(), route("r", "b")))
		s := f.open(xds.Delta)
		s.resume(eds, twoClusters())
		s.resume(rds, twoClusters())
		s.expect("eds a b") // the route waits: its cluster may be one that the client has yet to get
		s.resume(cds, twoClusters())
		s.expect("cds", "rds r")
	})
}

// Until it has started, Envoy asks for clusters even while some are warming.
func TestReconnectThatLacksSomeEndpointsIsInMidWarming(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.publish(twoClusters())
		s := f.open(xds.Delta)
		s.resume(cds, twoClusters())
		s.resume(eds, routedTo("a"), "b")
		s.expect("cds", "eds a b")
	})
}

func TestRequestForEndpointsThatDoNotExistEndsWarming(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		s.subscribe(eds, "a", "gone")
		s.expect(s.either("eds -gone", "eds gone"))
		f.put(endpoints("gone", 1))
		s.expect("eds gone")
	})
}
