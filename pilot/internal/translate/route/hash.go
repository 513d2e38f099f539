package route

import (
	"slices"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"
)

// channelID is the filter state under which a gRPC client hashes all of a channel's calls alike.
const channelID = "io.grpc.channel_id"

type hashPolicy = routev3.RouteAction_HashPolicy

// appendHashPolicy adds the key that a destination hashes by, unless another already has.
func appendHashPolicy(policies []*hashPolicy, hash *networking.LoadBalancerSettings_ConsistentHashLB, proxyless bool) []*hashPolicy {
	policy := hashKey(hash, proxyless)
	if policy == nil || slices.ContainsFunc(policies, func(p *hashPolicy) bool { return proto.Equal(p, policy) }) {
		return policies
	}
	return append(policies, policy)
}

func hashKey(hash *networking.LoadBalancerSettings_ConsistentHashLB, proxyless bool) *hashPolicy {
	policy := new(hashPolicy)
	switch {
	case hash.GetHttpHeaderName() != "":
		policy.PolicySpecifier = &routev3.RouteAction_HashPolicy_Header_{
			Header: &routev3.RouteAction_HashPolicy_Header{HeaderName: hash.GetHttpHeaderName()},
		}
	case hash.GetUseSourceIp() && proxyless:
		policy.PolicySpecifier = &routev3.RouteAction_HashPolicy_FilterState_{
			FilterState: &routev3.RouteAction_HashPolicy_FilterState{Key: channelID},
		}
	case proxyless:
		return nil
	case hash.GetUseSourceIp():
		policy.PolicySpecifier = &routev3.RouteAction_HashPolicy_ConnectionProperties_{
			ConnectionProperties: &routev3.RouteAction_HashPolicy_ConnectionProperties{SourceIp: true},
		}
	case hash.GetHttpCookie() != nil:
		policy.PolicySpecifier = &routev3.RouteAction_HashPolicy_Cookie_{Cookie: hashCookie(hash.GetHttpCookie())}
	case hash.GetHttpQueryParameterName() != "":
		policy.PolicySpecifier = &routev3.RouteAction_HashPolicy_QueryParameter_{
			QueryParameter: &routev3.RouteAction_HashPolicy_QueryParameter{Name: hash.GetHttpQueryParameterName()},
		}
	default:
		return nil
	}
	return policy
}

func hashCookie(in *networking.LoadBalancerSettings_ConsistentHashLB_HTTPCookie) *routev3.RouteAction_HashPolicy_Cookie {
	cookie := &routev3.RouteAction_HashPolicy_Cookie{Name: in.GetName(), Path: in.GetPath(), Ttl: in.GetTtl()}
	for _, a := range in.GetAttributes() {
		cookie.Attributes = append(cookie.Attributes, &routev3.RouteAction_HashPolicy_CookieAttribute{Name: a.GetName(), Value: a.GetValue()})
	}
	return cookie
}
