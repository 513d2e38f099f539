package faults

import (
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
)

// How much the others slow down is a timing, which the benchmark measures.
func TestHostileClientsHoldUpNobodyAndHoldBoundedMemory(t *testing.T) {
	mesh := sharedMesh(t)
	replica, changes := startReplica(t, mesh.API.Kubeconfig), newChanger(t, mesh)
	good := fleet.Connect(t, mixVariants(mesh.Sidecars(12, plaintext(t, replica))))
	hostile := fleet.ConnectHostile(t, mixVariants(mesh.Sidecars(100, plaintext(t, replica))))

	work := func(steps int) usage {
		for range steps {
			harness.Must(t, changes.anything())
			changes.reach(t, good)
		}
		return usageOf(t, replica)
	}
	early, late := work(20), work(40**rounds)
	t.Logf("after 20 steps %+v, at the end %+v", early, late)
	const perClient = 128 << 10 // gRPC's queue and buffers, which may have been empty at first
	if late.heap > early.heap+perClient*len(hostile.Fleet) {
		t.Errorf("the heap grew from %d to %d bytes", early.heap, late.heap)
	}
	if replica.Metric(t, "fairway_xds_nacks_total") == 0 {
		t.Error("no rejection was counted")
	}
	for _, p := range good {
		if stats := p.Stats(); stats.Streams != 1 {
			t.Errorf("a well-behaved proxy lost its stream: %+v", stats)
		}
	}

	hostile.Reform()
	wantColdStart(t, mesh, slices.Concat(good, hostile.Fleet))
}

func TestTwoThousandProxiesConnectAtOnceAndNoneIsStarved(t *testing.T) {
	mesh := sharedMesh(t)
	mesh.Scope(t)
	replica, changes := startReplica(t, mesh.API.Kubeconfig), newChanger(t, mesh)
	options := plaintext(t, replica)
	// A loaded machine may take longer than gRPC's 20 seconds to get round to a handshake.
	options.Dial = []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: harness.Patience})}

	proxies := fleet.Connect(t, mesh.Sidecars(2000, options))
	harness.Must(t, changes.anything()) // in the midst of it
	proxies.Await(t, nil)
	for range *rounds - 1 {
		for _, p := range proxies {
			p.Reconnect("")
		}
		harness.Must(t, changes.anything())
		proxies.Await(t, nil)
	}
	for _, p := range proxies {
		if err := p.Stats().LastError; err != nil {
			t.Fatalf("proxy %s was turned away: %v", p.Options.Node.Id, err)
		}
	}
	wantColdStart(t, mesh, proxies)
}
