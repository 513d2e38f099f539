// Package entrystatus writes the status of ServiceEntries: automatic virtual IPs for their hosts,
// and a condition that says whether they are served.
//
// The statuses are the only record of which addresses are taken. There is no allocator's table that
// could leak an address or disagree with them, and a new leader needs no hand-over.
package entrystatus

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// resource is at a version that both old and new releases of Istio's CRDs serve.
var resource = schema.GroupVersionResource{Group: "networking.istio.io", Version: "v1beta1", Resource: "serviceentries"}

// Mesh says what became of each object.
type Mesh interface {
	// Findings returns what is wrong with an object, and what it lost. An object is not known until
	// the mesh has seen it, nor outside the discovery selectors.
	Findings(ref registry.Ref) (problems []registry.Problem, lost []aggregate.Conflict, known bool)
	// OnFindings calls changed, which must not block, for each object whose findings change.
	OnFindings(changed func(registry.Ref)) (cancel func())
}

// Config configures a [Controller].
type Config struct {
	Client  dynamic.Interface
	Cluster string // the Source of this cluster's objects in the Mesh
	Mesh    Mesh
	Owners  revision.Follow // nil for a control plane that is alone

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// A Controller holds what lasts as long as the process. All else is in a [term].
type Controller struct {
	config Config
	// entries has those of every namespace: an address is taken even if another control plane gave it.
	entries  *controller.Informer[*entry]
	reporter *controller.Reporter
}

// New returns a controller that sends no request before its first term.
func New(config Config) *Controller {
	reporter := controller.NewReporter("serviceentry", config.Logger, config.Registerer)
	return &Controller{
		config:   config,
		reporter: reporter,
		entries: controller.NewInformer(reporter, controller.InformerConfig[*unstructured.Unstructured, *entry]{
			Source:      controller.NewSource(resource.Resource, config.Client.Resource(resource), ""),
			Keep:        readEntry,
			Indexes:     indexes(),
			ByNamespace: true,
		}),
	}
}

// Run implements [controller.Controller].
func (c *Controller) Run(ctx context.Context) { c.entries.Run(ctx) }

// Lead implements [controller.Controller]. It leaves the scope to the mesh, which knows no entry
// outside it.
func (c *Controller) Lead(ctx context.Context, _ controller.Scope) {
	t := &term{
		Controller: c,
		allocator:  allocator{lookup: c.entries.Lookup, pools: istioPools},
		queue:      controller.NewQueue[cache.ObjectName](c.reporter),
		refreshed:  make(chan struct{}, 1),
	}
	defer t.queue.Close()
	t.owners.Store(new(revision.Owners))
	if c.config.Owners != nil {
		defer c.config.Owners(t.ownersChanged)()
	}
	defer c.config.Mesh.OnFindings(t.findingsChanged)()
	entries := c.entries.Subscribe(t.entryChanged)
	defer entries.Cancel()
	defer c.reporter.Contested.Show(t.damper.Contested)()

	if controller.AwaitSync(ctx, entries) {
		t.queue.Work(ctx, 1, t.reconcile) // a second worker could give the same address away
	}
}
