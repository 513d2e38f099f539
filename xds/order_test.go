package xds_test

import (
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/xds"
)

func TestUpdateMakesBeforeItBreaks(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		f.publish(with(routedTo("b"), listener("l", 81, "r")))
		s.expect(s.either("cds b", "cds a b"))

		s.subscribe(eds, "a", "b") // Envoy withholds its ACK of the cluster until this is answered
		s.expect("eds b")
		s.ack(eds, cds)
		s.expect("lds l", "rds r")
		s.ack(lds)
		s.expect()
		s.ack(rds)
		if variant == xds.Delta {
			s.expect("cds -a", "eds -a")
		} else {
			s.expect("cds b")
		}
	})
}

func TestSilentClientIsUpdatedAfterATimeout(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		s := f.openSynced(xds.Delta)
		f.publish(routedTo("b"))
		s.expect("cds b")
		time.Sleep(ackTimeout)
		s.expect("rds r")
		time.Sleep(ackTimeout)
		s.expect("cds -a", "eds -a")
	})
}

func TestEndpointsWaitForNothing(t *testing.T) {
	bothVariants(t, func(_ *testing.T, f *fixture, variant xds.Variant) {
		s := f.openSynced(variant)
		f.put(cluster("b", 0), route("r", "b"))
		s.expect(s.either("cds b", "cds a b"))
		for port := 2; port < 5; port++ {
			f.put(endpoints("a", port))
			s.expect("eds a")
		}
	})
}

func TestConstantChangeOfClustersDoesNotStarveRoutes(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		s := f.openSynced(xds.Delta)
		f.put(cluster("b", 0), route("r", "b"))
		s.expect("cds b")
		f.put(cluster("c", 0))
		f.put(cluster("d", 0))
		s.ack(cds)
		s.expect("rds r", "cds c d")
	})
}

func TestClusterStaysUntilTheListenersNewRouteIsAccepted(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		s := f.openSynced(xds.Delta)
		f.publish(with(xds.Snapshot{}, listener("l", 80, "new"), route("new", "b"), cluster("b", 0), endpoints("b", 1)))
		s.expect("cds b")
		s.ack(cds)
		s.expect("lds l", "rds -r")
		s.ack(rds)
		s.subscribe(rds, "r", "new") // a warming listener asks, and a route does not wait for its ACK
		s.expect("rds new")
		s.ack(lds)
		s.expect()
		s.ack(rds)
		s.expect("cds -a", "eds -a")
	})
}

// gRPC accepts a route before it has stopped using the old cluster.
func TestClusterThatIsNamedStaysUntilItIsUnsubscribed(t *testing.T) {
	inBubble(t, xds.Options{}, func(_ *testing.T, f *fixture) {
		f.publish(routedTo("a"))
		leaves, stays := f.open(xds.StateOfTheWorld), f.open(xds.StateOfTheWorld)
		for _, s := range []*script{leaves, stays} {
			s.subscribe(cds, "a")
			s.expect("cds a")
			s.ack(cds)
		}
		f.publish(routedTo("b"))
		for _, s := range []*script{leaves, stays} {
			s.subscribe(cds, "a", "b")
			s.expect("cds a b")
			s.ack(cds)
		}
		leaves.subscribe(cds, "b")
		stays.expect()
		time.Sleep(ackTimeout)
		stays.expect("cds b")
		leaves.expect()
	})
}

func TestOtherReferencedTypesAreOrderedLikeClusters(t *testing.T) {
	inBubble(t, xds.Options{Referenced: []string{textType}}, func(_ *testing.T, f *fixture) {
		f.put(text("old", ""), route("r", "old"))
		s := f.open(xds.Delta)
		s.subscribe(rds, "r")
		s.subscribe(textType)
		s.expect("rds r", "text old")
		s.ack(rds, textType)

		f.publish(with(xds.Snapshot{}, text("new", ""), route("r", "new")))
		s.expect("text new")
		s.ack(textType)
		s.expect("rds r")
		s.ack(rds)
		s.expect("text -old")
	})
}
