package gateway

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

const (
	// managedLabel is Istio's, so an istiod that takes a gateway over also takes it from Fairway.
	managedLabel = "gateway.istio.io/managed"
	managedValue = "fairway.io-gateway-controller"

	byGateway = "gateway"
)

// A resourceKind is a kind of object that is made for each Gateway.
type resourceKind struct {
	schema.GroupVersionResource
	name string
}

var (
	accounts      = resourceKind{corev1.SchemeGroupVersion.WithResource("serviceaccounts"), "ServiceAccount"}
	services      = resourceKind{corev1.SchemeGroupVersion.WithResource("services"), "Service"}
	deployments   = resourceKind{appsv1.SchemeGroupVersion.WithResource("deployments"), "Deployment"}
	resourceKinds = []resourceKind{accounts, services, deployments}
)

func (k resourceKind) typeMeta() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: k.GroupVersion().String(), Kind: k.name}
}

type resourceKey struct {
	kind resourceKind
	name cache.ObjectName
}

func (k resourceKey) String() string { return k.kind.name + " " + k.name.String() }

// A resource is what is kept of a Deployment, a Service or an account.
type resource struct {
	metav1.ObjectMeta
	gateway string // the Gateway that Fairway made it for, if it did
	istiods string // or the one that an istiod made it for
	class   string // the label of that Gateway's class at the time
	version string // changes with anything that Fairway sets

	addresses []string         // of a Service
	portNames map[int32]string // likewise
	available bool             // a Deployment has a pod that is ready
	failure   string           // why a Deployment cannot make pods
}

func readResource(generic *unstructured.Unstructured) *resource {
	labels, owners := generic.GetLabels(), generic.GetOwnerReferences()
	r := &resource{class: labels[gatewaystate.ClassLabel], version: generic.GetResourceVersion(), ObjectMeta: metav1.ObjectMeta{
		Namespace: generic.GetNamespace(), Name: generic.GetName(), UID: generic.GetUID(), ResourceVersion: generic.GetResourceVersion(),
	}}
	for _, owner := range owners {
		switch {
		case schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() != gatewayKind:
		case labels[managedLabel] == managedValue:
			r.gateway = owner.Name
		case strings.HasPrefix(labels[managedLabel], istiodManaged):
			r.istiods = owner.Name
		}
	}
	// The API server's own kinds always convert.
	switch generic.GetKind() {
	case services.name:
		var service corev1.Service
		_, _ = readField(generic, "spec", &service.Spec), readField(generic, "status", &service.Status)
		r.addresses, r.portNames = addressesOf(&service), map[int32]string{}
		for _, port := range service.Spec.Ports {
			r.portNames[port.Port] = port.Name
		}
	case deployments.name:
		var status appsv1.DeploymentStatus
		_ = readField(generic, "status", &status)
		r.version = fmt.Sprint(r.UID, generic.GetGeneration(), labels, len(owners)) // its status changes with every pod
		r.available = status.AvailableReplicas > 0
		for _, condition := range status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
				r.failure = condition.Message
			}
		}
	}
	return r
}

var gatewayKind = schema.GroupKind{Group: gatewayv1.GroupName, Kind: gatewaystate.KindGateway}

func addressesOf(service *corev1.Service) (addresses []string) {
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return service.Spec.ClusterIPs
	}
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		for _, address := range []string{ingress.IP, ingress.Hostname} {
			if address != "" {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

func gatewayKey(r *resource) ([]string, error) { return []string{r.Namespace + "/" + r.gateway}, nil }
