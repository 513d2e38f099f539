// Package namespace keeps the mesh's trusted roots in a ConfigMap in every namespace of the mesh,
// where pods mount them to verify the control plane.
//
// It changes one key of one ConfigMap, and deletes nothing: pods that still run in a namespace that
// has left the mesh keep what they have mounted.
package namespace

import (
	"context"
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

const workers = 4

// Config configures a [Controller].
type Config struct {
	Client    corev1client.CoreV1Interface
	ConfigMap string // its name
	Home      string // the control plane's own namespace, for the owner mark
	// Roots returns the PEM to publish, and a channel that is closed when that changes.
	Roots func() (pem string, changed <-chan struct{})
	// OwnRoots returns those of them without which a pod could not verify this control plane.
	OwnRoots func() (pem string)
	Owners   revision.Follow // nil for a control plane that is alone

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// A Controller holds what lasts as long as the process. All else is in a [term].
type Controller struct {
	config     Config
	namespaces *controller.Informer[*metav1.ObjectMeta]
	configMaps *controller.Informer[*corev1.ConfigMap]
	reporter   *controller.Reporter
	lacking    *controller.TermGauge
}

// New returns a controller that sends no request before its first term.
func New(config Config) *Controller {
	reporter := controller.NewReporter("namespace", config.Logger, config.Registerer)
	byName := fields.OneTermEqualSelector("metadata.name", config.ConfigMap).String()
	return &Controller{
		config:   config,
		reporter: reporter,
		namespaces: controller.NewInformer(reporter, controller.InformerConfig[*corev1.Namespace, *metav1.ObjectMeta]{
			Source: controller.NewSource("namespaces", config.Client.Namespaces(), ""),
			Keep: func(n *corev1.Namespace) *metav1.ObjectMeta {
				return &metav1.ObjectMeta{
					Name: n.Name, UID: n.UID, ResourceVersion: n.ResourceVersion, Labels: n.Labels, DeletionTimestamp: n.DeletionTimestamp,
				}
			},
		}),
		configMaps: controller.NewInformer(reporter, controller.InformerConfig[*corev1.ConfigMap, *corev1.ConfigMap]{
			Source: controller.NewSource("configmaps", config.Client.ConfigMaps(metav1.NamespaceAll), byName),
			Keep:   func(whole *corev1.ConfigMap) *corev1.ConfigMap { return whole }, // an update sends it all back
		}),
		lacking: controller.NewTermGauge(config.Registerer, prometheus.GaugeOpts{
			Name: "fairway_namespaces_without_roots",
			Help: "Namespaces of the mesh whose root ConfigMap is missing or wrong. Only the leader counts them.",
		}),
	}
}

// Run implements [controller.Controller].
func (c *Controller) Run(ctx context.Context) {
	var informers sync.WaitGroup
	informers.Go(func() { c.namespaces.Run(ctx) })
	informers.Go(func() { c.configMaps.Run(ctx) })
	informers.Wait()
}

// Lead implements [controller.Controller]. Each thing that it takes is released by a defer on the
// next line, so a term that ends before the caches have synced leaves as little as any other.
func (c *Controller) Lead(ctx context.Context, scope controller.Scope) {
	t := &term{Controller: c, scope: scope, queue: controller.NewQueue[string](c.reporter)}
	defer t.queue.Close()
	_, rootsChanged := c.config.Roots() // before any work, so that no change can slip between
	if c.config.Owners != nil {
		defer c.config.Owners(t.ownersChanged)()
	}

	namespaces := c.namespaces.Subscribe(func(namespace cache.ObjectName) { t.queue.Add(namespace.Name) })
	defer namespaces.Cancel()
	configMaps := c.configMaps.Subscribe(func(configMap cache.ObjectName) { t.queue.Add(configMap.Namespace) })
	defer configMaps.Cancel()

	// Even a leader that may not list ConfigMaps shows that namespaces are going without.
	defer c.lacking.Show(t.countLacking)()
	defer c.reporter.Contested.Show(t.damper.Contested)()
	if !controller.AwaitSync(ctx, namespaces, configMaps) {
		return
	}

	var working sync.WaitGroup
	defer working.Wait()
	working.Go(func() { t.queue.Work(ctx, workers, t.reconcile) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-rootsChanged:
			_, rootsChanged = c.config.Roots()
			t.queueAll()
		}
	}
}
