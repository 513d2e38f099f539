package status

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/attachment"
	"github.com/fairway-mesh/fairway/pilot/internal/config/serviceroute"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
)

func evaluateRoute(v *verdict, route *gatewayapi.RouteObject) bool {
	if len(route.Spec.Parents) == 0 {
		v.warn("spec.parentRefs", "", "is empty, so the route has no effect", "name a Gateway, a ListenerSet or a Service")
	}
	for _, ref := range route.Spec.Parents {
		parent := attachment.ParentOf(v.c, v.s, ref.Object)
		switch {
		case parent != nil:
			v.evaluateOnParent(route, ref, parent)
		case ref.Kind == registry.KindService:
			v.evaluateOnService(route, ref)
		default:
			v.explainParent(ref.Field, ref.Object, route.Ref)
		}
	}
	return true
}

// explainParent says why a reference has no effect, unless it is a cluster's object's and may be another controller's concern.
func (v *verdict) explainParent(field string, parent gatewaystate.Object, child registry.Ref) {
	var exists bool
	switch parent.Kind {
	case gatewaystate.KindGateway:
		exists = gatewayapi.Named[*gatewayapi.Gateway](v.c, v.s, parent.Namespace, parent.Name) != nil
	case gatewaystate.KindListenerSet:
		exists = gatewayapi.Named[*gatewayapi.ListenerSet](v.c, v.s, parent.Namespace, parent.Name) != nil
	default:
		if parent.Name != "" {
			v.warn(field, parent.Name, "has no effect: Fairway serves no parent of this group and kind", `name a Gateway, a ListenerSet, or with group "" a Service`)
		}
		return
	}
	switch {
	case !exists:
		v.warn(field, parent.String(), "has no effect: there is no such object", "correct the name or the namespace")
	case gatewayapi.InFile(child):
		v.warn(field, parent.String(), "has no effect: Fairway does not serve that object", "give the Gateway the class "+gatewaystate.FairwayClass)
	}
}

func (v *verdict) evaluateOnParent(route *gatewayapi.RouteObject, ref gatewayapi.ParentRef, parent *attachment.Parent) {
	listeners, refusal := parent.Attach(v.c, v.s, route, ref)
	var unserved []*gatewayapi.Fault
	if len(listeners) > 0 && !slices.ContainsFunc(listeners, func(l *attachment.Listener) bool { return parent.Fault == nil && serves(l) }) {
		unserved = append(unserved, gatewayapi.NewFault("ListenersNotValid", ref.Field, ref.String(),
			"none of the listeners that the route attaches to is served", "mend the "+ref.Kind).As(registry.Warning))
	}
	for _, l := range listeners {
		unserved = append(unserved, parent.Shadowed(v.c, v.s, route, l))
	}
	backends := gatewayapi.Resolver{Ctx: v.c, Store: v.s, Route: route, Client: parent.Gateway.Namespace}
	if len(listeners) > 0 {
		v.checkProtocols(backends, slices.ContainsFunc(listeners, func(l *attachment.Listener) bool { return l.Passthrough }))
	}
	v.addParent(backends, gatewayv1.RouteParentStatus{ParentRef: ref.Written, ControllerName: parent.Controller}, refusal, unserved)
}

func serves(l *attachment.Listener) bool {
	fault := l.Unserved()
	return fault == nil || fault.Pending()
}

func (v *verdict) evaluateOnService(route *gatewayapi.RouteObject, ref gatewayapi.ParentRef) {
	refusal := recoded(route.Spec.Fault, gatewayv1.RouteReasonUnsupportedValue)
	var unserved []*gatewayapi.Fault
	if refusal == nil {
		refusal, unserved = serviceroute.Verdict(v.c, v.s, route, ref)
	}
	v.addParent(gatewayapi.Resolver{Ctx: v.c, Store: v.s, Route: route, Client: route.Namespace, Mesh: true},
		gatewayv1.RouteParentStatus{ParentRef: ref.Written, ControllerName: gatewaystate.FairwayController}, refusal, unserved)
}

// addParent completes the entry of one parent with what depends on the route's rules.
func (v *verdict) addParent(backends gatewayapi.Resolver, entry gatewayv1.RouteParentStatus, refusal *gatewayapi.Fault, unserved []*gatewayapi.Fault) {
	route := backends.Route.Spec
	v.answerFor(route.Review)
	var unresolved []*gatewayapi.Fault
	for _, ref := range route.Rules.Backends {
		switch _, fault := backends.Backend(ref); {
		case fault == nil:
		case fault.Code == gatewayapi.CodeBackendTLS:
			unserved = append(unserved, fault)
		default:
			unresolved = append(unresolved, fault)
		}
	}
	for _, problem := range route.Rules.Problems {
		if strings.HasSuffix(problem.Field, ".extensionRef") {
			unresolved = append(unresolved, &gatewayapi.Fault{Code: string(gatewayv1.RouteReasonInvalidKind), Problem: problem})
		}
	}
	entry.Conditions = []metav1.Condition{v.condition(accepted, refusal), v.condition(resolvedRefs, unresolved...)}
	switch {
	case refusal != nil:
	case route.Rules.AllFaulty():
		fault := route.Rules.Faults[0]
		entry.Conditions[0] = metav1.Condition{Type: accepted, Status: metav1.ConditionFalse, Reason: string(fault.Reason), Message: fault.Message}
	default:
		if len(route.Rules.Faults) > 0 {
			entry.Conditions = append(entry.Conditions, flag(gatewayv1.RouteConditionPartiallyInvalid, gatewayv1.RouteReasonUnsupportedValue, route.Rules.Dropped()))
		}
		entry.Conditions = v.appendServed(entry.Conditions, append(unserved, route.Ignored)...)
	}
	v.Parents = append(v.Parents, entry)
}
