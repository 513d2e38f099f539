// Package servicestatus writes, on Services and ServiceEntries, the condition that says whether their
// waypoint takes their traffic. It sends no request until the mesh has a waypoint, or a service that names one.
package servicestatus

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
)

const workers = 2

// Wanted is what the mesh has derived.
type Wanted struct {
	Statuses    pmap.Map[pmap.Map[waypoint.Status]] // as from [waypoint.Statuses]
	HasWaypoint bool
	Owners      revision.Owners
}

// writes reports whether this control plane answers for an object. An istiod writes the same condition.
func (w *Wanted) writes(o *object) bool {
	claim := w.Owners.Claim(o.Namespace, o.revision)
	return claim == revision.ByLabel || claim == revision.ByDefault && !w.Owners.BesideIstiod()
}

// Config configures a [Controller].
type Config struct {
	Client  dynamic.Interface
	Cluster string // the Source of this cluster's objects in the mesh

	// Follow calls changed, which must not block, now and whenever something else is wanted.
	Follow func(changed func(Wanted)) (stop func())
	// Selected reports whether an object is within the discovery selectors.
	Selected func(registry.Ref) bool

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

var resources = map[string]schema.GroupVersionResource{
	registry.KindService:      {Version: "v1", Resource: "services"},
	registry.KindServiceEntry: {Group: "networking.istio.io", Version: "v1beta1", Resource: "serviceentries"},
}

// A Controller holds what lasts as long as the process. All else is in a [term].
type Controller struct {
	config   Config
	reporter *controller.Reporter
	objects  map[string]*controller.Informer[*object] // by kind
}

// New returns an idle controller.
func New(config Config) *Controller {
	c := &Controller{
		config: config, reporter: controller.NewReporter("waypoint", config.Logger, config.Registerer), objects: map[string]*controller.Informer[*object]{},
	}
	for kind, resource := range resources {
		c.objects[kind] = controller.NewInformer(c.reporter, controller.InformerConfig[*unstructured.Unstructured, *object]{
			Source: controller.NewSource(resource.Resource, config.Client.Resource(resource), ""), Keep: readObject, ByNamespace: true,
		})
	}
	return c
}

// Run implements [controller.Controller].
func (c *Controller) Run(ctx context.Context) {
	var informers sync.WaitGroup
	for _, objects := range c.objects {
		informers.Go(func() { objects.Run(ctx) })
	}
	informers.Wait()
}

// A term is the controller for the length of one spell as leader.
type term struct {
	*Controller
	queue  *controller.Queue[registry.Ref]
	wanted atomic.Pointer[Wanted]
	damper controller.Damper[registry.Ref, verdict]

	needed chan struct{} // closed once there may be something to write
	need   sync.Once
}

// Lead implements [controller.Controller]. It leaves the scope to the mesh.
func (c *Controller) Lead(ctx context.Context, _ controller.Scope) {
	t := &term{Controller: c, queue: controller.NewQueue[registry.Ref](c.reporter), needed: make(chan struct{})}
	t.wanted.Store(&Wanted{})
	defer t.queue.Close()
	defer c.config.Follow(t.wantedChanged)()
	select {
	case <-ctx.Done():
		return
	case <-t.needed:
	}
	for kind, objects := range c.objects {
		defer objects.Subscribe(func(name cache.ObjectName) {
			t.queue.Add(registry.Ref{Source: c.config.Cluster, Kind: kind, Namespace: name.Namespace, Name: name.Name})
		}).Cancel()
	}
	defer c.reporter.Contested.Show(t.damper.Contested)()
	t.queue.Work(ctx, workers, t.reconcile)
}

func (t *term) wantedChanged(now Wanted) {
	before := t.wanted.Swap(&now)
	if now.HasWaypoint || now.Statuses.Len() > 0 {
		t.need.Do(func() { close(t.needed) })
	}
	t.queueReassigned(now.Owners.ReassignedSince(before.Owners), now.Statuses)
	t.queueChanges(before.Statuses, now.Statuses)
}

// queueReassigned leaves out the many that neither have the condition nor should have it.
func (t *term) queueReassigned(reassigned revision.Reassignment, statuses pmap.Map[pmap.Map[waypoint.Status]]) {
	for kind, objects := range t.objects {
		for _, o := range objects.In(reassigned.Namespaces, reassigned.Everywhere) {
			ref := registry.Ref{Source: t.config.Cluster, Kind: kind, Namespace: o.Namespace, Name: o.Name}
			if o.verdict != (verdict{}) || statuses.Has(ref.String()) {
				t.queue.Add(ref)
			}
		}
	}
}

func (t *term) queueChanges(before, now pmap.Map[pmap.Map[waypoint.Status]]) {
	for change := range pmap.Diff(before, now) {
		if ref := cmp.Or(gravest(change.New).Object, gravest(change.Old).Object); ref.Source == t.config.Cluster && t.objects[ref.Kind] != nil {
			t.queue.Add(ref)
		}
	}
}

// gravest returns the status that speaks for all of an object's hostnames.
func gravest(byHostname pmap.Map[waypoint.Status]) (chosen waypoint.Status) {
	for _, status := range byHostname.All() {
		if chosen.Reason == "" || chosen.Bound && !status.Bound {
			chosen = status
		}
	}
	return chosen
}

func (t *term) reconcile(ctx context.Context, ref registry.Ref) error {
	o := t.objects[ref.Kind].Get(cache.NewObjectName(ref.Namespace, ref.Name))
	if o == nil {
		t.damper.Forget(ref)
		return nil
	}
	statuses, _ := t.wanted.Load().Statuses.Get(ref.String())
	wanted := verdictOf(gravest(statuses), o)
	if wanted == o.verdict {
		t.damper.Holds(ref, wanted)
		return nil
	}
	if !t.wanted.Load().writes(o) || !t.config.Selected(ref) {
		return nil
	}
	if delay := t.damper.Delay(ref, wanted); delay > 0 {
		t.queue.AddAfter(ref, delay)
		return nil
	}
	patch, err := o.patch(wanted)
	if err == nil {
		_, err = t.config.Client.Resource(resources[ref.Kind]).Namespace(ref.Namespace).Patch(ctx, ref.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	if err != nil {
		return fmt.Errorf("writing the status of %s: %w", ref, err)
	}
	t.reporter.Writes.Inc()
	if t.damper.Wrote(ref, wanted) {
		t.reporter.Logger.Warn("something keeps overwriting the condition "+conditionType+", so repairs there are slowed",
			"object", ref.String(), "remedy", "give each control plane its own discoverySelectors")
	}
	return nil
}
