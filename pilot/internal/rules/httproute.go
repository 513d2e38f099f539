package rules

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"

	networking "istio.io/api/networking/v1alpha3"
)

// MaxDirectResponseBytes is the size of body that every route configuration must allow.
const MaxDirectResponseBytes = 1 << 20

func (f field) httpRoute(route *networking.HTTPRoute) {
	for i, m := range route.Match {
		f.at("match").item(i).httpMatch(m)
	}
	f.httpAction(route)
	f.at("headers").headerEdits(route.Headers)
	f.at("rewrite").rewrite(route.Rewrite)
	f.at("retries").retries(route.Retries)
	f.at("fault").fault(route.Fault)
	f.at("corsPolicy").cors(route.CorsPolicy)
	f.mirrors(route)
	if route.Timeout.AsDuration() != 0 {
		f.at("timeout").interval(route.Timeout)
	}
}

func (f field) httpAction(route *networking.HTTPRoute) {
	switch forwards := len(route.Route) > 0; {
	case route.Delegate != nil:
		f.at("delegate").unsupported(route.Delegate.Name, "its requests get status 501", "move the delegate's routes here")
		route.Route, route.Redirect, route.Delegate = nil, nil, nil
		route.DirectResponse = &networking.HTTPDirectResponse{Status: http.StatusNotImplemented}
	case route.Redirect != nil && forwards:
		f.at("redirect").clashesWith("route")
	case route.Redirect != nil && route.Rewrite != nil:
		f.at("redirect").clashesWith("rewrite")
	case route.DirectResponse != nil && (forwards || route.Redirect != nil):
		f.at("directResponse").clashesWith("route or redirect")
	case route.Redirect != nil:
		f.at("redirect").redirect(route.Redirect)
	case route.DirectResponse != nil:
		body := route.DirectResponse.Body
		within(f.at("directResponse.status"), route.DirectResponse.Status, 200, 599)
		f.at("directResponse.body").atMost(len(body.GetString_())+len(body.GetBytes()), MaxDirectResponseBytes, "bytes")
	default:
		split(f.at("route"), route.Route)
		for i, d := range route.Route {
			f.at("route").item(i).at("headers").headerEdits(d.Headers)
		}
	}
}

var urlScheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*)?$`)

func (f field) redirect(r *networking.HTTPRedirect) {
	if r.Uri+r.PrefixRewrite+r.Authority+r.Scheme == "" && r.RedirectPort == nil {
		f.invalid("", "leads back to the same URL", "set uri, authority, scheme or port")
	}
	if r.Uri != "" && r.PrefixRewrite != "" {
		f.at("prefixRewrite").clashesWith("uri")
	}
	f.at("uri").urlPart(r.Uri)
	f.at("prefixRewrite").urlPart(r.PrefixRewrite)
	f.at("authority").urlPart(r.Authority)
	f.at("port").optionalPort(r.GetPort())
	if !urlScheme.MatchString(r.Scheme) {
		f.at("scheme").invalid(r.Scheme, "not a URL scheme", "write http or https")
	}
	if !slices.Contains([]uint32{0, 301, 302, 303, 307, 308}, r.RedirectCode) {
		f.at("redirectCode").invalid(strconv.Itoa(int(r.RedirectCode)), "not a redirect status", "use 301, 302, 303, 307 or 308")
	}
}

var backslashes = regexp.MustCompile(`\\.?`)

func (f field) rewrite(r *networking.HTTPRewrite) {
	f.at("uri").urlPart(r.GetUri())
	f.at("authority").urlPart(r.GetAuthority())
	byRegex := r.GetUriRegexRewrite()
	if byRegex == nil {
		return
	}
	f = f.at("uriRegexRewrite")
	if r.Uri != "" {
		f.clashesWith("uri")
	}
	f.at("rewrite").urlPart(byRegex.Rewrite)
	groups := f.at("match").regex(byRegex.Match)
	for _, escape := range backslashes.FindAllString(byRegex.Rewrite, -1) {
		if group, err := strconv.Atoi(escape[1:]); escape != `\\` && (err != nil || group > groups) {
			f.at("rewrite").invalid(byRegex.Rewrite, escape+" is not a group of the match", `refer to its groups as \1 to \9`)
		}
	}
}

func (f field) mirrors(route *networking.HTTPRoute) {
	for i, mirror := range route.Mirrors {
		f.at("mirrors").item(i).at("destination").destination(mirror.Destination)
		f.at("mirrors").item(i).at("percentage.value").percent(mirror.Percentage.GetValue())
	}
	if route.Mirror == nil {
		return
	}
	if len(route.Mirrors) > 0 {
		f.at("mirror").clashesWith("mirrors")
	}
	f.at("mirror").destination(route.Mirror)
	f.at("mirrorPercentage.value").percent(route.MirrorPercentage.GetValue())
	if whole := route.MirrorPercent; route.MirrorPercentage == nil && whole != nil { //nolint:staticcheck // deprecated, but still written
		route.MirrorPercentage = &networking.Percent{Value: float64(whole.Value)}
		f.at("mirrorPercent").percent(route.MirrorPercentage.Value)
	}
}

func (f field) cors(policy *networking.CorsPolicy) {
	if policy == nil {
		return
	}
	for i, origin := range policy.AllowOrigins {
		if _, byRegex := origin.MatchType.(*networking.StringMatch_Regex); !byRegex && origin.GetExact()+origin.GetPrefix() == "" {
			f.at("allowOrigins").item(i).invalid("", "is empty", `write an origin, or exact: "*" for any`)
		}
		f.at("allowOrigins").item(i).stringMatch(origin)
	}
	if len(policy.AllowOrigins) == 0 {
		for _, origin := range policy.AllowOrigin { //nolint:staticcheck // deprecated, but still written
			policy.AllowOrigins = append(policy.AllowOrigins, &networking.StringMatch{MatchType: &networking.StringMatch_Exact{Exact: origin}})
		}
	}
	f.at("allowMethods").headerTexts(policy.AllowMethods)
	f.at("allowHeaders").headerTexts(policy.AllowHeaders)
	f.at("exposeHeaders").headerTexts(policy.ExposeHeaders)
}

func (f field) headerTexts(texts []string) {
	for i, text := range texts {
		f.item(i).headerText(text)
	}
}
