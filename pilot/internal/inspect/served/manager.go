package served

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	corsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/cors/v3"
	extauthzv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_authz/v3"
	faultv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/fault/v3"
	jwtv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/jwt_authn/v3"
	httprbacv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/rbac/v3"
	httpstatev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/set_filter_state/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	earlyv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/http/early_header_mutation/header_mutation/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/jwtauthn"
	"github.com/fairway-mesh/fairway/xds"
)

// manage runs an HTTP connection manager.
func (v visit) manage(m *hcmv3.HttpConnectionManager) {
	if v.Request == nil || len(v.TLS) > 0 {
		v.end(v.Closed(Fails, "the listener expects HTTP, and is sent something else"))
		return
	}
	v.Request = v.Request.clone()
	v.prepare(m)
	table := cmp.Or(m.GetRouteConfig(), decode[routev3.RouteConfiguration](v.Config, xds.RouteType, m.GetRds().GetRouteConfigName()))
	chosen := v.choose(table)                        // before the filters, as Envoy does
	chosen.quiet = chosen.quiet || m.GetRds() == nil // a server's only route
	for _, filter := range m.GetHttpFilters() {
		config := filter.GetTypedConfig()
		if filter.GetConfigDiscovery() != nil {
			config = decode[corev3.TypedExtensionConfig](v.Config, jwtauthn.ExtensionType, filter.GetName()).GetTypedConfig()
		}
		var end *End
		switch name, _, _ := strings.Cut(strings.TrimPrefix(filter.GetName(), "envoy.filters.http."), "|"); name {
		case "jwt_authn":
			end = v.authenticate(unpack[jwtv3.JwtAuthentication](config))
		case "rbac":
			end = v.authorize(filter.GetName(), unpack[httprbacv3.RBAC](config), func(reason string) *End { return &End{Denied, http.StatusForbidden, reason} })
		case "ext_authz":
			v.delegate(unpack[extauthzv3.ExtAuthz](config))
		case "set_filter_state":
			state := unpack[httpstatev3.Config](config)
			v.setState(state.GetOnRequestHeaders())
			v.reroute = state.GetClearRouteCache()
		case "fault":
			v.report(&chosen)
			if v.abort(unpack[faultv3.HTTPFault](chosen.route.GetTypedPerFilterConfig()[filter.GetName()]).GetAbort()) {
				return
			}
		case "cors":
			end = v.preflight(unpack[corsv3.CorsPolicy](chosen.route.GetTypedPerFilterConfig()[filter.GetName()]))
		case "grpc_stats", "grpc_web":
		case "router":
			v.report(&chosen)
			v.route(chosen)
			return
		default:
			end = &End{Verdict: Unknown, Reason: "HTTP filter " + name + " is not evaluated"}
		}
		if end != nil {
			v.end(end)
			return
		}
		if v.reroute {
			chosen, v.reroute = v.choose(table), false
		}
	}
	v.giveUp("the listener has no router")
}

const (
	forwardedFor   = "x-forwarded-for"
	forwardedProto = "x-forwarded-proto"
	clientCert     = "x-forwarded-client-cert"
	clientAddress  = "x-envoy-external-address"
)

