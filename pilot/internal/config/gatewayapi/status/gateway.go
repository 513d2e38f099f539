package status

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/attachment"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

// outranked reports an object of a file that the cluster has too.
func outranked[S *gatewayapi.Class | *gatewayapi.Gateway | *gatewayapi.ListenerSet](v *verdict, o *configstore.Object[S]) bool {
	if gatewayapi.Named[S](v.c, v.s, o.Namespace, o.Name) == o {
		return false
	}
	v.warn("metadata.name", o.Name, "has no effect: the cluster has an object of this kind and name", "rename or delete one of the two")
	return true
}

func evaluateClass(v *verdict, class *gatewayapi.ClassObject) bool {
	if outranked(v, class) || !v.s.Gateways.Serves(v.c, class.Spec.Controller) {
		return false
	}
	v.Controller = class.Spec.Controller
	v.answerFor(class.Spec.Review)
	v.Conditions = v.appendServed([]metav1.Condition{v.condition(accepted, class.Spec.Fault)}, class.Spec.Ignored)
	return true
}

func evaluateGateway(v *verdict, gateway *gatewayapi.GatewayObject) bool {
	if outranked(v, gateway) {
		return false
	}
	parent := attachment.ParentOf(v.c, v.s, gatewayapi.ObjectOf(gateway.Ref))
	if parent == nil {
		v.explainClass(gateway)
		return false
	}
	v.Controller = parent.Controller
	v.answerFor(gateway.Spec.Review)
	unserved, unresolved := v.evaluateListeners(parent)
	client := attachment.ClientCertificate(v.c, v.s, gateway)
	v.Conditions = []metav1.Condition{
		v.acceptance(parent.Fault, unserved),
		conditionOf(programmed, recoded(parent.Fault, gatewayv1.GatewayReasonInvalid)),
		v.condition(resolvedRefs, append(client.Faults, recoded(unresolved, gatewayv1.GatewayReasonListenersNotResolved))...),
	}
	for _, validation := range gateway.Spec.Validations {
		if validation != nil && validation.InsecureFallback {
			v.Conditions = append(v.Conditions, flag(gatewayv1.GatewayConditionInsecureFrontendValidationMode,
				gatewayv1.GatewayReasonConfigurationChanged, "clients without a valid certificate are let in"))
			break
		}
	}
	v.Conditions = v.appendServed(v.Conditions, gateway.Spec.Ignored)
	if parent.Fault == nil && v.check == nil {
		summary := summaries.Get(v.c, v.s, parent.Gateway)
		v.ListenerSets, v.Deployment = summary.listenerSets, &gatewaystate.Deployment{Ports: summary.ports}
	}
	return true
}

// explainClass says why a Gateway is not served, unless it is a cluster's and has another controller.
func (v *verdict) explainClass(gateway *gatewayapi.GatewayObject) {
	const field, remedy = "spec.gatewayClassName", "use the class " + gatewaystate.FairwayClass
	switch class := gatewayapi.ClassOf(v.c, v.s, gateway); {
	case gateway.Spec.Class == "":
	case class == nil:
		v.warn(field, gateway.Spec.Class, "no GatewayClass has this name, so the Gateway is not served", remedy)
	case gatewayapi.InFile(gateway.Ref):
		v.warn(field, gateway.Spec.Class, "the class belongs to "+string(class.Controller)+", so the Gateway is not served", remedy)
	}
}

// acceptance returns the Accepted condition of a parent, which stays true while only some listeners are not served.
func (v *verdict) acceptance(refusal, unserved *gatewayapi.Fault) metav1.Condition {
	if refusal == nil && unserved != nil && !unserved.Pending() {
		return flag(accepted, gatewayv1.GatewayReasonListenersNotValid, unserved.String())
	}
	return conditionOf(accepted, refusal)
}

// A summary is what a Gateway's status takes from its ListenerSets.
type summary struct {
	listenerSets int32
	ports        []gatewaystate.Port
}

var summaries = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, gateway gatewaystate.Object) (sum summary) {
	own := attachment.ParentOf(c, s, gateway)
	if own == nil {
		return sum
	}
	ports := map[uint16]gatewaystate.Port{}
	for _, parent := range append([]*attachment.Parent{own}, attachment.ListenerSetsOf(c, s, gateway)...) {
		if parent != own && parent.Unserved() == nil {
			sum.listenerSets++
		}
		for _, l := range parent.Listeners {
			if l.Fault == nil {
				ports[l.Port] = cmp.Or(ports[l.Port], gatewaystate.Port{Number: l.Port, Protocol: l.Protocol})
			}
		}
	}
	sum.ports = slices.SortedFunc(maps.Values(ports), func(a, b gatewaystate.Port) int { return cmp.Compare(a.Number, b.Number) })
	return sum
}, func(a, b summary) bool { return a.listenerSets == b.listenerSets && slices.Equal(a.ports, b.ports) })

func evaluateListenerSet(v *verdict, set *gatewayapi.ListenerSetObject) bool {
	if outranked(v, set) {
		return false
	}
	parent := attachment.ParentOf(v.c, v.s, gatewayapi.ObjectOf(set.Ref))
	if parent == nil {
		v.explainParent("spec.parentRef", set.Spec.Gateway, set.Ref)
		return false
	}
	v.Controller = parent.Controller
	v.answerFor(set.Spec.Review)
	unserved, _ := v.evaluateListeners(parent)
	refusal := parent.Unserved()
	v.Conditions = v.appendServed([]metav1.Condition{v.acceptance(refusal, unserved), conditionOf(programmed, refusal)}, set.Spec.Ignored)
	return true
}
