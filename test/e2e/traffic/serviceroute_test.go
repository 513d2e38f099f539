package traffic

import (
	"fmt"
	"net/http"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// onEcho returns a route of the Gateway API whose parent is the Service "echo".
func onEcho(kind, parent, rules string) object {
	return object{kind: kind, spec: `parentRefs: [{group: "", kind: Service, namespace: $NS, name: echo, ` + parent + `}]` + rules}
}

// backendRef names a port of a version's own Service.
func backendRef(version string, port int, more string) string {
	return fmt.Sprintf("{name: %s, namespace: $NS, port: %d, %s}", version, port, more)
}

func backendRefs(version string, port int) string {
	return "backendRefs: [" + backendRef(version, port, "") + "]"
}

// versionServices gives each backend a Service, as the Gateway API has no subsets.
func (s *service) versionServices() (objects []object) {
	for _, b := range s.backends {
		_, clusterIP := newPlace()
		objects = append(objects, object{kind: "Service", name: b.version, spec: fmt.Sprintf(
			`{clusterIP: %s, selector: {version: %s}, ports: [{name: http, port: %d}, {name: grpc, port: %d}, {name: tcp, port: %d}, {name: tls, port: %d}]}`,
			clusterIP, b.version, httpPort, grpcPort, tcpPort, tlsPort)})
	}
	return objects
}

func withRoutes(t *testing.T, routes ...object) *service {
	t.Helper()
	s := newService(t)
	s.apply(t, append(s.versionServices(), routes...)...)
	return s
}

func TestHTTPRouteMatches(t *testing.T) {
	v1, v2, v3 := backendRefs("v1", httpPort), backendRefs("v2", httpPort), backendRefs("v3", httpPort)
	s := withRoutes(t, onEcho("HTTPRoute", "port: 8080", `
	rules:
	- {matches: [{path: {value: /cart/}}], `+v1+`}
	- {matches: [{path: {value: /cart}, queryParams: [{name: q, value: a}]}, {path: {type: RegularExpression, value: '/(cart|id)/\d+'}}], `+v3+`}`).named("a"),
		onEcho("HTTPRoute", "sectionName: http", `
	rules:
	- {matches: [{path: {value: /cart}}], `+v3+`}
	- {matches: [{path: {value: /cart/items}}, {path: {type: Exact, value: /cart/x}}, {path: {value: /cart}, method: PUT}], `+v2+`}
	- {matches: [{path: {value: /cart}, headers: [{name: User, type: RegularExpression, value: 'a.*'}, {name: user, value: ignored}]}], `+v2+`}`).named("b"))
	for path, want := range map[string]string{
		"/cart": "v1", "/cart/": "v1", "/cart/7": "v1", "/cart/itemsx": "v1", "/cart/x/y": "v1", "/cart?q=b": "v1",
		"/cart/items/1": "v2", "/cart/x": "v2", "/cart?q=a": "v3", "/id/7": "v3",
	} {
		equal(t, path, reply(t, s.get(path)).Name, want)
	}
	equal(t, "a header before a query", reply(t, s.get("/cart?q=a", "user", "ann")).Name, "v2")
	equal(t, "a method before a query", reply(t, s.call(echo.Request{Method: http.MethodPut, Path: "/cart?q=a"})).Name, "v2")
	answers(t, s.get("/carts"), http.StatusNotFound)
	awaitAll(t, s.proxyless(t), "v1", "v2", "v3") // another port
	s.AwaitLog(t, `HTTPRoute.*`+s.namespace+`/b.*spec\.rules\[0\].*loses traffic`)
}

func TestRoutesOfProxylessClients(t *testing.T) {
	v1, v2, v3 := backendRefs("v1", grpcPort), backendRefs("v2", grpcPort), backendRefs("v3", grpcPort)
	for kind, rules := range map[string]string{
		"HTTPRoute": `
	- {matches: [{path: {value: /fairway.test.Echo}, headers: [{name: case, value: service}]}], ` + v2 + `}
	- {matches: [{path: {value: /fairway.test.Echo/Echo}, headers: [{name: case, value: method}]}], ` + v3 + `}
	- {matches: [{path: {value: /fairway.test}}], ` + v3 + `}`,
		"GRPCRoute": `
	- {matches: [{method: {service: fairway.test.Echo}, headers: [{name: case, value: service}]}], ` + v2 + `}
	- {matches: [{method: {type: RegularExpression, method: '^E.*o$'}, headers: [{name: case, value: method}]}], ` + v3 + `}
	- {matches: [{method: {service: fairway.test}}, {method: {method: Ech}}], ` + v3 + `}`,
	} {
		t.Run(kind, func(t *testing.T) {
			s := withRoutes(t, onEcho(kind, "port: 9090", "\n\trules:"+rules+`
	- {matches: [{headers: [{name: case, value: half}]}], backendRefs: [`+backendRef("v2", grpcPort, "")+`, {name: absent, port: 1}]}
	- {matches: [{headers: [{name: case, value: lost}]}], backendRefs: [{name: absent, port: 1}]}
	- {`+v1+`}`))
			for name, call := range map[string]echo.Call{"envoy": s.call(echo.Request{Protocol: echo.GRPC}), "grpc": s.proxyless(t)} {
				t.Run(name, func(t *testing.T) {
					reaches(t, call, "v1")
					reaches(t, withMetadata(call, "case", "service"), "v2")
					reaches(t, withMetadata(call, "case", "method"), "v3")
					splits(t, withMetadata(call, "case", "half"), map[string]float64{"v2": 50, failed: 50})
					if kind == "GRPCRoute" {
						failsWith(t, withMetadata(call, "case", "lost"), codes.Unavailable)
					}
				})
			}
		})
	}
}

func TestWhichRoutesOfAServiceApply(t *testing.T) {
	route := func(kind, version string) object {
		return onEcho(kind, "port: 9090", "\n\trules: [{"+backendRefs(version, grpcPort)+"}]")
	}
	rival := func(host, version string) object {
		return virtualService(`{hosts: ["` + host + `"], http: [{route: [{destination: {host: ` + version + `}}]}]}`)
	}
	for name, c := range map[string]struct {
		objects []object
		loser   string
	}{
		"a consumer's own":       {objects: []object{route("GRPCRoute", "v1"), route("HTTPRoute", "v2").in(clientNamespace)}},
		"not another consumer's": {objects: []object{route("HTTPRoute", "v2"), route("HTTPRoute", "v1").in("bystander")}},
		"a consumer's only on its port": {objects: []object{
			route("HTTPRoute", "v2"), onEcho("HTTPRoute", "port: 8080", "\n\trules: [{"+backendRefs("v1", httpPort)+"}]").in(clientNamespace),
		}},
		"gRPC before HTTP":       {[]object{route("HTTPRoute", "v1"), route("GRPCRoute", "v2")}, "has no effect on port 9090"},
		"a VirtualService first": {[]object{route("HTTPRoute", "v1"), rival("echo", "v2")}, "has no effect: VirtualService"},
		"but not by a wildcard":  {objects: []object{route("HTTPRoute", "v2"), rival("*.$NS.svc.cluster.local", "v1")}},
	} {
		t.Run(name, func(t *testing.T) {
			s := withRoutes(t, c.objects...)
			reaches(t, s.call(echo.Request{Protocol: echo.GRPC}), "v2")
			reaches(t, s.proxyless(t), "v2")
			if c.loser != "" {
				s.AwaitLog(t, `HTTPRoute.*`+s.namespace+`.*`+c.loser)
			}
		})
	}
}

func TestConnectionRoutesOfAService(t *testing.T) {
	s := withRoutes(t,
		onEcho("TCPRoute", "port: 7000", "\n\trules: [{backendRefs: ["+backendRef("v2", tcpPort, "weight: 3")+", {name: absent, port: 1}]}]"),
		onEcho("TLSRoute", "", "\n\thostnames: [\"*.example.com\"]\n\trules: [{"+backendRefs("v1", tlsPort)+"}]").named("a"),
		onEcho("TLSRoute", "", "\n\thostnames: [pay.example.com]\n\trules: [{"+backendRefs("v3", tlsPort)+"}]").named("b"))
	settlesOn(t, s.call(echo.Request{Protocol: echo.TLS, Host: "pay.example.com"}), "v3")
	reaches(t, s.call(echo.Request{Protocol: echo.TLS, Host: "www.example.com"}), "v1")
	awaitAll(t, s.call(echo.Request{Protocol: echo.TCP}), "v2")
	splits(t, s.call(echo.Request{Protocol: echo.TCP}), map[string]float64{"v2": 75, failed: 25})
}
