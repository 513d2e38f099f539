package traffic

import (
	"net/http"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func TestWeights(t *testing.T) {
	routed(t, `
	http:
	- route:
		- {destination: {host: echo, subset: v1}, weight: 4}
		- {destination: {host: echo, subset: v2}, weight: 1}
		- {destination: {host: echo, subset: v3}, weight: 0}`,
	).withEachClient(t, func(t *testing.T, call client) {
		splits(t, call(), map[string]float64{"v1": 80, "v2": 20})
	})
}

func TestRouteToAnotherService(t *testing.T) {
	other := serve(t, destinationRule(versions))
	routed(t, `
	http: [{route: [{destination: {host: `+other.host+`, subset: v3}}]}]`,
	).withEachClient(t, func(t *testing.T, call client) { reaches(t, call(), "v3") })
}

func TestRouteToAnotherPort(t *testing.T) {
	s := routed(t, `
	http: [{route: [{destination: {host: echo, subset: v1, port: {number: 9090}}}]}]`)
	call := s.call(echo.Request{Protocol: echo.GRPC, Address: s.clusterIP.String() + ":8080"})
	equal(t, "protocol", reply(t, call).Protocol, "grpc")
}

func TestRewrite(t *testing.T) {
	s := routed(t, `
	http:
	- {match: [{uri: {prefix: /old/}}], rewrite: {uri: /new/, authority: elsewhere.example}, `+to("v1")+`}
	- {match: [{uri: {prefix: /user}}], rewrite: {uriRegexRewrite: {match: '^/user/(\d+)/(\w+)', rewrite: '/\2/\1'}}, `+to("v1")+`}
	- {rewrite: {uri: "/100%25/"}, `+to("v1")+`}`)
	got := reply(t, s.get("/old/a?b=c"))
	equal(t, "by prefix", got.Host+got.Path, "elsewhere.example/new/a?b=c")
	equal(t, "by regex", reply(t, s.get("/user/7/cart")).Path, "/cart/7")
	equal(t, "with percent signs", reply(t, s.get("/a")).Path, "/100%25/a")
}

func TestRedirect(t *testing.T) {
	s := routed(t, `
	http:
	- {match: [{uri: {exact: /a}}], redirect: {uri: /b, authority: new.example}}
	- {match: [{uri: {prefix: /v1/}}], redirect: {prefixRewrite: /v2/, authority: new.example, port: 81, redirectCode: 307}}
	- {match: [{uri: {exact: /tls}}], redirect: {scheme: https, authority: new.example, derivePort: FROM_PROTOCOL_DEFAULT, redirectCode: 308}}
	- {redirect: {authority: new.example, derivePort: FROM_REQUEST_PORT, redirectCode: 302}}`)
	location := func(path string, code int) string { return answers(t, s.get(path), code).Header.Get("Location") }
	equal(t, "path", location("/a", 301), "http://new.example/b")
	equal(t, "prefix and port", location("/v1/x", 307), "http://new.example:81/v2/x")
	equal(t, "scheme", location("/tls", 308), "https://new.example/tls")
	equal(t, "request's port", location("/x", 302), "http://new.example:8080/x")
}

func TestDirectResponse(t *testing.T) {
	long := strings.Repeat("100% %HOSTNAME% ", 1000) // beyond Envoy's default limit
	s := routed(t, `
	http:
	- {match: [{uri: {exact: /bytes}}], directResponse: {status: 410, body: {bytes: AAEC}}}
	- {directResponse: {status: 418, body: {string: "`+long+`"}}, headers: {response: {set: {content-type: text/tea}}}}`)
	equal(t, "bytes", answers(t, s.get("/bytes"), http.StatusGone).Body, "\x00\x01\x02")
	got := answers(t, s.get("/"), http.StatusTeapot)
	equal(t, "body is as written", got.Body == long, true)
	equal(t, "content type", got.Header.Get("Content-Type"), "text/tea")
	fails(t, s.proxyless(t))
}

func TestHeaderChanges(t *testing.T) {
	const literal = `50% %HOSTNAME% %REQ(secret)% %% %START_TIME(%s)% "{}\`
	s := routed(t, `
	http:
	- headers:
			request: {set: {a: new, literal: '`+literal+`'}, add: {b: more}, remove: [secret]}
			response: {set: {served-by: mesh}, remove: [content-type]}
		route:
		- destination: {host: echo, subset: v1}
			headers: {request: {set: {version: one, Host: inner.example}}, response: {add: {served-by: one}}}`)
	got := reply(t, s.get("/", "a", "old", "b", "some", "secret", "s"))
	for name, want := range map[string]string{"a": "new", "b": "some,more", "secret": "", "version": "one", "literal": literal} {
		equal(t, "request header "+name, strings.Join(got.Header.Values(name), ","), want)
	}
	equal(t, "host", got.Host, "inner.example")
	equal(t, "response header that is set", strings.Join(got.ResponseHeader.Values("served-by"), ","), "mesh,one")
	equal(t, "response header that is removed", got.ResponseHeader.Get("content-type"), "")
}

func TestOnlyDestinationHasTheLastWordOnHeaders(t *testing.T) {
	s := routed(t, `
	http:
	- headers: {request: {set: {set: route, removed: route}, add: {added: route}, remove: [restored]}, response: {set: {set: route}}}
		route:
		- destination: {host: echo, subset: v1}
			headers: {request: {set: {Set: own, added: own, restored: own}, remove: [removed]}, response: {set: {set: own}}}`)
	got := reply(t, s.get("/", "set", "client", "restored", "client"))
	for name, want := range map[string]string{"set": "own", "added": "own", "restored": "own", "removed": ""} {
		equal(t, "request header "+name, strings.Join(got.Header.Values(name), ","), want)
	}
	equal(t, "response header", strings.Join(got.ResponseHeader.Values("set"), ","), "own")
}

func TestCORS(t *testing.T) {
	s := routed(t, `
	http:
	- `+to("v1")+`
		corsPolicy:
			allowOrigins: [{exact: "https://a.example"}, {regex: 'https://.*\.b\.example'}]
			allowMethods: [PUT, POST]
			allowHeaders: [x-in]
			exposeHeaders: [x-out]
			allowCredentials: true
			maxAge: 1h`)
	preflight := func(origin string) http.Header {
		response := s.roundTrip(t, http.MethodOptions, header("Origin", origin, "Access-Control-Request-Method", "PUT"))
		return response.Header
	}
	allowed := preflight("https://x.b.example")
	for name, want := range map[string]string{
		"Allow-Origin": "https://x.b.example", "Allow-Methods": "PUT,POST", "Allow-Headers": "x-in", "Allow-Credentials": "true", "Max-Age": "3600",
	} {
		equal(t, name, allowed.Get("Access-Control-"+name), want)
	}
	equal(t, "a stranger's origin", preflight("https://c.example").Get("Access-Control-Allow-Origin"), "")
	actual := reply(t, s.get("/", "Origin", "https://a.example"))
	equal(t, "exposed headers", actual.ResponseHeader.Get("Access-Control-Expose-Headers"), "x-out")
}

// roundTrip is for responses that are not a backend's. It discards the body.
func (s *service) roundTrip(t *testing.T, method string, h http.Header) *http.Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+s.clusterIP.String()+":8080/", nil)
	harness.Must(t, err)
	request.Header = h
	response, err := (&http.Transport{DialContext: s.pod.DialContext, DisableKeepAlives: true}).RoundTrip(request)
	harness.Must(t, err)
	harness.Must(t, response.Body.Close())
	return response
}
