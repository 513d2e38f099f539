package xds_test

import (
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/xds"
)

const (
	warmingClusters  = "cluster_manager.warming_clusters"
	modifiedClusters = "cluster_manager.cluster_modified"
)

func TestEnvoyWarmsAChangedClusterWhoseEndpointsAreTheSame(t *testing.T) {
	withEnvoy(t, func(t *testing.T, r *envoyRig, _ xds.Variant) {
		load := r.startLoad(t)
		for revision := 1; revision <= 3; revision++ {
			r.put(cluster("a", revision))
			r.awaitStat(t, modifiedClusters, revision)
			r.awaitStat(t, warmingClusters, 0)
		}
		r.awaitSynced(t)
		load.StopWithoutLoss(t)
	})
}

// Envoy then states the right version of the endpoints, and still needs them.
func TestEnvoyReconnectsInMidWarming(t *testing.T) {
	withEnvoy(t, func(t *testing.T, r *envoyRig, _ xds.Variant) {
		load := r.startLoad(t)
		r.allowance.Store(1)
		r.put(cluster("a", 1))
		r.awaitStat(t, warmingClusters, 1)
		r.reconnect(t)
		r.awaitStat(t, warmingClusters, 0)
		r.awaitSynced(t)

		r.publish(r.serving("r", "b", r.new))
		load.AwaitBackend(t, "new")
		load.StopWithoutLoss(t)
	})
}

func TestEnvoyReconnectsBeforeItHasStarted(t *testing.T) {
	withEnvoy(t, func(t *testing.T, r *envoyRig, _ xds.Variant) {
		r.allowance.Store(1)
		r.publish(r.serving("r", "a", r.old))
		r.awaitStat(t, warmingClusters, 1)
		r.reconnect(t)
		harness.AwaitBackend(t, "old", r.call())
	})
}

func TestEnvoyReconnectsToChangesThatItMissed(t *testing.T) {
	withEnvoy(t, func(t *testing.T, r *envoyRig, variant xds.Variant) {
		load := r.startLoad(t)
		r.allowance.Store(0)
		r.put(cluster("a", 1))
		r.reconnect(t)
		r.awaitStat(t, modifiedClusters, 1)
		r.awaitStat(t, warmingClusters, 0)
		r.awaitSynced(t)

		if variant == xds.Delta { // the other has no way to keep a cluster that the server never knew
			r.allowance.Store(0)
			r.publish(r.serving("r", "b", r.new))
			r.reconnect(t)
			load.AwaitBackend(t, "new")
			r.awaitStat(t, "cluster_manager.active_clusters", 2)
		}
		load.StopWithoutLoss(t)
	})
}

func TestEnvoyReconnectsAndIsSentNothingThatItHolds(t *testing.T) {
	withEnvoy(t, func(t *testing.T, r *envoyRig, variant xds.Variant) {
		load := r.startLoad(t)
		first := r.metric("fairway_xds_sent_bytes_total", "")
		r.reconnect(t)
		r.awaitSynced(t)
		const emptyResponse = 80 // a type URL and a nonce
		if second := r.metric("fairway_xds_sent_bytes_total", "") - first; variant == xds.Delta && second > 4*emptyResponse {
			t.Errorf("the first stream took %v bytes and the second %v", first, second)
		}
		load.StopWithoutLoss(t)
	})
}

// Envoy asks for no clusters while one warms, so it cannot learn that the cluster has gone.
func TestEnvoyReconnectsWhileWarmingAClusterThatIsGone(t *testing.T) {
	withEnvoy(t, func(t *testing.T, r *envoyRig, _ xds.Variant) {
		load, before := r.startLoad(t), r.latest()
		r.allowance.Store(1)
		r.put(cluster("b", 0), endpoints("b", 1))
		r.awaitStat(t, warmingClusters, 1)
		r.publish(before)
		r.reconnect(t)
		r.awaitStat(t, warmingClusters, 0)
		r.awaitStat(t, "cluster_manager.active_clusters", 2)
		load.StopWithoutLoss(t)
	})
}
