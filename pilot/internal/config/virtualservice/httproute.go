package virtualservice

import (
	"regexp"
	"slices"
	"strconv"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

// MaxDirectResponseBytes is the size of body that every route configuration must allow.
const MaxDirectResponseBytes = 1 << 20

func checkHTTPRoute(f validate.Field, route *networking.HTTPRoute) {
	for i, m := range route.Match {
		checkHTTPMatch(f.At("match").Item(i), m)
	}
	checkHTTPAction(f, route)
	checkHeaderEdits(f.At("headers"), route.Headers)
	checkRewrite(f.At("rewrite"), route.Rewrite)
	checkRetries(f.At("retries"), route.Retries)
	checkFault(f.At("fault"), route.Fault)
	checkCORS(f.At("corsPolicy"), route.CorsPolicy)
	checkMirrors(f, route)
	if route.Timeout.AsDuration() != 0 {
		f.At("timeout").Interval(route.Timeout)
	}
}

func checkHTTPAction(f validate.Field, route *networking.HTTPRoute) {
	switch forwards := len(route.Route) > 0; {
	case route.Delegate != nil && (forwards || route.Redirect != nil || route.DirectResponse != nil):
		f.At("delegate").ClashesWith("route, redirect or directResponse")
	case route.Delegate != nil:
		checkDelegation(f.At("delegate"), route.Delegate)
	case route.Redirect != nil && forwards:
		f.At("redirect").ClashesWith("route")
	case route.Redirect != nil && route.Rewrite != nil:
		f.At("redirect").ClashesWith("rewrite")
	case route.DirectResponse != nil && (forwards || route.Redirect != nil):
		f.At("directResponse").ClashesWith("route or redirect")
	case route.Redirect != nil:
		checkRedirect(f.At("redirect"), route.Redirect)
	case route.DirectResponse != nil:
		body := route.DirectResponse.Body
		validate.Within(f.At("directResponse.status"), route.DirectResponse.Status, 200, 599)
		f.At("directResponse.body").AtMost(len(body.GetString_())+len(body.GetBytes()), MaxDirectResponseBytes, "bytes")
	default:
		split(f.At("route"), route.Route)
		for i, d := range route.Route {
			checkHeaderEdits(f.At("route").Item(i).At("headers"), d.Headers)
		}
		f.At("route").AtMost(combinedWrites(route), routemodel.MaxHeaderWrites, "headers to set and add, with those of the rule")
	}
}

var urlScheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*)?$`)

func checkRedirect(f validate.Field, r *networking.HTTPRedirect) {
	if r.Uri+r.PrefixRewrite+r.Authority+r.Scheme == "" && r.RedirectPort == nil {
		f.Invalid("", "leads back to the same URL", "set uri, authority, scheme or port")
	}
	if r.Uri != "" && r.PrefixRewrite != "" {
		f.At("prefixRewrite").ClashesWith("uri")
	}
	f.At("uri").URLPart(r.Uri)
	f.At("prefixRewrite").URLPart(r.PrefixRewrite)
	f.At("authority").URLPart(r.Authority)
	f.At("port").OptionalPort(r.GetPort())
	if !urlScheme.MatchString(r.Scheme) {
		f.At("scheme").Invalid(r.Scheme, "not a URL scheme", "write http or https")
	}
	if !slices.Contains([]uint32{0, 301, 302, 303, 307, 308}, r.RedirectCode) {
		f.At("redirectCode").Invalid(strconv.Itoa(int(r.RedirectCode)), "not a redirect status", "use 301, 302, 303, 307 or 308")
	}
}

var backslashes = regexp.MustCompile(`\\.?`)

func checkRewrite(f validate.Field, r *networking.HTTPRewrite) {
	f.At("uri").URLPart(r.GetUri())
	f.At("authority").URLPart(r.GetAuthority())
	byRegex := r.GetUriRegexRewrite()
	if byRegex == nil {
		return
	}
	f = f.At("uriRegexRewrite")
	if r.Uri != "" {
		f.ClashesWith("uri")
	}
	f.At("rewrite").URLPart(byRegex.Rewrite)
	groups := f.At("match").Regex(byRegex.Match)
	for _, escape := range backslashes.FindAllString(byRegex.Rewrite, -1) {
		if group, err := strconv.Atoi(escape[1:]); escape != `\\` && (err != nil || group > groups) {
			f.At("rewrite").Invalid(byRegex.Rewrite, escape+" is not a group of the match", `refer to its groups as \1 to \9`)
		}
	}
}

func checkMirrors(f validate.Field, route *networking.HTTPRoute) {
	for i, mirror := range route.Mirrors {
		checkDestination(f.At("mirrors").Item(i).At("destination"), mirror.Destination)
		f.At("mirrors").Item(i).At("percentage.value").Percent(mirror.Percentage.GetValue())
	}
	if route.Mirror == nil {
		return
	}
	if len(route.Mirrors) > 0 {
		f.At("mirror").ClashesWith("mirrors")
	}
	checkDestination(f.At("mirror"), route.Mirror)
	f.At("mirrorPercentage.value").Percent(route.MirrorPercentage.GetValue())
	if whole := route.MirrorPercent; route.MirrorPercentage == nil && whole != nil { //nolint:staticcheck // deprecated, but still written
		route.MirrorPercentage = &networking.Percent{Value: float64(whole.Value)}
		f.At("mirrorPercent").Percent(route.MirrorPercentage.Value)
	}
}

func checkCORS(f validate.Field, policy *networking.CorsPolicy) {
	if policy == nil {
		return
	}
	for i, origin := range policy.AllowOrigins {
		if _, byRegex := origin.MatchType.(*networking.StringMatch_Regex); !byRegex && origin.GetExact()+origin.GetPrefix() == "" {
			f.At("allowOrigins").Item(i).Invalid("", "is empty", `write an origin, or exact: "*" for any`)
		}
		checkStringMatch(f.At("allowOrigins").Item(i), origin)
	}
	if len(policy.AllowOrigins) == 0 {
		for _, origin := range policy.AllowOrigin { //nolint:staticcheck // deprecated, but still written
			policy.AllowOrigins = append(policy.AllowOrigins, &networking.StringMatch{MatchType: &networking.StringMatch_Exact{Exact: origin}})
		}
	}
	checkHeaderTexts(f.At("allowMethods"), policy.AllowMethods)
	checkHeaderTexts(f.At("allowHeaders"), policy.AllowHeaders)
	checkHeaderTexts(f.At("exposeHeaders"), policy.ExposeHeaders)
}

func checkHeaderTexts(f validate.Field, texts []string) {
	for i, text := range texts {
		f.Item(i).HeaderText(text)
	}
}
