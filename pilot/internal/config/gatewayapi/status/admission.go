package status

import (
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/attachment"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry"
)

// Previews report what is wrong with an object by itself, if Fairway will answer for it. What shows
// only beside other objects is left to its status, since those are often applied next.
var Previews = gatewayapi.Checks{
	Class: func(check *configstore.Checker, class *gatewayapi.ClassObject) {
		if check.Gateways.Serves(check.Ctx, class.Spec.Controller) {
			class.Spec.ReportWithheld(check)
		}
	},
	Gateway: func(check *configstore.Checker, gateway *gatewayapi.GatewayObject) {
		if class := gatewayapi.ClassOf(check.Ctx, check.Store, gateway); class != nil && check.Gateways.Serves(check.Ctx, class.Controller) {
			gateway.Spec.ReportWithheld(check)
		}
	},
	ListenerSet: func(check *configstore.Checker, set *gatewayapi.ListenerSetObject) {
		if attachment.ParentOf(check.Ctx, check.Store, set.Spec.Gateway) != nil {
			set.Spec.ReportWithheld(check)
		}
	},
	Route: func(check *configstore.Checker, route *gatewayapi.RouteObject) {
		if slices.ContainsFunc(route.Spec.Parents, func(ref gatewayapi.ParentRef) bool {
			return ref.Kind == registry.KindService || attachment.ParentOf(check.Ctx, check.Store, ref.Object) != nil
		}) {
			route.Spec.ReportWithheld(check)
		}
	},
	Policy: func(check *configstore.Checker, policy *gatewayapi.PolicyObject) {
		v := verdict{c: check.Ctx, s: check.Store}
		if slices.ContainsFunc(policy.Spec.Targets, func(target gatewayapi.Target) bool { return len(v.ancestorsOf(target)) > 0 }) {
			policy.Spec.ReportWithheld(check)
		}
	},
}
