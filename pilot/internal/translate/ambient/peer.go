package ambient

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/fairway-mesh/fairway/internal/ambientapi/securitypb"
	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/registry"
)

// PolicyKey returns the name of a policy's resource, by which workloads refer to it.
func PolicyKey(policy *securitypb.Authorization) string {
	return policy.GetNamespace() + "/" + policy.GetName()
}

// PolicyName returns an object's name within its namespace. A file may reuse a name of the cluster's.
func PolicyName(ref registry.Ref, localCluster string) string {
	if ref.Source == localCluster {
		return ref.Name
	}
	return ref.Name + "@" + ref.Source
}

// PeerPolicies express peer authentication, which ztunnel knows only as policies that deny a peer
// with no identity.
type PeerPolicies struct{ RootNamespace, LocalCluster string }

const strictName, ownPrefix = "istio_converted_static_strict", "converted_peer_authentication_"

// IsPeerPolicy reports whether a policy is one of the [PeerPolicies].
func IsPeerPolicy(policy *securitypb.Authorization) bool {
	return policy.GetName() == strictName || strings.HasPrefix(policy.GetName(), ownPrefix)
}

// Name returns the key of the policy that a workload must list, or "" if it needs none.
func (p PeerPolicies) Name(a peerauthn.Authentication) string {
	switch {
	case NeedsOwnPolicy(a):
		return a.Policy.Namespace + "/" + p.ownName(a)
	case a.Mode == peerauthn.Strict:
		return p.RootNamespace + "/" + strictName
	}
	return ""
}

func (p PeerPolicies) ownName(a peerauthn.Authentication) string {
	return ownPrefix + PolicyName(a.Policy.Ref, p.LocalCluster)
}

// NeedsOwnPolicy reports whether some of a workload's ports are strict and others are not.
func NeedsOwnPolicy(a peerauthn.Authentication) bool { return len(contraryPorts(a)) > 0 }

func contraryPorts(a peerauthn.Authentication) []uint16 {
	return slices.DeleteFunc(a.Exceptions(), func(port uint16) bool { return a.Mode != peerauthn.Strict && a.On(port) != peerauthn.Strict })
}

// Strict returns the policy of every workload whose ports are all strict.
func (p PeerPolicies) Strict() *securitypb.Authorization {
	return denyAnonymous(p.RootNamespace, strictName, new(securitypb.Match))
}

// ByPort returns the policy of workloads for which [NeedsOwnPolicy] holds.
func (p PeerPolicies) ByPort(a peerauthn.Authentication) *securitypb.Authorization {
	var ports []uint32
	for _, port := range contraryPorts(a) {
		ports = append(ports, uint32(port))
	}
	match := &securitypb.Match{DestinationPorts: ports}
	if a.Mode == peerauthn.Strict {
		match = &securitypb.Match{NotDestinationPorts: ports}
	}
	return denyAnonymous(a.Policy.Namespace, p.ownName(a), match)
}

func denyAnonymous(namespace, name string, match *securitypb.Match) *securitypb.Authorization {
	match.NotPrincipals = []*securitypb.StringMatch{{MatchType: &securitypb.StringMatch_Presence{Presence: &emptypb.Empty{}}}}
	return &securitypb.Authorization{
		Name: name, Namespace: namespace, Scope: securitypb.Scope_WORKLOAD_SELECTOR, Action: securitypb.Action_DENY,
		Groups: []*securitypb.Group{{Rules: []*securitypb.Rules{{Matches: []*securitypb.Match{match}}}}},
	}
}
