package traffic

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

var toV1 = backendRefs("v1", httpPort)

func httpRoute(rules string) object { return onEcho("HTTPRoute", "port: 8080", "\n\trules:"+rules) }

// under returns a rule for a path prefix.
func under(prefix, settings string) string {
	return "\n\t- {matches: [{path: {value: " + prefix + "}}], " + settings + "}"
}

func TestHTTPRoutePaths(t *testing.T) {
	replace := func(with string) string {
		return `{path: {type: ReplacePrefixMatch, replacePrefixMatch: "` + with + `"}}`
	}
	cases := []struct {
		prefix, filter string
		paths          map[string]string
	}{
		{"/a", replace("/x/"), map[string]string{"/a": "/x", "/a/": "/x/", "/a/b?c=d": "/x/b?c=d"}},
		{"/b.c/", replace(""), map[string]string{"/b.c": "/", "/b.c/": "/", "/b.c?d": "/?d", "/b.c/d": "/d"}},
		{"/d", `{path: {type: ReplaceFullPath, replaceFullPath: /100%25}}`, map[string]string{"/d/e?f": "/100%25?f"}},
		{"/", replace("/x"), map[string]string{"/": "/x/", "/e": "/x/e"}},
	}
	var rewrites, redirects string
	for _, c := range cases {
		rewrites += under(c.prefix, "filters: [{type: URLRewrite, urlRewrite: "+c.filter+"}], "+toV1)
		redirects += under(c.prefix, "filters: [{type: RequestRedirect, requestRedirect: "+c.filter+"}]")
	}
	rewriting, redirecting := withRoutes(t, httpRoute(rewrites)), withRoutes(t, httpRoute(redirects))
	for _, c := range cases {
		for from, want := range c.paths {
			equal(t, "rewrite of "+from, reply(t, rewriting.get(from)).Path, want)
			location := answers(t, redirecting.get(from), http.StatusFound).Header.Get("Location")
			equal(t, "redirect of "+from, location, "http://"+redirecting.host+":8080"+want)
		}
	}
}

func TestHTTPRouteRedirects(t *testing.T) {
	redirect := func(prefix, settings string) string {
		return under(prefix, "filters: [{type: RequestRedirect, requestRedirect: {hostname: new.example, "+settings+"}}]")
	}
	s := withRoutes(t, httpRoute(redirect("/a", "statusCode: 301")+redirect("/b", "statusCode: 303, scheme: https")+
		redirect("/c", "statusCode: 307, port: 80")+redirect("/d", "statusCode: 308, scheme: https, port: 80")))
	location := func(path string, code int) string { return answers(t, s.get(path), code).Header.Get("Location") }
	equal(t, "the listener's port", location("/a", 301), "http://new.example:8080/a")
	equal(t, "the scheme's port", location("/b", 303), "https://new.example/b")
	equal(t, "a port that goes without saying", location("/c", 307), "http://new.example/c")
	equal(t, "a port that does not", location("/d", 308), "https://new.example:80/d")
}

func TestHTTPRouteHeaders(t *testing.T) {
	own := func(version string) string {
		return backendRef(version, httpPort, `filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: A, value: `+version+`}], add: [{name: b, value: last}]}}]`)
	}
	s := withRoutes(t, httpRoute(`
	- filters:
		- {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: a, value: rule}, {name: c, value: 5%}], add: [{name: b, value: rule}], remove: [Secret]}}
		- {type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: served-by, value: mesh}], remove: [content-type]}}
		- {type: URLRewrite, urlRewrite: {hostname: inner.example}}
		backendRefs: [`+own("v1")+", "+own("v2")+`]`))
	for _, version := range []string{"v1", "v2"} {
		got := harness.AwaitBackend(t, version, s.get("/", "a", "old", "b", "first", "secret", "s"))
		for name, want := range map[string]string{"a": version, "b": "first,rule,last", "c": "5%", "secret": ""} {
			equal(t, "request header "+name, strings.Join(got.Header.Values(name), ","), want)
		}
		equal(t, "host", got.Host, "inner.example")
		equal(t, "response headers", got.ResponseHeader.Get("served-by")+got.ResponseHeader.Get("content-type"), "mesh")
	}
}

