package gateway

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

func (t *term) queueClasses() {
	for name := range gatewaystate.Classes {
		t.queue.Add(gatewaystate.Object{Kind: gatewaystate.KindGatewayClass, Name: name})
	}
}

// makeClass creates one of Fairway's classes. One that exists stays as it is, whoever it names.
func (t *term) makeClass(ctx context.Context, name string, wanted *Wanted) error {
	kind := t.kinds[gatewaystate.KindGatewayClass]
	if !wanted.Owners.Primary() || !wanted.serves(gatewaystate.Classes[name]) || t.crds.Get(cache.ObjectName{Name: kind.crdName()}) == nil {
		return nil
	}
	served, description := kind.served(), "Envoy gateways that Fairway runs"
	if gatewaystate.IsWaypointClass(name) {
		description = "Envoy waypoints that Fairway runs"
	}
	class, err := toUnstructured(&gatewayv1.GatewayClass{
		TypeMeta:   metav1.TypeMeta{APIVersion: served.GroupVersion().String(), Kind: kind.Name},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       gatewayv1.GatewayClassSpec{ControllerName: gatewaystate.Classes[name], Description: &description},
	})
	if err != nil {
		return err
	}
	_, err = t.config.Client.Resource(served).Create(ctx, class, metav1.CreateOptions{})
	switch {
	case apierrors.IsAlreadyExists(err):
		return nil
	case err != nil:
		return fmt.Errorf("creating GatewayClass %s: %w", name, err)
	}
	t.reporter.Writes.Inc()
	return nil
}

func toUnstructured(typed runtime.Object) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	delete(fields, "status")
	return &unstructured.Unstructured{Object: fields}, err
}
