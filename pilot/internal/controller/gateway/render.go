package gateway

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/inject"
)

var serviceTypes = []corev1.ServiceType{corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort, corev1.ServiceTypeClusterIP}

// An infrastructure is the objects that run one Gateway.
type infrastructure struct {
	account    *corev1.ServiceAccount
	service    *corev1.Service
	deployment *appsv1.Deployment
	warnings   []string // what the Gateway asks for and does not get
}

func (i infrastructure) nameOf(kind resourceKind) string {
	if kind == accounts {
		return i.account.Name
	}
	return i.service.Name
}

func classLabelOf(gateway *object) string {
	return gatewaystate.LabelValue(string(gateway.gateway.GatewayClassName))
}

// render fails with what the Gateway's author must mend.
func render(gateway *object, ports []gatewaystate.Port, proxy inject.Settings) (infrastructure, error) {
	class, shared := string(gateway.gateway.GatewayClassName), sharedMetadata(gateway)
	shared.Name = gatewaystate.ResourceName(gateway.Name, class, gateway.Annotations)
	account := &corev1.ServiceAccount{TypeMeta: accounts.typeMeta(), ObjectMeta: shared}
	account.Name = gatewaystate.Account(gateway.Name, class, gateway.Annotations)
	usualType := corev1.ServiceTypeLoadBalancer
	if gatewaystate.IsWaypointClass(class) {
		usualType = corev1.ServiceTypeClusterIP
	}
	serviceType := corev1.ServiceType(cmp.Or(
		shared.Annotations[gatewaystate.ServiceTypeAnnotation], gateway.Annotations[gatewaystate.ServiceTypeAnnotation], string(usualType)))
	switch {
	case len(validation.IsDNS1035Label(shared.Name)) > 0:
		return infrastructure{}, fmt.Errorf("annotation %s %q: use a name that a Service can have", gatewaystate.NameAnnotation, shared.Name)
	case len(validation.IsDNS1123Subdomain(account.Name)) > 0:
		return infrastructure{}, fmt.Errorf("annotation %s %q: use a name that a ServiceAccount can have", gatewaystate.AccountAnnotation, account.Name)
	case !slices.Contains(serviceTypes, serviceType):
		return infrastructure{}, fmt.Errorf("annotation %s %q: use one of %v", gatewaystate.ServiceTypeAnnotation, serviceType, serviceTypes)
	}
	pod, warnings, err := proxy.GatewayPod(shared.Annotations)
	if err != nil {
		return infrastructure{}, err
	}
	pod.ServiceAccountName, pod.AutomountServiceAccountToken = account.Name, new(false)

	selector := map[string]string{gatewaystate.NameLabel: shared.Labels[gatewaystate.NameLabel]}
	service := &corev1.Service{TypeMeta: services.typeMeta(), ObjectMeta: shared, Spec: corev1.ServiceSpec{
		Type: serviceType, Selector: selector, Ports: servicePorts(ports), IPFamilyPolicy: new(corev1.IPFamilyPolicyPreferDualStack),
	}}
	// Never externalIPs, with which a Gateway's author could take any address from the whole cluster.
	if requested := requestedAddresses(gateway); len(requested) == 1 && serviceType == corev1.ServiceTypeLoadBalancer {
		service.Spec.LoadBalancerIP = requested[0]
	}
	// The number of replicas is left to kubectl scale or an autoscaler.
	deployment := &appsv1.Deployment{TypeMeta: deployments.typeMeta(), ObjectMeta: shared, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: selector},
		Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0))}},
		Template: corev1.PodTemplateSpec{ObjectMeta: podMetadata(shared), Spec: pod},
	}}
	if template := &deployment.Spec.Template; gatewaystate.IsWaypointClass(class) {
		template.Labels[capture.TunnelLabel] = capture.TunnelHTTP
		template.Spec.Containers[0].Args = append(template.Spec.Containers[0].Args, "--waypoint")
	}
	return infrastructure{account, service, deployment, warnings}, nil
}

// sharedMetadata takes the labels and the annotations from spec.infrastructure or, as Istio does,
// from the Gateway's own where that has none.
func sharedMetadata(gateway *object) metav1.ObjectMeta {
	stated := cmp.Or(gateway.gateway.Infrastructure, &gatewayv1.GatewayInfrastructure{})
	labels := gatewaystate.PassedOn(stated.Labels, gateway.Labels)
	labels[gatewaystate.NameLabel], labels[gatewaystate.ClassLabel] = gatewaystate.LabelValue(gateway.Name), classLabelOf(gateway)
	labels[managedLabel] = managedValue
	return metav1.ObjectMeta{
		Namespace: gateway.Namespace, Labels: labels, Annotations: gatewaystate.PassedOn(stated.Annotations, gateway.Annotations),
		OwnerReferences: []metav1.OwnerReference{{APIVersion: gateway.apiVersion, Kind: gatewaystate.KindGateway, Name: gateway.Name, UID: gateway.UID}},
	}
}

func podMetadata(shared metav1.ObjectMeta) metav1.ObjectMeta {
	pod := metav1.ObjectMeta{Labels: maps.Clone(shared.Labels), Annotations: map[string]string{
		"prometheus.io/scrape": "true", "prometheus.io/port": strconv.Itoa(capture.AgentPort), "prometheus.io/path": "/stats/prometheus",
	}}
	maps.Copy(pod.Annotations, shared.Annotations)
	pod.Labels[capture.InjectKey], pod.Labels[capture.DataplaneModeLabel] = "false", capture.DataplaneNone
	return pod
}

// servicePorts puts readiness first, since some load balancers check a Service's first port.
func servicePorts(ports []gatewaystate.Port) []corev1.ServicePort {
	port := func(name, protocol string, number int32) corev1.ServicePort {
		return corev1.ServicePort{Name: name, Protocol: corev1.ProtocolTCP, AppProtocol: &protocol, Port: number, TargetPort: intstr.FromInt32(number)}
	}
	all := []corev1.ServicePort{port("status-port", "tcp", capture.HealthPort)}
	for _, p := range ports {
		protocol := strings.ToLower(string(p.Protocol))
		all = append(all, port(fmt.Sprintf("%s-%d", protocol, p.Number), protocol, int32(p.Number)))
	}
	return all
}

// requestedAddresses leaves out those without a value, for which any address will do.
func requestedAddresses(gateway *object) (values []string) {
	for _, address := range gateway.gateway.Addresses {
		if address.Value != "" {
			values = append(values, address.Value)
		}
	}
	return values
}