func TestHTTPRouteCORS(t *testing.T) {
	s := withRoutes(t, httpRoute(under("/", toV1+`, filters: [{type: CORS, cors: {
			allowOrigins: ["https://a.example:443", "https://*.b.example"], allowMethods: ["*"], allowHeaders: ["*"], allowCredentials: true}}]`)))
	preflight := func(origin string) http.Header {
		return s.roundTrip(t, http.MethodOptions, header("Origin", origin, "Access-Control-Request-Method", "PUT", "Access-Control-Request-Headers", "x-in")).Header
	}
	for _, origin := range []string{"https://a.example", "https://x.y.b.example"} {
		for name, want := range map[string]string{
			"Allow-Origin": origin, "Allow-Methods": "PUT", "Allow-Headers": "x-in", "Allow-Credentials": "true", "Max-Age": "5",
		} {
			equal(t, name, preflight(origin).Get("Access-Control-"+name), want)
		}
	}
	for _, origin := range []string{"https://b.example", "https://xb.example", "http://a.example", "https://x.b.example:8443"} {
		got := preflight(origin)
		equal(t, origin, got.Get("Access-Control-Allow-Origin"), "")
		equal(t, "the backend's answer to "+origin, got.Get("Content-Type"), "")
	}
}

func TestHTTPRouteResilience(t *testing.T) {
	s := newService(t)
	script := s.addScripted(t)
	toScripted := backendRefs("scripted", httpPort)
	mirror := func(version, settings string) string {
		return "{type: RequestMirror, requestMirror: {backendRef: " + backendRef(version, httpPort, "") + ", " + settings + "}}"
	}
	s.apply(t, append(s.versionServices(), httpRoute(
		under("/retried", "retry: {attempts: 2, codes: [503]}, "+toScripted)+
			under("/other-code", "retry: {attempts: 2, codes: [500]}, "+toScripted)+
			under("/each", "retry: {attempts: 1}, timeouts: {backendRequest: 1s}, "+toScripted)+
			under("/whole", "timeouts: {request: 100ms}, "+toV1)+
			under("/backend", "timeouts: {request: 0s, backendRequest: 100ms}, "+toV1)+
			under("/mirrored", "filters: ["+mirror("absent", "")+", "+mirror("scripted", "fraction: {numerator: 7, denominator: 7}")+"], "+toV1)))...)

	reply(t, s.get("/retried", "id", "a", "fail", "2"))
	answers(t, s.get("/retried", "id", "b", "fail", "3"), http.StatusServiceUnavailable)
	answers(t, s.get("/other-code", "id", "c", "fail", "1"), http.StatusServiceUnavailable)
	reply(t, s.get("/each", "id", "d", "hang", "1"))
	equal(t, "attempts", fmt.Sprint(script.count("a"), script.count("b"), script.count("c"), script.count("d")), "3 3 1 2")
	answers(t, s.get("/whole?delay=1m"), http.StatusGatewayTimeout)
	answers(t, s.get("/backend?delay=1m"), http.StatusGatewayTimeout)
	reaches(t, s.get("/mirrored", "id", "e"), "v1")
	harness.Eventually(t, "ten copies", func() error {
		if copies := script.count("e"); copies != 10 {
			return fmt.Errorf("got %d", copies)
		}
		return nil
	})
}

func TestFaultyHTTPRulesFailAlone(t *testing.T) {
	s := withRoutes(t, httpRoute(under("/", toV1)).named("good"), httpRoute(
		under("/auth", "filters: [{type: ExternalAuth, externalAuth: {protocol: HTTP, backendRef: {name: v2, port: 8080}, http: {}}}], "+toV1)+
			under("/extension", "filters: [{type: ExtensionRef, extensionRef: {group: example.com, kind: Limit, name: a}}], "+toV1)+
			under("/session", "sessionPersistence: {type: Cookie}, "+toV1)+
			under("/header", `filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: a, value: "b\r\nc: d"}], remove: [host]}}], `+toV1)+
			under("/none", "backendRefs: []")+
			under("/half", "backendRefs: ["+backendRef("v2", httpPort, "")+", {name: absent, port: 1}]")+`
	- {matches: [{path: {type: RegularExpression, value: "(?!a)"}}, {path: {value: /regex}}], `+toV1+`}`+
			under("/sound", backendRefs("v3", httpPort))))
	for _, path := range []string{"/auth", "/extension", "/session", "/header", "/none", "/regex"} {
		answers(t, s.get(path), http.StatusInternalServerError)
	}
	reaches(t, s.get("/"), "v1")
	reaches(t, s.get("/sound"), "v3")
	splits(t, failingOnlyWith(t, s.get("/half"), http.StatusInternalServerError), map[string]float64{"v2": 50, failed: 50})
	s.AwaitLog(t, `HTTPRoute.*`+s.namespace+`.*spec\.rules\[6\]\.matches\[0\]\.path\.value`)
}

func failingOnlyWith(t *testing.T, call echo.Call, code int) echo.Call {
	return func(ctx context.Context) (echo.Reply, error) {
		got, err := call(ctx)
		if response, ok := errors.AsType[*echo.StatusError](err); err != nil && (!ok || response.Code != code) {
			t.Errorf("got error %v, want status %d", err, code)
		}
		return got, err
	}
}