// prepare edits the request as a manager does before it looks for a route.
func (v *visit) prepare(m *hcmv3.HttpConnectionManager) {
	headers := v.Request.Headers
	for _, extension := range m.GetEarlyHeaderMutationExtensions() {
		for _, mutation := range unpack[earlyv3.HeaderMutation](extension.GetTypedConfig()).GetMutations() {
			if names := mutation.GetRemoveOnMatch().GetKeyMatcher(); names != nil {
				maps.DeleteFunc(headers, func(name, _ string) bool { return matchString(names, name) == yes })
			} else if added := mutation.GetAppend(); added != nil {
				v.editHeaders([]*corev3.HeaderValueOption{added}, nil)
			}
		}
	}
	atEdge, hops := m.GetUseRemoteAddress().GetValue(), int(m.GetXffNumTrustedHops())
	v.findRemote(atEdge, hops)
	if atEdge {
		headers[forwardedFor] = strings.TrimPrefix(headers[forwardedFor]+","+knownAddress(v.Source), ",")
		headers[clientAddress] = knownAddress(v.remote)
	}
	if headers[forwardedProto] == "" || atEdge && hops == 0 {
		headers[forwardedProto] = "http"
		if v.secured {
			headers[forwardedProto] = "https"
		}
	}
	headers[schemeHeader] = headers[forwardedProto]
	if headers["x-request-id"] == "" || atEdge {
		headers["x-request-id"] = opaque
	}
	if m.GetForwardClientCertDetails() != hcmv3.HttpConnectionManager_ALWAYS_FORWARD_ONLY {
		delete(headers, clientCert)
		if v.peer != "" && m.GetForwardClientCertDetails() != hcmv3.HttpConnectionManager_SANITIZE {
			headers[clientCert] = opaque
		}
	}
	if v.Tunnel == nil {
		path := v.Request.path()
		if normal := normalize(path, m); normal != path {
			headers[PathHeader] = normal + headers[PathHeader][len(path):]
			v.add(Step{Stage: StageEffect, Text: "normalizes the path to " + normal})
		}
	}
}

// findRemote takes the client's address from X-Forwarded-For, past the entries of the proxies that are trusted.
func (v *visit) findRemote(atEdge bool, trusted int) {
	if !atEdge {
		trusted++
	}
	if trusted == 0 {
		return
	}
	entries := strings.FieldsFunc(v.Request.Headers[forwardedFor], func(r rune) bool { return r == ',' })
	switch i := len(entries) - trusted; {
	case v.Request.mayHaveEdited(forwardedFor):
		v.remote = netip.Addr{}
	case i < 0 && v.Outside: // those proxies would have added theirs
		v.remote = netip.Addr{}
		v.add(Step{Stage: StageEffect, Text: fmt.Sprintf("takes the caller's address from entry %d from the end of %s, which is not given", trusted, forwardedFor)})
	case i >= 0:
		if address, err := netip.ParseAddr(strings.TrimSpace(entries[i])); err == nil || strings.Contains(entries[i], opaque) {
			v.remote = address
		}
	}
}

func knownAddress(address netip.Addr) string {
	if !IsKnown(address) {
		return opaque
	}
	return address.String()
}

