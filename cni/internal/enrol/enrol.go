// Package enrol brings a node's pods into the mesh and takes them out again.
//
// Work comes from the plugin, for new sandboxes, and from the API server, for everything else. All of
// it is keyed by pod UID, and one pod is worked on by one goroutine at a time. A cache is good enough
// to capture a pod, but only the API server's word releases one that is still running.
package enrol

import (
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"

	"github.com/fairway-mesh/fairway/cni/internal/cluster"
	"github.com/fairway-mesh/fairway/cni/internal/member"
	"github.com/fairway-mesh/fairway/cni/internal/probes"
	"github.com/fairway-mesh/fairway/cni/internal/zds"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
)

// Options are what an Enroller works with.
type Options struct {
	Scope member.Scope
	// DNS is whether ambient pods have their DNS captured, unless they say otherwise.
	DNS     bool
	ProcDir string
	// HostNetworks are the namespaces that never get a pod's rules.
	HostNetworks []netns.ID

	Pods    *cluster.Pods
	Ztunnel *zds.Server
	Probes  *probes.Set
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// An Enroller looks after one node's pods.
type Enroller struct {
	Options
	ledger  ledger
	queue   workqueue.TypedRateLimitingInterface[string]
	metrics metrics
}

// New returns an Enroller. Call Recover once the caches are filled, and only then Run and Handle.
func New(options Options) *Enroller {
	e := &Enroller{
		Options: options,
		ledger:  ledger{records: map[string]*record{}},
		queue: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[string](5*time.Millisecond, 5*time.Second)),
	}
	e.metrics = newMetrics(options.Metrics, &e.ledger, options.Ztunnel)
	return e
}

// Changed asks for a pod to be looked at. It does not block.
func (e *Enroller) Changed(uid string) { e.queue.Add(uid) }
