package route

import (
	"net/http"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

// redirectCodes lacks 301, which is Envoy's zero value.
var redirectCodes = map[int]routev3.RedirectAction_RedirectResponseCode{
	http.StatusFound:             routev3.RedirectAction_FOUND,
	http.StatusSeeOther:          routev3.RedirectAction_SEE_OTHER,
	http.StatusTemporaryRedirect: routev3.RedirectAction_TEMPORARY_REDIRECT,
	http.StatusPermanentRedirect: routev3.RedirectAction_PERMANENT_REDIRECT,
}

func redirect(in *routemodel.Redirect, c Context) *routev3.RedirectAction {
	action := &routev3.RedirectAction{HostRedirect: in.Host, PortRedirect: uint32(redirectPort(in, c)), ResponseCode: redirectCodes[in.Status]}
	if in.Scheme != "" {
		action.SchemeRewriteSpecifier = &routev3.RedirectAction_SchemeRedirect{SchemeRedirect: in.Scheme}
	}
	switch path := in.Path; path.Kind {
	case routemodel.ReplacePath:
		action.PathRewriteSpecifier = &routev3.RedirectAction_PathRedirect{PathRedirect: path.Value}
	case routemodel.ReplaceMatched:
		action.PathRewriteSpecifier = &routev3.RedirectAction_PrefixRewrite{PrefixRewrite: path.Value}
	case routemodel.ReplaceRegex:
		action.PathRewriteSpecifier = &routev3.RedirectAction_RegexRewrite{RegexRewrite: substitution(path.Pattern, path.Value)}
	}
	return action
}

// redirectPort returns the port to write into the new location, or zero to write none.
func redirectPort(in *routemodel.Redirect, c Context) uint16 {
	implied := wellKnownPort(in.Scheme == "https" || in.Scheme == "" && c.TLS)
	port := in.Port
	switch in.DerivedPort {
	case routemodel.SchemePort:
		port = implied
	case routemodel.ListenerPort:
		port = c.Port
	}
	// The scheme's own port goes without saying, unless it must replace one in the request's Host.
	if port == implied && (in.Host != "" || c.Port == wellKnownPort(c.TLS)) {
		return 0
	}
	return port
}

func wellKnownPort(secure bool) uint16 {
	const httpPort, httpsPort = 80, 443
	if secure {
		return httpsPort
	}
	return httpPort
}