var (
	escapedSlashes = strings.NewReplacer("%2F", "/", "%2f", "/", "%5C", `\`, "%5c", `\`)
	escape         = regexp.MustCompile(`%[0-7][0-9a-fA-F]`)
	unreserved     = regexp.MustCompile(`^[\w.~-]$`)
	slashes        = regexp.MustCompile(`//+`)
)

func normalize(path string, m *hcmv3.HttpConnectionManager) string {
	if m.GetPathWithEscapedSlashesAction() == hcmv3.HttpConnectionManager_UNESCAPE_AND_FORWARD {
		path = escapedSlashes.Replace(path)
	}
	if m.GetNormalizePath().GetValue() {
		path = withoutDotSegments(escape.ReplaceAllStringFunc(strings.ReplaceAll(path, `\`, "/"), func(escaped string) string {
			if plain, _ := url.PathUnescape(escaped); unreserved.MatchString(plain) {
				return plain
			}
			return escaped
		}))
	}
	if m.GetMergeSlashes() {
		path = slashes.ReplaceAllString(path, "/")
	}
	return path
}

func withoutDotSegments(path string) string {
	var kept []string
	segments := strings.Split(strings.TrimPrefix(path, "/"), "/")
	for i, segment := range segments {
		if segment == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if segment != "." && segment != ".." {
			kept = append(kept, segment)
		} else if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/")
}

// A choice is the route of a request, with how it was found.
type choice struct {
	host  VirtualHost
	route Route // holds nil if end is set
	end   *End
	steps []Step
	quiet bool // its steps are not worth telling, or have been told
}

func (v *visit) choose(table *routev3.RouteConfiguration) (c choice) {
	if v.Request.mayHaveEdited(AuthorityHeader) {
		return choice{end: &End{Verdict: Unknown, Reason: "the route depends on the host" + byProvider}}
	}
	name := lower(v.Request.Headers[AuthorityHeader])
	if colon := strings.LastIndexByte(name, ':'); table.GetIgnorePortInHostMatching() && colon > strings.LastIndexByte(name, ']') {
		name = name[:colon]
	}
	found := closestHost(table, name)
	c.quiet = v.Tunnel != nil
	if found == nil {
		c.end = &End{Fails, http.StatusNotFound, "no virtual host has the name " + name}
		return c
	}
	c.host = readHost(found)
	host := c.host
	c.steps = []Step{{Stage: StageHost, Text: host.Name, Host: &host, Port: v.Port}}
	if found.GetRequireTls() == routev3.VirtualHost_ALL && v.Request.Headers[forwardedProto] != "https" {
		c.end = &End{Answered, http.StatusMovedPermanently, "redirects to HTTPS"}
		return c
	}
	for i, r := range host.Routes {
		step := Step{Stage: StageRoute, Text: r.Condition(), Host: &host, Route: i, Port: v.Port}
		result, unmet := v.matchRoute(r.GetMatch())
		switch result {
		case no:
			step.Stage, step.Text = StageSkipped, "needs "+unmet
			c.steps = append(c.steps, step)
			continue
		case maybe:
			step.Text = "may match: " + step.Text
			c.end = &End{Verdict: Unknown, Reason: "whether a route matches depends on " + v.dependsOn}
		default:
			c.route = r
		}
		c.steps = append(c.steps, step)
		return c
	}
	c.end = &End{Fails, http.StatusNotFound, "no route matches"}
	return c
}

// report adds a choice's steps, once the filters that could refuse the request or choose again have run.
func (v *visit) report(c *choice) {
	if c.quiet {
		return
	}
	c.quiet, v.steps = true, slices.Concat(v.steps, c.steps)
	for _, effect := range append(c.route.Effects(), c.route.retries()...) {
		v.addEffect(effect)
	}
}

// addEffect adds one of the last route's.
func (v *visit) addEffect(text string) {
	step := Step{Stage: StageEffect, Text: text}
	for _, earlier := range v.steps {
		if earlier.Stage == StageRoute {
			step.Host, step.Route, step.Port = earlier.Host, earlier.Route, earlier.Port
		}
	}
	v.add(step)
}

// abort ends the share of requests that a fault aborts, and reports whether that is all of them.
func (v *visit) abort(abort *faultv3.FaultAbort) (all bool) {
	share := percentOf(abort.GetPercentage())
	if abort == nil || share == 0 {
		return false
	}
	aborted := *v
	aborted.percent, v.percent = v.percent*share/100, v.percent*(100-share)/100
	aborted.end(&End{Answered, cmp.Or(int(abort.GetHttpStatus()), http.StatusOK), "an injected fault aborts it"})
	return share >= 100
}

func (r *Request) isPreflight() bool {
	return r.Headers[MethodHeader] == http.MethodOptions && r.Headers["origin"] != "" && r.Headers["access-control-request-method"] != ""
}

func (v *visit) preflight(policy *corsv3.CorsPolicy) *End {
	if policy == nil || !v.Request.isPreflight() {
		return nil
	}
	admits := func(m *matcherv3.StringMatcher) truth {
		return max(matchString(m, "*"), matchString(m, v.Request.Headers["origin"]))
	}
	if forwards := policy.GetForwardNotMatchingPreflights(); anyOf(policy.GetAllowOriginStringMatch(), admits) != yes && (forwards == nil || forwards.GetValue()) {
		return nil
	}
	return &End{Answered, http.StatusOK, "the CORS policy answers the preflight"}
}
