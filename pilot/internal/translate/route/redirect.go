package route

import (
	"net/http"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	networking "istio.io/api/networking/v1alpha3"
)

// redirectCodes lacks 301, which is both Istio's default and Envoy's zero value.
var redirectCodes = map[uint32]routev3.RedirectAction_RedirectResponseCode{
	http.StatusFound:             routev3.RedirectAction_FOUND,
	http.StatusSeeOther:          routev3.RedirectAction_SEE_OTHER,
	http.StatusTemporaryRedirect: routev3.RedirectAction_TEMPORARY_REDIRECT,
	http.StatusPermanentRedirect: routev3.RedirectAction_PERMANENT_REDIRECT,
}

func redirect(in *networking.HTTPRedirect, listenerPort uint16) *routev3.RedirectAction {
	action := &routev3.RedirectAction{
		HostRedirect: in.GetAuthority(),
		PortRedirect: redirectPort(in, uint32(listenerPort)),
		ResponseCode: redirectCodes[in.GetRedirectCode()],
	}
	if in.GetScheme() != "" {
		action.SchemeRewriteSpecifier = &routev3.RedirectAction_SchemeRedirect{SchemeRedirect: in.GetScheme()}
	}
	switch {
	case in.GetUri() != "":
		action.PathRewriteSpecifier = &routev3.RedirectAction_PathRedirect{PathRedirect: in.GetUri()}
	case in.GetPrefixRewrite() != "":
		action.PathRewriteSpecifier = &routev3.RedirectAction_PrefixRewrite{PrefixRewrite: in.GetPrefixRewrite()}
	}
	return action
}

// redirectPort returns the port to write into the new location, or zero to write none.
func redirectPort(in *networking.HTTPRedirect, listenerPort uint32) uint32 {
	const httpPort, httpsPort = 80, 443
	implied := uint32(httpPort)
	if in.GetScheme() == "https" {
		implied = httpsPort
	}

	port := in.GetPort()
	if derive, ok := in.GetRedirectPort().(*networking.HTTPRedirect_DerivePort); ok {
		port = implied
		if derive.DerivePort == networking.HTTPRedirect_FROM_REQUEST_PORT {
			port = listenerPort
		}
	}
	// The scheme's own port goes without saying, unless it must replace one in the request's Host.
	if port == implied && (in.GetAuthority() != "" || listenerPort == httpPort) {
		return 0
	}
	return port
}
