package faults

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
)

var soak = flag.Duration("soak", 3*time.Second, "how long TestSoakLeavesNothingBehind keeps changing the mesh")

// usage is what a process holds on to.
type usage struct{ goroutines, descriptors, heap int }

func usageOf(t *testing.T, replica *harness.Discovery) usage {
	t.Helper()
	for range 2 { // pooled buffers outlast one collection
		_, err := harness.Get("http://" + replica.Address(t, "monitoringAddr") + "/debug/pprof/heap?gc=1")
		harness.Must(t, err)
	}
	return usage{
		goroutines:  int(replica.Metric(t, "go_goroutines")),
		descriptors: int(replica.Metric(t, "process_open_fds")),
		heap:        int(replica.Metric(t, "go_memstats_heap_alloc_bytes")),
	}
}

func TestSoakLeavesNothingBehind(t *testing.T) {
	mesh := sharedMesh(t)
	replica, changes := startReplica(t, mesh.API.Kubeconfig), newChanger(t, mesh)
	proxies := fleet.Connect(t, mixVariants(mesh.Sidecars(20, plaintext(t, replica))))

	// Besides the changes, proxies reconnect, and others come and go under names that never recur.
	visitors := 0
	churn := func(duration time.Duration) {
		stop := changes.keep(t, changes.anything)
		for end := time.Now().Add(duration); time.Now().Before(end); visitors++ {
			proxies[visitors%len(proxies)].Reconnect("")
			options := plaintext(t, replica)
			options.Node = fleet.Pod(mesh.Pods + visitors).Node()
			visitor := xdstest.Start(options)
			visitor.AwaitComplete(t)
			changes.awaitMore(t, 5)
			harness.Must(t, visitor.Close())
		}
		stop()
		changes.setAllPassing(t, false)
		proxies.Await(t, holdsPassing(0))
		awaitStreams(t, replica, len(proxies))
	}

	churn(*soak / 10)
	before := usageOf(t, replica)
	churn(*soak)
	replica.Await(t, "usage to return to where it began", func() error {
		const slack, heapSlack = 10, 2 << 20 // for the controllers of a replica that came to lead meanwhile
		after := usageOf(t, replica)
		if after.goroutines > before.goroutines+slack || after.descriptors > before.descriptors+slack || after.heap > before.heap+heapSlack {
			return fmt.Errorf("it went from %+v to %+v", before, after)
		}
		t.Logf("after %d changes and %d visitors, usage went from %+v to %+v", changes.made.Load(), visitors, before, after)
		return nil
	})
	wantColdStart(t, mesh, proxies)
}
