package authzpolicy

import (
	"slices"

	security "istio.io/api/security/v1beta1"
	selectors "istio.io/api/type/v1beta1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

// checkTargets returns a policy's targets. One that is faulty is kept, so that it fails closed.
func checkTargets(f validate.Field, policy *security.AuthorizationPolicy) (targets []configstore.Target) {
	if policy.TargetRef != nil {
		targets = append(targets, checkTarget(f.At("targetRef"), policy.TargetRef))
	}
	for i, ref := range policy.TargetRefs {
		targets = append(targets, checkTarget(f.At("targetRefs").Item(i), ref))
	}
	if len(targets) > 0 && len(policy.Selector.GetMatchLabels()) > 0 {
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

func checkClassTarget(check *configstore.Checker, policy *Object) {
	isClass := func(t configstore.Target) bool { return t.Kind == gatewaystate.KindGatewayClass }
	if root := check.Config.RootNamespace; policy.Namespace != root && slices.ContainsFunc(policy.Spec.Targets, isClass) {
		check.Warn("spec.targetRefs", gatewaystate.KindGatewayClass, "applies only to the Gateways of the policy's own namespace",
			"put the policy in "+root+" to cover the whole class")
	}
}
