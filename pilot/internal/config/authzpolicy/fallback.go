package authzpolicy

import (
	"slices"

	"google.golang.org/protobuf/proto"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
)

// WithoutWaypoint returns a policy as the workloads of a service that it targets enforce it. They cannot tell which
// service was called. So an ALLOW, which would open their other ports too, refuses everything, and any other
// policy holds whatever the service's port and address.
func WithoutWaypoint(c *incr.Ctx, s *configstore.Store, policy *Object) *Object {
	if policy.Spec.DryRun || !slices.ContainsFunc(policy.Spec.Targets, waypoint.IsService) {
		return policy
	}
	return fallbacks.Get(c, s, policy)
}

var fallbacks = configstore.NewMemo(func(_ *incr.Ctx, _ *configstore.Store, policy *Object) *Object {
	fallback, spec := *policy, proto.CloneOf(policy.Spec.AuthorizationPolicy)
	if spec.Action == security.AuthorizationPolicy_ALLOW {
		spec.Action, spec.Rules = security.AuthorizationPolicy_DENY, []*security.Rule{{}}
	}
	for _, rule := range spec.Rules {
		for _, to := range rule.To {
			if to.Operation != nil {
				to.Operation.Ports, to.Operation.NotPorts = nil, nil
			}
		}
		rule.When = slices.DeleteFunc(rule.When, func(when *security.Condition) bool {
			attribute := whenField(when).attribute
			return attribute == Port || attribute == DestinationIP
		})
	}
	fallback.Spec.AuthorizationPolicy = spec
	return &fallback
}, incr.Same)
