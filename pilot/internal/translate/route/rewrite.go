package route

import (
	"cmp"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	networking "istio.io/api/networking/v1alpha3"
)

func setRewrite(action *routev3.RouteAction, rule *networking.HTTPRoute) {
	rewrite := rule.GetRewrite()
	action.PrefixRewrite = rewrite.GetUri()
	if regex := rewrite.GetUriRegexRewrite(); regex != nil {
		action.RegexRewrite = &matcherv3.RegexMatchAndSubstitute{
			Pattern:      &matcherv3.RegexMatcher{Regex: regex.GetMatch()},
			Substitution: regex.GetRewrite(),
		}
	}
	if host := cmp.Or(rewrite.GetAuthority(), writtenAuthority(rule.GetHeaders())); host != "" {
		action.HostRewriteSpecifier = &routev3.RouteAction_HostRewriteLiteral{HostRewriteLiteral: host}
	}
}
