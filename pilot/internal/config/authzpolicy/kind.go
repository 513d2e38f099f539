// Package authzpolicy is the kind AuthorizationPolicy, which says whom a server admits.
package authzpolicy

import (
	"google.golang.org/protobuf/proto"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Spec is a validated policy.
type Spec struct {
	*security.AuthorizationPolicy
	DryRun  bool                 // it is evaluated but not enforced
	Targets []configstore.Target // its targetRefs
}

// Audits reports whether the policy only has requests logged, and neither admits nor refuses any.
func (s Spec) Audits() bool { return s.GetAction() == security.AuthorizationPolicy_AUDIT }

// An Object is a validated AuthorizationPolicy.
type Object = configstore.Object[Spec]

// Kind describes AuthorizationPolicy.
var Kind = &configstore.Kind[Spec]{
	Resource: kinds.Kind{
		Group: configstore.SecurityGroup, Name: "AuthorizationPolicy", Plural: "authorizationpolicies", Versions: configstore.SecurityVersions,
		NewSpec: func() proto.Message { return new(security.AuthorizationPolicy) }, FailsClosed: true,
	},
	Validate: checkSpec,
	Equal: func(a, b Spec) bool {
		return a.DryRun == b.DryRun && proto.Equal(a.AuthorizationPolicy, b.AuthorizationPolicy)
	},
	Attachment: func(spec Spec) configstore.Attachment {
		return configstore.Attachment{Selector: spec.GetSelector().GetMatchLabels(), Targets: spec.Targets}
	},
	Check: checkBesideOthers, Preview: checkBesideOthers,
}

// For returns the policies that apply to a workload: the root namespace's, then its own.
func For(c *incr.Ctx, s *configstore.Store, w *aggregate.Workload) intern.List[*Object] {
	return waypoint.PoliciesOfWorkload(c, s, w, func(policy *Object) *Object { return WithoutWaypoint(c, s, policy) })
}
