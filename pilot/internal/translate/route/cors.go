package route

import (
	"strconv"
	"strings"

	corsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/cors/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"
	networking "istio.io/api/networking/v1alpha3"
)

func cors(in *networking.CorsPolicy) *corsv3.CorsPolicy {
	policy := &corsv3.CorsPolicy{
		AllowMethods:                 strings.Join(in.GetAllowMethods(), ","),
		AllowHeaders:                 strings.Join(in.GetAllowHeaders(), ","),
		ExposeHeaders:                strings.Join(in.GetExposeHeaders(), ","),
		AllowCredentials:             in.GetAllowCredentials(),
		ForwardNotMatchingPreflights: wrapperspb.Bool(in.GetUnmatchedPreflights() != networking.CorsPolicy_IGNORE),
	}
	for _, origin := range in.GetAllowOrigins() {
		policy.AllowOriginStringMatch = append(policy.AllowOriginStringMatch, stringMatch(origin))
	}
	if in.GetMaxAge() != nil {
		policy.MaxAge = strconv.FormatInt(in.GetMaxAge().GetSeconds(), 10)
	}
	return policy
}
