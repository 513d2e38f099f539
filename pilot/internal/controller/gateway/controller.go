// Package gateway does the leader's work for the Gateway API: it makes the GatewayClasses, runs each
// Gateway's proxies, and is the one writer of that API's status.
//
// The mesh decides what is accepted and attached. This package adds what only the cluster knows:
// addresses, and whether a pod is ready. It changes no object and no status entry of another controller.
package gateway

import (
	"context"
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/proxyconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/inject"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

const workers = 4

// Wanted is what the mesh has derived.
type Wanted struct {
	Objects     pmap.Map[*gatewaystate.Desired] // by the object's String
	ServesIstio bool                            // no istiod answers for Istio's classes or, after forObject, for that object
	ProxyConfig proxyconfig.Catalog
	Owners      revision.Owners
}

func (w *Wanted) serves(name gatewayv1.GatewayController) bool {
	return name == gatewaystate.FairwayController || gatewaystate.IsIstios(name) && w.ServesIstio
}

// Config configures a [Controller].
type Config struct {
	Client   dynamic.Interface
	Metadata metadata.Interface
	Kinds    []kinds.Kind // those that the mesh reads
	Proxy    inject.Settings
	// Follow calls changed, which must not block, now and whenever something else is wanted.
	Follow func(changed func(Wanted)) (stop func())

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// A Controller holds what lasts as long as the process. All else is in a [term].
type Controller struct {
	config    Config
	reporter  *controller.Reporter
	crds      *controller.Informer[*metav1.ObjectMeta]
	kinds     map[string]*apiKind // by name
	resources map[resourceKind]*controller.Informer[*resource]
}

// New returns a controller that sends no request before its first term, and none about a kind
// whose CRD is not installed.
func New(config Config) *Controller {
	c := &Controller{
		config:    config,
		reporter:  controller.NewReporter("gateway", config.Logger, config.Registerer),
		kinds:     map[string]*apiKind{},
		resources: map[resourceKind]*controller.Informer[*resource]{},
	}
	crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	c.crds = controller.NewInformer(c.reporter, controller.InformerConfig[*metav1.PartialObjectMetadata, *metav1.ObjectMeta]{
		Source: controller.NewSource(crds.Resource, config.Metadata.Resource(crds), ""),
		Keep: func(crd *metav1.PartialObjectMetadata) *metav1.ObjectMeta {
			return &metav1.ObjectMeta{Name: crd.Name, ResourceVersion: crd.ResourceVersion}
		},
	})
	for _, kind := range config.Kinds {
		if kind.Group == gatewayv1.GroupName && kind.Name != "ReferenceGrant" { // which has no status
			c.kinds[kind.Name] = newAPIKind(kind, config.Client, c.reporter)
		}
	}
	for _, kind := range resourceKinds {
		source := controller.NewSource(kind.Resource, config.Client.Resource(kind.GroupVersionResource), "")
		source.LabelSelector = managedLabel + "=" + managedValue
		c.resources[kind] = controller.NewInformer(c.reporter, controller.InformerConfig[*unstructured.Unstructured, *resource]{
			Source: source, Keep: readResource, Indexes: cache.TypedIndexers[*resource]{byGateway: gatewayKey},
		})
	}
	return c
}

// Run implements [controller.Controller].
func (c *Controller) Run(ctx context.Context) {
	var informers sync.WaitGroup
	defer informers.Wait()
	for _, kind := range c.kinds {
		informers.Go(func() { kind.objects.Run(ctx) })
	}
	for _, resources := range c.resources {
		informers.Go(func() { resources.Run(ctx) })
	}
	c.crds.Run(ctx)
}

// Lead implements [controller.Controller]. It leaves the scope to the mesh, which wants nothing
// outside it.
func (c *Controller) Lead(ctx context.Context, _ controller.Scope) {
	t := &term{Controller: c, queue: controller.NewQueue[gatewaystate.Object](c.reporter), followed: map[string][]controller.Subscription{}}
	t.wanted.Store(&Wanted{})
	defer t.queue.Close()
	defer c.config.Follow(t.wantedChanged)()
	defer t.unfollow()
	defer c.crds.Subscribe(t.crdChanged).Cancel()
	defer c.reporter.Contested.Show(func() int { return t.statusDamper.Contested() + t.resourceDamper.Contested() })()
	t.queue.Work(ctx, workers, t.reconcile)
}
