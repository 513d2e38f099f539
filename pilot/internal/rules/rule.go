// Package rules turns Istio's traffic and security resources into validated values.
//
// What leaves this package is safe to translate: hosts are fully qualified, an invalid traffic
// rule is left out, and a security policy that cannot be honoured has been replaced by one that
// fails closed for the same workloads.
package rules

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/registry"
)

// A Rule is one validated object. It never changes.
type Rule[S proto.Message] struct {
	Namespace, Name string
	Created         time.Time
	Spec            S

	// Only for an AuthorizationPolicy.
	DryRun  bool     // it is evaluated but not enforced
	Targets []Target // its targetRefs; a policy that has any refuses everything
}

// A Target is an object, in a policy's own namespace, that the policy is attached to.
type Target struct{ Kind, Name string }

// A DestinationRule says how to treat the endpoints of a host.
type DestinationRule = Rule[*networking.DestinationRule]

// A VirtualService routes the traffic for some hosts.
type VirtualService = Rule[*networking.VirtualService]

// A Sidecar says what some proxies listen on and may reach.
type Sidecar = Rule[*networking.Sidecar]

// A PeerAuthentication says whether some workloads demand mutual TLS.
type PeerAuthentication = Rule[*security.PeerAuthentication]

// An AuthorizationPolicy says whom some workloads admit.
type AuthorizationPolicy = Rule[*security.AuthorizationPolicy]

// Selective reports whether a policy is for some workloads only, rather than a namespace or the mesh.
func Selective(policy *AuthorizationPolicy) bool {
	return len(policy.Spec.GetSelector().GetMatchLabels())+len(policy.Targets) > 0
}

// Equal implements [registry.Value].
func (r *Rule[S]) Equal(other registry.Value) bool {
	o, ok := other.(*Rule[S])
	return ok && r.Namespace == o.Namespace && r.Name == o.Name && r.Created.Equal(o.Created) &&
		r.DryRun == o.DryRun && slices.Equal(r.Targets, o.Targets) && proto.Equal(r.Spec, o.Spec)
}
