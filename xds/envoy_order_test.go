package xds_test

import (
	"strconv"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/xds"
)

func TestEnvoyLosesNoRequestAsClustersAreReplaced(t *testing.T) {
	withEnvoy(t, func(t *testing.T, r *envoyRig, _ xds.Variant) {
		load := r.startLoad(t)
		for i := range 6 {
			r.publish(r.serving("r", "one-by-one-"+strconv.Itoa(i), r.old))
			r.awaitSynced(t)
			load.AwaitMore(t, 2)
		}
		for i := range 200 {
			r.publish(r.serving("r", "burst-"+strconv.Itoa(i), r.old))
			if i%5 == 0 {
				load.AwaitMore(t, 1)
			}
		}
		r.publish(r.serving("r", "last", r.new))
		load.AwaitBackend(t, "new")
		r.awaitStat(t, "cluster_manager.active_clusters", 2) // with the one that leads to this server
		load.StopWithoutLoss(t)
	})
}

func TestEnvoyWarmsAListenerThatNamesANewRoute(t *testing.T) {
	withEnvoy(t, func(t *testing.T, r *envoyRig, _ xds.Variant) {
		r.startLoad(t).Stop()
		r.publish(r.serving("another", "b", r.new))
		harness.AwaitBackend(t, "new", r.call())
		r.awaitSynced(t)
		r.awaitStat(t, "listener_manager.total_listeners_warming", 0)
		r.awaitStat(t, "cluster_manager.active_clusters", 2)
	})
}
