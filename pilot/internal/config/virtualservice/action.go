package virtualservice

import (
	"cmp"
	"net/http"

	"google.golang.org/protobuf/types/known/durationpb"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

func compileAction(rule *networking.HTTPRoute) *routemodel.Action {
	action := &routemodel.Action{Edits: compileEdits(rule.GetHeaders()), Fault: compileFault(rule.GetFault()), CORS: compileCORS(rule.GetCorsPolicy())}
	switch response := rule.GetDirectResponse(); {
	case rule.GetRedirect() != nil:
		action.Redirect = compileRedirect(rule.GetRedirect())
	case response != nil:
		action.Respond = &routemodel.Response{Status: int(response.GetStatus()), Text: response.GetBody().GetString_(), Bytes: response.GetBody().GetBytes()}
	default:
		action.Forward = compileForward(rule)
		action.Edits.Host = cmp.Or(rule.GetRewrite().GetAuthority(), action.Edits.Host)
		// As in Istio, a lone destination has the last word on every header but Host. Among several, the rule has.
		if backends := action.Forward.Backends; len(backends) == 1 {
			host := cmp.Or(action.Edits.Host, backends[0].Edits.Host)
			action.Edits, backends[0].Edits = action.Edits.Then(backends[0].Edits), routemodel.Edits{}
			action.Edits.Host = host
		}
	}
	return action
}

func compileForward(rule *networking.HTTPRoute) *routemodel.Forward {
	forward := &routemodel.Forward{Timeout: duration(rule.GetTimeout()), Retry: compileRetry(rule.GetRetries()), Mirrors: compileMirrors(rule)}
	for _, s := range receiving(rule.GetRoute()) {
		backend := compileBackend(s)
		backend.Edits = compileEdits(s.GetHeaders())
		forward.Backends = append(forward.Backends, backend)
	}
	switch rewrite, regex := rule.GetRewrite(), rule.GetRewrite().GetUriRegexRewrite(); {
	case regex != nil:
		forward.Path = routemodel.PathRewrite{Kind: routemodel.ReplaceRegex, Pattern: regex.GetMatch(), Value: regex.GetRewrite()}
	case rewrite.GetUri() != "":
		forward.Path = routemodel.PathRewrite{Kind: routemodel.ReplaceMatched, Value: rewrite.GetUri()}
	}
	return forward
}

func compileMirrors(rule *networking.HTTPRoute) (mirrors []routemodel.Mirror) {
	written := rule.GetMirrors()
	if rule.GetMirror() != nil {
		written = []*networking.HTTPMirrorPolicy{{Destination: rule.GetMirror(), Percentage: rule.GetMirrorPercentage()}}
	}
	for _, mirror := range written {
		percent := 100.0
		if mirror.GetPercentage() != nil {
			percent = mirror.GetPercentage().GetValue()
		}
		if percent > 0 {
			mirrors = append(mirrors, routemodel.Mirror{Destination: compileDestination(mirror.GetDestination()), Percent: percent})
		}
	}
	return mirrors
}

func compileRedirect(in *networking.HTTPRedirect) *routemodel.Redirect {
	redirect := &routemodel.Redirect{
		Status: cmp.Or(int(in.GetRedirectCode()), http.StatusMovedPermanently), Scheme: in.GetScheme(), Host: in.GetAuthority(), Port: uint16(in.GetPort()),
	}
	if derive, ok := in.GetRedirectPort().(*networking.HTTPRedirect_DerivePort); ok {
		redirect.DerivedPort = routemodel.SchemePort
		if derive.DerivePort == networking.HTTPRedirect_FROM_REQUEST_PORT {
			redirect.DerivedPort = routemodel.ListenerPort
		}
	}
	switch {
	case in.GetUri() != "":
		redirect.Path = routemodel.PathRewrite{Kind: routemodel.ReplacePath, Value: in.GetUri()}
	case in.GetPrefixRewrite() != "":
		redirect.Path = routemodel.PathRewrite{Kind: routemodel.ReplaceMatched, Value: in.GetPrefixRewrite()}
	}
	return redirect
}

func compileCORS(in *networking.CorsPolicy) *routemodel.CORS {
	if in == nil {
		return nil
	}
	cors := &routemodel.CORS{
		Methods: in.GetAllowMethods(), Headers: in.GetAllowHeaders(), ExposeHeaders: in.GetExposeHeaders(),
		ForwardUnmatched: in.GetUnmatchedPreflights() != networking.CorsPolicy_IGNORE,
	}
	for _, origin := range in.GetAllowOrigins() {
		cors.Origins = append(cors.Origins, compileString(origin))
	}
	if in.GetAllowCredentials() != nil {
		cors.Credentials = new(in.GetAllowCredentials().GetValue())
	}
	if in.GetMaxAge() != nil {
		cors.MaxAge = new(duration(in.GetMaxAge()))
	}
	return cors
}

func duration(d *durationpb.Duration) routemodel.Duration { return routemodel.Duration(d.AsDuration()) }
