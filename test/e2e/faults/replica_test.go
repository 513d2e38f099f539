package faults

import (
	"sync/atomic"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
)

func TestProxiesOfAKilledReplicaAreSentOnlyWhatDiffers(t *testing.T) {
	mesh := sharedMesh(t)
	changes, replica := newChanger(t, mesh), startReplica(t, mesh.API.Kubeconfig)
	var (
		moving           atomic.Bool
		needed, needless atomic.Int64
	)
	options := plaintext(t, replica)
	options.Inspect = func(r xdstest.Response, held xdstest.Config) error {
		for _, resource := range r.Resources {
			switch {
			case !moving.Load():
			case held[r.TypeURL][resource.Name] == resource:
				needless.Add(1)
			default:
				needed.Add(1)
			}
		}
		return nil
	}
	proxies := fleet.Connect(t, mesh.Sidecars(40, options))
	reading, stalled := proxies[:20], proxies[20:]

	for round := range *rounds {
		changes.reach(t, proxies)
		moving.Store(false)
		// Half the proxies stop reading, so that their push is certain to be unfinished.
		for _, p := range stalled {
			p.Stall()
		}
		exist := round%2 == 0
		changes.setAllPassing(t, exist)
		changes.reach(t, reading)
		if exist {
			reading.Await(t, holdsPassing(passingServices))
		}
		survivor := startReplica(t, mesh.API.Kubeconfig)
		stop := changes.keep(t, changes.anyEndpoint)
		changes.awaitMore(t, 3)

		replica.Kill()
		moving.Store(true)
		for _, p := range proxies {
			p.Reconnect(survivor.Address(t, "grpcAddr"))
			p.Resume()
		}
		changes.awaitMore(t, 3)
		stop()
		replica = survivor
	}

	wantColdStart(t, mesh, proxies)
	if needless.Load() > 0 || needed.Load() == 0 {
		t.Errorf("after moving, proxies were sent %d resources that they held and %d that they did not", needless.Load(), needed.Load())
	}
}

func TestConnectionAgeMovesProxiesToANewReplica(t *testing.T) {
	mesh := sharedMesh(t)
	first := startReplica(t, mesh.API.Kubeconfig, "--keepaliveMaxServerConnectionAge=1s")
	second := startReplica(t, mesh.API.Kubeconfig)
	balancer := harness.StartRelay(t, first.Address(t, "grpcAddr"))
	proxies := fleet.Connect(t, mixVariants(mesh.Sidecars(20, xdstest.Options{Address: balancer.Address})))
	proxies.Await(t, nil)

	changes := newChanger(t, mesh)
	stop := changes.keep(t, changes.anything)
	balancer.Retarget(second.Address(t, "grpcAddr"))
	awaitStreams(t, second, len(proxies))
	awaitStreams(t, first, 0)
	stop()
	wantColdStart(t, mesh, proxies)
}
