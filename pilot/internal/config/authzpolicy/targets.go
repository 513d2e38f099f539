package authzpolicy

import (
	"slices"

	selectors "istio.io/api/type/v1beta1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

// Attachable is the spec of a security policy that has a selector or targets.
type Attachable interface {
	GetSelector() *selectors.WorkloadSelector
	GetTargetRef() *selectors.PolicyTargetReference
	GetTargetRefs() []*selectors.PolicyTargetReference
}

// CheckTargets checks a policy's selector, and returns its targets. One that is faulty is kept, so that it fails closed.
func CheckTargets(f validate.Field, policy Attachable) (targets []configstore.Target) {
	f.At("selector.matchLabels").Labels(policy.GetSelector().GetMatchLabels())
	if ref := policy.GetTargetRef(); ref != nil {
		targets = append(targets, checkTarget(f.At("targetRef"), ref))
	}
	for i, ref := range policy.GetTargetRefs() {
		targets = append(targets, checkTarget(f.At("targetRefs").Item(i), ref))
	}
	if len(targets) > 0 && len(policy.GetSelector().GetMatchLabels()) > 0 {
		f.At("selector").ClashesWith("targetRefs")
	}
	return targets
}

func checkTarget(f validate.Field, ref *selectors.PolicyTargetReference) configstore.Target {
	if ref.Kind != gatewaystate.KindGateway && ref.Kind != gatewaystate.KindGatewayClass {
		f.Unsupported(ref.Kind+" "+ref.Name, "no waypoint enforces the policy", "target a Gateway, or select the workloads with a selector")
		return configstore.Target{Kind: ref.Kind, Name: ref.Name}
	}
	if ref.Group != gatewayv1.GroupName {
		f.At("group").Invalid(ref.Group, "not the Gateway API's group", "write "+gatewayv1.GroupName+", or select an Istio Gateway's pods with a selector")
	}
	if ref.Name == "" {
		f.At("name").Missing("name the " + ref.Kind)
	}
	if ref.Namespace != "" && ref.Namespace != f.Meta.Namespace {
		f.At("namespace").Invalid(ref.Namespace, "not the policy's own", "put the policy in the Gateway's namespace")
	}
	return configstore.Target{Kind: ref.Kind, Name: gatewaystate.LabelValue(ref.Name)}
}

// CheckClassTarget warns of a policy for a GatewayClass that is outside the root namespace.
func CheckClassTarget(check *configstore.Checker, namespace string, targets []configstore.Target) {
	isClass := func(t configstore.Target) bool { return t.Kind == gatewaystate.KindGatewayClass }
	if root := check.Config.RootNamespace; namespace != root && slices.ContainsFunc(targets, isClass) {
		check.Warn("spec.targetRefs", gatewaystate.KindGatewayClass, "applies only to the Gateways of the policy's own namespace",
			"put the policy in "+root+" to cover the whole class")
	}
}
