// Package gatewaystate is where the mesh's graph meets the parts that talk to the cluster about
// gateways. The graph is given [Inputs] and derives what is [Desired], as plain immutable values.
package gatewaystate

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// The kinds of the Gateway API that have a status, by their own names.
const (
	KindGatewayClass     = "GatewayClass"
	KindGateway          = "Gateway"
	KindListenerSet      = "ListenerSet"
	KindHTTPRoute        = "HTTPRoute"
	KindGRPCRoute        = "GRPCRoute"
	KindTLSRoute         = "TLSRoute"
	KindTCPRoute         = "TCPRoute"
	KindUDPRoute         = "UDPRoute"
	KindBackendTLSPolicy = "BackendTLSPolicy"
)

// An Object names one of the local cluster's Gateway API objects.
type Object struct{ Kind, Namespace, Name string }

// String returns a form such as "HTTPRoute shop/cart", which also serves as a key.
func (o Object) String() string {
	if o.Namespace == "" {
		return o.Kind + " " + o.Name
	}
	return o.Kind + " " + o.Namespace + "/" + o.Name
}

// Desired is what should hold for one generation of one object. Its conditions have neither
// observedGeneration nor lastTransitionTime, which are the status writer's to add.
type Desired struct {
	Object     Object
	Generation int64

	Controller   gatewayv1.GatewayController // of a GatewayClass, Gateway or ListenerSet
	Conditions   []metav1.Condition          // of a GatewayClass, Gateway or ListenerSet
	Listeners    []gatewayv1.ListenerStatus  // of a Gateway or ListenerSet
	ListenerSets int32                       // that are attached to a Gateway

	// Parents are Fairway's entries among a route's parents, or among a policy's ancestors.
	Parents []gatewayv1.RouteParentStatus

	// Deployment is set for a Gateway that is accepted.
	Deployment *Deployment
}

// A Deployment is what a Gateway's proxies need that the Gateway alone does not say.
type Deployment struct {
	// Ports are those of its accepted listeners and of its ListenerSets': ascending, each once.
	Ports []Port
}

// A Port is the same on the Service and in the pod.
type Port struct {
	Number   uint16
	Protocol gatewayv1.ProtocolType // of the first listener on it
}
