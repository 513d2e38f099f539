package gateway

import (
	"context"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

// An apiKind is one of the Gateway API's kinds, at the best version that the cluster serves.
type apiKind struct {
	kinds.Kind
	objects *controller.Informer[*object]
	client  dynamic.Interface
	version atomic.Int32 // the position in Versions of the last list's
}

func newAPIKind(kind kinds.Kind, client dynamic.Interface, reporter *controller.Reporter) *apiKind {
	k := &apiKind{Kind: kind, client: client}
	k.objects = controller.NewInformer(reporter, controller.InformerConfig[*unstructured.Unstructured, *object]{
		Source: controller.NewSource(kind.Plural, k, ""), Keep: readObject, ByNamespace: true,
	})
	return k
}

func (k *apiKind) crdName() string { return k.Plural + "." + k.Group }

func (k *apiKind) at(version int32) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Versions[version], Resource: k.Plural}
}

func (k *apiKind) served() schema.GroupVersionResource { return k.at(k.version.Load()) }

// List implements [kubeclient.Client].
func (k *apiKind) List(ctx context.Context, options metav1.ListOptions) (list *unstructured.UnstructuredList, err error) {
	for version := range int32(len(k.Versions)) {
		list, err = k.client.Resource(k.at(version)).List(ctx, options)
		if err == nil {
			k.version.Store(version)
		}
		if !apierrors.IsNotFound(err) {
			break
		}
	}
	return list, err
}

// Watch implements [kubeclient.Client].
func (k *apiKind) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return k.client.Resource(k.served()).Watch(ctx, options)
}

// An object is what is kept of a Gateway API object.
type object struct {
	metav1.ObjectMeta
	apiVersion string
	revision   string // its label
	status     status
	gateway    gatewayv1.GatewaySpec // of a Gateway, without its listeners
	unreadable error                 // only under a CRD that is not the Gateway API's
}

func readObject(generic *unstructured.Unstructured) *object {
	o := &object{apiVersion: generic.GetAPIVersion(), revision: generic.GetLabels()[revision.Label], ObjectMeta: metav1.ObjectMeta{
		Namespace: generic.GetNamespace(), Name: generic.GetName(), UID: generic.GetUID(), Generation: generic.GetGeneration(),
		ResourceVersion: generic.GetResourceVersion(), DeletionTimestamp: generic.GetDeletionTimestamp(),
	}}
	o.unreadable = readField(generic, "status", &o.status)
	if o.unreadable == nil && generic.GetKind() == gatewaystate.KindGateway {
		o.Labels, o.Annotations = generic.GetLabels(), generic.GetAnnotations()
		o.unreadable = readField(generic, "spec", &o.gateway)
		o.gateway.Listeners = nil
	}
	return o
}

func readField[T any](generic *unstructured.Unstructured, name string, into *T) error {
	field, _ := generic.Object[name].(map[string]any)
	return runtime.DefaultUnstructuredConverter.FromUnstructured(field, into)
}
