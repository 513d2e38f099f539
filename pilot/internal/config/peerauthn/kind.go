// Package peerauthn is the kind PeerAuthentication, which says whether a server takes mutual TLS.
package peerauthn

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
)

// Spec is what a PeerAuthentication says.
type Spec = *security.PeerAuthentication

// An Object is a validated PeerAuthentication.
type Object = configstore.Object[Spec]

// Kind describes PeerAuthentication.
var Kind = &configstore.Kind[Spec]{
	Resource: kinds.Kind{
		Group: configstore.SecurityGroup, Name: "PeerAuthentication", Plural: "peerauthentications", Versions: configstore.SecurityVersions,
		NewSpec: func() proto.Message { return new(security.PeerAuthentication) }, FailsClosed: true,
	},
	Validate: checkSpec,
	Equal:    configstore.EqualMessages[Spec],
	Attachment: func(spec Spec) configstore.Attachment {
		return configstore.Attachment{Selector: spec.GetSelector().GetMatchLabels()}
	},
	Check: configstore.CheckOldestWins[Spec],
}

// checkSpec makes a policy that has any problem STRICT.
func checkSpec(f validate.Field) (Spec, bool) {
	policy := f.Spec.(Spec)
	f.At("selector.matchLabels").Labels(policy.Selector.GetMatchLabels())
	if len(policy.PortLevelMtls) > 0 && len(policy.Selector.GetMatchLabels()) == 0 {
		f.At("portLevelMtls").Invalid("", "needs a selector", "select the workloads that have these ports")
	}
	for _, port := range slices.Sorted(maps.Keys(policy.PortLevelMtls)) {
		f.At("portLevelMtls").At(fmt.Sprint(port)).Port(port)
	}
	if len(f.Problems()) > 0 {
		policy.Mtls = &security.PeerAuthentication_MutualTLS{Mode: security.PeerAuthentication_MutualTLS_STRICT}
		policy.PortLevelMtls = nil
		f.Explain(0, "until then the policy is STRICT on every port")
	}
	return policy, true
}
