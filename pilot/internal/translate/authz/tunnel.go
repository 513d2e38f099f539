package authz

import (
	"slices"

	xdscorev3 "github.com/cncf/xds/go/xds/core/v3"
	rbacv3 "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
)

// Behind a tunnel a connection has no certificate, and its direct peer is an internal listener. A test of
// either would never match, and a DENY would let its caller through.

// principals returns the logic that finds the caller's identity where the enforcer has it.
func (t Trust) principals() logic[*rbacv3.Principal] {
	l := principals
	if t.Tunnelled {
		l.test = tunnelledPrincipal
	}
	return l
}

func tunnelledPrincipal(c authzpolicy.Condition, value string) *rbacv3.Principal {
	p, state := principal(c, value), new(matcherv3.FilterStateMatcher)
	switch certificate, subnet := p.GetAuthenticated(), p.GetDirectRemoteIp(); {
	case certificate != nil:
		state.Key, state.Matcher = hbone.PeerKey, &matcherv3.FilterStateMatcher_StringMatch{StringMatch: certificate.GetPrincipalName()}
	case subnet != nil: // not remote_ip, which believes X-Forwarded-For
		ranges := []*xdscorev3.CidrRange{{AddressPrefix: subnet.GetAddressPrefix(), PrefixLen: subnet.GetPrefixLen()}}
		state.Key, state.Matcher = hbone.PeerAddressKey, &matcherv3.FilterStateMatcher_AddressMatch{AddressMatch: &matcherv3.AddressMatcher{Ranges: ranges}}
	default:
		return p
	}
	return &rbacv3.Principal{Identifier: &rbacv3.Principal_FilterState{FilterState: state}}
}

// tunnelledPeer is the caller's identity in CEL. Without one the expression fails, and the connection is refused.
const tunnelledPeer = "string(filter_state['" + hbone.PeerKey + "'])"

// NeedSNI reports whether a policy tests the server name of the application's own TLS.
func NeedSNI(policies []*authzpolicy.Object) bool {
	isSNI := func(c authzpolicy.Condition) bool { return c.Attribute == authzpolicy.SNI }
	return slices.ContainsFunc(policies, func(policy *authzpolicy.Object) bool {
		return slices.ContainsFunc(policy.Spec.GetRules(), func(rule *security.Rule) bool {
			return slices.ContainsFunc(slices.Concat(slices.Concat(authzpolicy.Clauses(rule)...)...), isSNI)
		})
	})
}
