package gateway

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

// A fault is why an accepted Gateway is not programmed.
type fault struct {
	reason  gatewayv1.GatewayConditionReason
	message string
}

// An infrastructureState is what a Gateway's resources add to its status.
type infrastructureState struct {
	addresses []gatewayv1.GatewayStatusAddress
	fault     *fault
	warnings  []string
}

func (s infrastructureState) String() string {
	text := fmt.Sprint(s.fault, s.warnings)
	for _, address := range s.addresses {
		text += " " + address.Value
	}
	return text
}

func observe(gateway *object, rendered infrastructure, service, deployment *resource) infrastructureState {
	state := infrastructureState{warnings: rendered.warnings, fault: addressFault(gateway, rendered.service, service.addresses)}
	switch {
	case state.fault != nil || deployment.available:
	case deployment.failure != "":
		state.fault = &fault{gatewayv1.GatewayReasonNoResources, fmt.Sprintf("Deployment %s cannot make pods: %s", deployment.Name, deployment.failure)}
	default:
		state.fault = &fault{gatewayv1.GatewayReasonPending, fmt.Sprintf("no pod of Deployment %s is ready", deployment.Name)}
	}
	// DNS follows the addresses, so they are first shown once a pod answers, and then outlast the pods.
	if !deployment.available && len(gateway.status.Addresses) == 0 {
		return state
	}
	for _, value := range service.addresses[:min(len(service.addresses), maxAddresses)] {
		kind := gatewayv1.IPAddressType
		if _, err := netip.ParseAddr(value); err != nil {
			kind = gatewayv1.HostnameAddressType
		}
		state.addresses = append(state.addresses, gatewayv1.GatewayStatusAddress{Type: &kind, Value: value})
	}
	return state
}

func addressFault(gateway *object, service *corev1.Service, assigned []string) *fault {
	requested := requestedAddresses(gateway)
	missing := slices.DeleteFunc(slices.Clone(requested), func(value string) bool {
		return slices.ContainsFunc(assigned, func(other string) bool { return sameAddress(value, other) })
	})
	notUsable := func(why string) *fault {
		return &fault{gatewayv1.GatewayReasonAddressNotUsable, fmt.Sprintf("spec.addresses: Service %s does not have %s: %s", service.Name, strings.Join(missing, ", "), why)}
	}
	switch {
	case len(missing) > 0 && service.Spec.Type != corev1.ServiceTypeLoadBalancer:
		return notUsable("only a LoadBalancer can be given an address; remove it, or the annotation " + gatewaystate.ServiceTypeAnnotation)
	case len(missing) > 0 && len(requested) > 1:
		return notUsable("a Service can ask for only one address; ask for several with the load balancer's own annotations")
	case len(missing) > 0 && len(assigned) > 0:
		return notUsable("the load balancer gave it " + strings.Join(assigned, ", ") + "; ask for an address that it can give")
	case len(assigned) == 0:
		return &fault{gatewayv1.GatewayReasonAddressNotAssigned, fmt.Sprintf(
			"no load balancer has given Service %s an address; in a cluster without one, set the annotation %s to NodePort or ClusterIP",
			service.Name, gatewaystate.ServiceTypeAnnotation)}
	}
	return nil
}

func sameAddress(a, b string) bool {
	ip, _ := netip.ParseAddr(a)
	other, err := netip.ParseAddr(b)
	return err == nil && ip == other
}

// lower returns a Gateway's conditions, with a Programmed that also answers for its resources.
func (s infrastructureState) lower(conditions []metav1.Condition) []metav1.Condition {
	conditions = slices.Clone(conditions)
	programmed := meta.FindStatusCondition(conditions, string(gatewayv1.GatewayConditionProgrammed))
	if programmed == nil || programmed.Status == metav1.ConditionFalse {
		return conditions
	}
	if s.fault != nil {
		programmed.Status, programmed.Reason, programmed.Message = metav1.ConditionFalse, string(s.fault.reason), s.fault.message
	}
	programmed.Message = strings.TrimPrefix(strings.Join(append([]string{programmed.Message}, s.warnings...), "; "), "; ")
	return conditions
}
