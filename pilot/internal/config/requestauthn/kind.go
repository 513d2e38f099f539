// Package requestauthn is the kind RequestAuthentication, which says which tokens a server verifies.
package requestauthn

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

// A Spec is a validated policy. Its header names are in lower case, and its inline keys are a [jwks.Set].
type Spec struct {
	*security.RequestAuthentication
	Targets []configstore.Target // its targetRefs
	// Invalid marks a policy whose workloads refuse everything. It has no rules.
	Invalid bool
}

// An Object is a validated RequestAuthentication.
type Object = configstore.Object[Spec]

// Kind describes RequestAuthentication.
var Kind = &configstore.Kind[Spec]{
	Resource: kinds.Kind{
		Group: configstore.SecurityGroup, Name: "RequestAuthentication", Plural: "requestauthentications", Versions: configstore.SecurityVersions,
		NewSpec: func() proto.Message { return new(security.RequestAuthentication) }, FailsClosed: true,
	},
	Validate: checkSpec,
	Equal: func(a, b Spec) bool {
		return a.Invalid == b.Invalid && proto.Equal(a.RequestAuthentication, b.RequestAuthentication)
	},
	Attachment: func(spec Spec) configstore.Attachment {
		return configstore.Attachment{Selector: spec.GetSelector().GetMatchLabels(), Targets: spec.Targets}
	},
	Check: checkBesideOthers, Preview: checkBesideOthers,
}

// For returns the policies that apply to a workload: the root namespace's, then its own.
func For(c *incr.Ctx, s *configstore.Store, w *aggregate.Workload) intern.List[*Object] {
	return waypoint.PoliciesOfWorkload[Spec](c, s, w, nil)
}
