package gatewaystate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
)

// The GatewayClasses that Fairway makes, and their controllers' names.
const (
	FairwayClass = "fairway"
	IstioClass   = "istio"

	FairwayWaypointClass = "fairway-waypoint"
	IstioWaypointClass   = "istio-waypoint"

	FairwayController   gatewayv1.GatewayController = "fairway.io/gateway-controller"
	IstioController     gatewayv1.GatewayController = "istio.io/gateway-controller"
	IstioMeshController gatewayv1.GatewayController = "istio.io/mesh-controller"
)

// Classes are those that Fairway makes, with their controllers.
var Classes = map[string]gatewayv1.GatewayController{
	FairwayClass: FairwayController, FairwayWaypointClass: FairwayController, IstioClass: IstioController, IstioWaypointClass: IstioMeshController,
}

// IsWaypointClass reports whether the Gateways of a class are waypoints.
func IsWaypointClass(name string) bool {
	return name == FairwayWaypointClass || name == IstioWaypointClass
}

// IsIstios reports whether a controller's name is one of istiod's.
func IsIstios(controller gatewayv1.GatewayController) bool {
	return controller == IstioController || controller == IstioMeshController
}

// Istio's annotations on a Gateway.
const (
	NameAnnotation        = "gateway.istio.io/name-override"
	AccountAnnotation     = "gateway.istio.io/service-account"
	ServiceTypeAnnotation = "networking.istio.io/service-type"
)

// NameLabel ties a pod to the Gateway of its own namespace whose [LabelValue] it has.
const NameLabel = gatewayv1.GatewayNameLabelKey

// ClassLabel has the [LabelValue] of that Gateway's class.
const ClassLabel = gatewayv1.GatewayClassNameLabelKey

// LabelValue returns a Gateway's or a class's name, shortened if a label cannot hold it.
func LabelValue(name string) string {
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	return hashed(name, name)
}

// ResourceName returns the name of a Gateway's Deployment and Service.
func ResourceName(gateway, class string, annotations map[string]string) string {
	return cmp.Or(annotations[NameAnnotation], defaultName(gateway, class))
}

// Account returns the service account of a Gateway's pods. Only it is given the Gateway's keys.
func Account(gateway, class string, annotations map[string]string) string {
	return cmp.Or(annotations[AccountAnnotation], defaultName(gateway, class))
}

// defaultName is Istio's, wherever that can name a Service.
func defaultName(gateway, class string) string {
	name := gateway + "-" + class
	if IsWaypointClass(class) {
		name = gateway
	}
	if len(validation.IsDNS1035Label(name)) == 0 {
		return name
	}
	return hashed("gw-"+strings.ReplaceAll(name, ".", "-"), name)
}

// hashed returns as much of prefix as fits into a label beside a hash of whole.
func hashed(prefix, whole string) string {
	sum := sha256.Sum256([]byte(whole))
	suffix := fmt.Sprintf("-%x", sum[:8])
	return prefix[:min(len(prefix), validation.LabelValueMaxLength-len(suffix))] + suffix
}

// Reserved reports whether a gateway's agent or Envoy's admin interface has a port, so that no listener can.
func Reserved(port uint16) bool {
	const admin = 15000
	return slices.Contains([]uint16{admin, capture.AgentPort, capture.HealthPort, capture.MetricsPort}, port)
}

// ReachesProxy reports whether an endpoint may be a gateway's own Envoy or agent. A route there would
// hand its author the admin interface, or the sockets that serve the gateway's keys.
func ReachesProxy(address string, port uint16) bool {
	if strings.HasPrefix(address, "unix://") {
		return true
	}
	if !Reserved(port) {
		return false
	}
	ip, err := netip.ParseAddr(address)
	return err != nil || ip.IsLoopback() || ip.Unmap().IsUnspecified() // a name may resolve to loopback
}
