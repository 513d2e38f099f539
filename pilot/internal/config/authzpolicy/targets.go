package authzpolicy

import (
	"fmt"
	"slices"

	selectors "istio.io/api/type/v1beta1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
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
		targets = append(targets, CheckTarget(f.At("targetRef"), ref))
	}
	for i, ref := range policy.GetTargetRefs() {
		targets = append(targets, CheckTarget(f.At("targetRefs").Item(i), ref))
	}
	if len(targets) > 0 && len(policy.GetSelector().GetMatchLabels()) > 0 {
		f.At("selector").ClashesWith("targetRefs")
	}
	return targets
}

// targetGroups has the API group of each kind of target.
var targetGroups = map[string]string{
	gatewaystate.KindGateway: gatewayv1.GroupName, gatewaystate.KindGatewayClass: gatewayv1.GroupName,
	registry.KindService: "", registry.KindServiceEntry: configstore.NetworkingGroup,
}

// TargetRemedy says what [IsTargetKind] accepts.
const TargetRemedy = "target a Service, a ServiceEntry or a Gateway, or select the workloads with a selector"

// IsTargetKind reports whether a policy can target objects of a kind.
func IsTargetKind(kind string) bool {
	_, known := targetGroups[kind]
	return known
}

// CheckTarget checks one of a policy's targets, and returns it.
func CheckTarget(f validate.Field, ref *selectors.PolicyTargetReference) configstore.Target {
	target := configstore.Target{Kind: ref.Kind, Name: ref.Name}
	group, known := targetGroups[ref.Kind]
	switch {
	case !known:
		f.Unsupported(ref.Kind+" "+ref.Name, "nothing applies the policy", TargetRemedy)
		return target
	case ref.Group == group, ref.Group == "core" && group == "":
	case group == gatewayv1.GroupName:
		f.At("group").Invalid(ref.Group, "not the Gateway API's group", "write "+group+", or select an Istio Gateway's pods with a selector")
	default:
		f.At("group").Invalid(ref.Group, "not the group of a "+ref.Kind, fmt.Sprintf("write %q", group))
	}
	if ref.Name == "" {
		f.At("name").Missing("name the " + ref.Kind)
	}
	if ref.Namespace != "" && ref.Namespace != f.Meta.Namespace {
		f.At("namespace").Invalid(ref.Namespace, "not the policy's own", "put the policy in the "+ref.Kind+"'s namespace")
	}
	if !waypoint.IsService(target) {
		target.Name = gatewaystate.LabelValue(ref.Name)
	}
	return target
}

// CheckClassTarget warns of a policy for a GatewayClass that is outside the root namespace.
func CheckClassTarget(check *configstore.Checker, namespace string, targets []configstore.Target) {
	isClass := func(t configstore.Target) bool { return t.Kind == gatewaystate.KindGatewayClass }
	if root := check.Config.RootNamespace; namespace != root && slices.ContainsFunc(targets, isClass) {
		check.Warn("spec.targetRefs", gatewaystate.KindGatewayClass, "applies only to the Gateways of the policy's own namespace",
			"put the policy in "+root+" to cover the whole class")
	}
}

// CheckServiceTargets warns of the services that a policy targets and no waypoint serves. Otherwise is what becomes of it then.
func CheckServiceTargets(check *configstore.Checker, namespace string, targets []configstore.Target, otherwise string) {
	for _, target := range targets {
		switch named := target.Kind + " " + target.Name; {
		case !waypoint.IsService(target) || waypoint.Guards(check.Ctx, check.Store, namespace, target):
		case len(waypoint.ServicesOf(check.Ctx, check.Store, namespace, target)) == 0:
			check.Warn("spec.targetRefs", named, "has no effect: the namespace serves no such object", "correct the name")
		default:
			check.Warn("spec.targetRefs", named, "has no waypoint, so "+otherwise, "label it istio.io/use-waypoint, or select the workloads with a selector")
		}
	}
}

// FallsToPods is what becomes of most policies whose service has no waypoint.
const FallsToPods = "the policy falls to its pods in the mesh, if it has any, on all their ports"
