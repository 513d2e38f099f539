package status

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/attachment"
)

// evaluateListeners fills in their status. It returns the worst of the faults that keep one from
// serving, and of those of their references.
func (v *verdict) evaluateListeners(parent *attachment.Parent) (unserved, unresolved *gatewayapi.Fault) {
	v.report(parent.Fault)
	for _, l := range parent.Listeners {
		v.report(l.Fault, l.KindsFault)
		v.report(l.Keys.Faults...)
		v.reportCAs(parent, l)
		references := gatewayapi.Worst(slices.Concat(l.Keys.Faults, l.CAs.Faults, []*gatewayapi.Fault{l.KindsFault})...)
		unserved, unresolved = gatewayapi.Worst(unserved, l.Unserved()), gatewayapi.Worst(unresolved, references)
		if v.check == nil {
			v.Listeners = append(v.Listeners, v.listenerStatus(parent, l, references))
		}
	}
	return unserved, unresolved
}

// reportCAs reports the faults of a listener's CAs, unless they are in the fields of another object.
func (v *verdict) reportCAs(parent *attachment.Parent, l attachment.Listener) {
	switch lack := l.CAs.Lack(); {
	case gatewayapi.ObjectOf(parent.Ref) == parent.Gateway || l.IstioMode != "":
		v.report(l.CAs.Faults...)
	case lack != nil && !lack.Pending():
		v.warn(l.Field, l.Name, "is not served: "+parent.Gateway.String()+" has no valid CA for its port's clients", "mend the Gateway's spec.tls.frontend")
	}
}

func (v *verdict) listenerStatus(parent *attachment.Parent, l attachment.Listener, references *gatewayapi.Fault) gatewayv1.ListenerStatus {
	status := gatewayv1.ListenerStatus{
		Name: gatewayv1.SectionName(l.Name), SupportedKinds: []gatewayv1.RouteGroupKind{},
		AttachedRoutes: int32(attachment.AcceptedRoutes(v.c, v.s, parent.ServerID(l))),
	}
	for _, kind := range l.Kinds {
		status.SupportedKinds = append(status.SupportedKinds, gatewayv1.RouteGroupKind{Group: new(gatewayv1.Group(gatewayapi.Group)), Kind: gatewayv1.Kind(kind)})
	}
	unserved := recoded(gatewayapi.Worst(l.Unserved(), parent.Fault), gatewayv1.ListenerReasonInvalid)
	conflicted := metav1.Condition{
		Type: string(gatewayv1.ListenerConditionConflicted), Status: metav1.ConditionFalse, Reason: string(gatewayv1.ListenerReasonNoConflicts),
	}
	if l.Fault.Conflicted() {
		unserved, conflicted = l.Fault, flag(gatewayv1.ListenerConditionConflicted, l.Fault.Code, l.Fault.String())
	}
	status.Conditions = []metav1.Condition{
		conditionOf(accepted, l.Refusal()), conditionOf(programmed, unserved), conditionOf(resolvedRefs, references), conflicted,
	}
	if i := slices.IndexFunc(parent.Listeners, func(other attachment.Listener) bool { return overlap(l, other) }); i >= 0 {
		status.Conditions = append(status.Conditions, flag(gatewayv1.ListenerConditionOverlappingTLSConfig, gatewayv1.ListenerReasonOverlappingHostnames,
			"its hostname overlaps that of the listener "+parent.Listeners[i].Name))
	}
	return status
}

// overlap reports whether a client may reuse a connection to one listener for the other.
func overlap(a, b attachment.Listener) bool {
	return a.Name != b.Name && a.Port == b.Port && a.Fault == nil && b.Fault == nil && a.Family() == gatewayv1.TLSProtocolType &&
		(hostmatch.Covers(a.Hostname, b.Hostname) || hostmatch.Covers(b.Hostname, a.Hostname))
}
