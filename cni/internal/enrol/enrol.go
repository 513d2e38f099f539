// Package enrol brings a node's pods into the mesh and takes them out again.
//
// Work comes from the plugin, for new sandboxes, and from the API server, for everything else. All of
// it is keyed by pod UID, and one pod is worked on by one goroutine at a time. A pod is captured on
// the cache's word, but a running pod is released only after the API server has confirmed it.
package enrol

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"

	"github.com/fairway-mesh/fairway/cni/internal/member"
	"github.com/fairway-mesh/fairway/cni/internal/probes"
	"github.com/fairway-mesh/fairway/cni/internal/zds"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
)

// Options are what an Enroller works with.
type Options struct {
	// Scope changes as istio-cni comes and goes.
	Scope func() member.Scope
	// OtherAgent reports whether another node agent is ztunnel's. The pods' annotations are then that one's too.
	OtherAgent func() bool
	// DNS is whether ambient pods have their DNS captured, unless they say otherwise.
	DNS     bool
	ProcDir string
	// HostNetworks are the namespaces that never get a pod's rules.
	HostNetworks []netns.ID

	Pods    Pods
	Ztunnel Ztunnel
	Probes  *probes.Set
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Pods is the node's pods, from a cache and from the API server. cluster.Pods documents the methods.
type Pods interface {
	AllCached() []*member.Pod
	Cached(uid string) *member.Pod
	CachedLabels(namespace string) (map[string]string, error)
	Fetch(ctx context.Context, namespace, name, uid string) (*member.Pod, error)
	FetchLabels(ctx context.Context, namespace string) (map[string]string, error)
	Annotate(ctx context.Context, pod *member.Pod, value string) error
}

// Ztunnel is the set of pods that ztunnel is to serve. [zds.Server] documents the methods.
type Ztunnel interface {
	Add(ctx context.Context, w zds.Workload) error
	Put(w *zds.Workload)
	Remove(uid string)
	Connections() int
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
