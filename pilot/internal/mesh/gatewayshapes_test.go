package mesh_test

import (
	"fmt"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// apiObject is [object] for the Gateway API.
func apiObject(kind, id, body string) string {
	return strings.Replace(object(kind, id, body), "networking.istio.io/v1", "gateway.networking.k8s.io/v1", 1)
}

// gatewayWithPod returns a Gateway, and a pod of it that has the same name.
func gatewayWithPod(id, listeners string) []string {
	namespace, name, _ := strings.Cut(id, "/")
	return []string{
		apiObject("Gateway", id, "gatewayClassName: fairway, allowedListeners: {namespaces: {from: All}}, listeners: ["+listeners+"]"),
		fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s, labels: {%s: %[1]s}}, spec: {containers: [{name: app}]}}",
			name, namespace, gatewaystate.NameLabel),
	}
}

func gateways(id string) []simulated { return []simulated{{kind: proxy.Router, id: id}} }

const (
	fairwayClass = "{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: fairway}, spec: {controllerName: fairway.io/gateway-controller}}"
	webListener  = "{name: web, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}"
	toDoor       = "parentRefs: [{name: door, namespace: a}], "
	toApp        = "rules: [{matches: [{path: {value: /$i/$v}}], backendRefs: [{name: app-$i, port: 80}]}]"
)

var oneGateway = append(gatewayWithPod("a/door", webListener), fairwayClass)

// gatewayShapes are the shapes of the Gateway API.
var gatewayShapes = []shape{
	{
		name: "HTTPRoutes with their own hostnames", once: oneGateway, proxies: gateways("a/door"),
		each: app(apart, httpPort, apiObject("HTTPRoute", apart, toDoor+"hostnames: [app-$i.example.com], "+toApp)),
		changes: []edit{
			toOne("add one", apiObject("HTTPRoute", "ns-$i/new", toDoor+"hostnames: [new-$i.example.com], "+toApp)),
			toOne("edit one", apiObject("HTTPRoute", apart, toDoor+"hostnames: [app-$i.example.com], "+toApp)),
			toOne("an endpoint", newEndpoint(apart, httpPort)),
			toOne("a BackendTLSPolicy", apiObject("BackendTLSPolicy", apart,
				`targetRefs: [{group: "", kind: Service, name: app-$i}], validation: {hostname: v$v.example.com, wellKnownCACertificates: System}`)),
			toNone("a Service that no route names", newService(httpPort)),
			toNone("a ReferenceGrant", apiObject("ReferenceGrant", "ns-$i/new-$v", `from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: a}], to: [{group: "", kind: Service}]`)),
		},
	},
	{
		name: "HTTPRoutes on one hostname", once: oneGateway, proxies: gateways("a/door"),
		each: app(apart, httpPort, apiObject("HTTPRoute", apart, toDoor+toApp)),
		changes: []edit{
			toAll("add one", apiObject("HTTPRoute", "ns-$i/new", toDoor+toApp)), toOne("an endpoint", newEndpoint(apart, httpPort)),
		},
	},
	{
		name: "a Gateway in each namespace", once: []string{fairwayClass}, proxies: gateways("ns-$i/door"),
		each:    app(apart, httpPort, append(gatewayWithPod("ns-$i/door", webListener), apiObject("HTTPRoute", apart, "parentRefs: [{name: door}], "+toApp))...),
		changes: []edit{toOne("edit a route", apiObject("HTTPRoute", apart, "parentRefs: [{name: door}], "+toApp))},
	},
	{
		name: "a ListenerSet in each namespace", once: oneGateway, proxies: gateways("a/door"),
		each: app(apart, httpPort,
			apiObject("ListenerSet", apart, "parentRef: {name: door, namespace: a}, listeners: [{name: web, port: 80, protocol: HTTP, hostname: app-$i.example.com}]"),
			apiObject("HTTPRoute", apart, "parentRefs: [{kind: ListenerSet, name: app-$i}], "+toApp)),
		changes: []edit{
			toOne("edit a route", apiObject("HTTPRoute", apart, "parentRefs: [{kind: ListenerSet, name: app-$i}], "+toApp)),
			toAll("add one", apiObject("ListenerSet", "ns-$i/new", "parentRef: {name: door, namespace: a}, listeners: [{name: web, port: 80, protocol: HTTP, hostname: new-$i.example.com}]")),
		},
	},
	{
		name: "BackendTLSPolicies for the entries of one namespace",
		each: []string{serviceEntry(together, "app-$i.example.com", "HTTP", static), apiObject("BackendTLSPolicy", together,
			`targetRefs: [{group: networking.istio.io, kind: ServiceEntry, name: app-$i}], validation: {hostname: example.com, wellKnownCACertificates: System}`)},
		changes: []edit{toNone("add an entry", serviceEntry("a/new-$v", "new-$v.example.com", "HTTP", static))},
	},
}
