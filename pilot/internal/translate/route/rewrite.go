package route

import (
	"strings"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

func setRewrite(action *routev3.RouteAction, path routemodel.PathRewrite, host string) {
	switch path.Kind {
	case routemodel.ReplaceMatched:
		action.PrefixRewrite = path.Value
	case routemodel.ReplacePath:
		action.RegexRewrite = substitution("^/.*$", strings.ReplaceAll(path.Value, `\`, `\\`))
	case routemodel.ReplaceRegex:
		action.RegexRewrite = substitution(path.Pattern, path.Value)
	}
	if host != "" {
		action.HostRewriteSpecifier = &routev3.RouteAction_HostRewriteLiteral{HostRewriteLiteral: host}
	}
}

func substitution(pattern, value string) *matcherv3.RegexMatchAndSubstitute {
	return &matcherv3.RegexMatchAndSubstitute{Pattern: &matcherv3.RegexMatcher{Regex: pattern}, Substitution: value}
}
