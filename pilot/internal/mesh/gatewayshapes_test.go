package mesh_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/testpki"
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

// routesOfKind is a shape with a route for each unit, whose edit gives it another backend.
func routesOfKind(name, listeners, port, route string, change func(string, ...string) edit) shape {
	return shape{
		name: name, once: append(gatewayWithPod("a/door", listeners), fairwayClass), proxies: gateways("a/door"),
		each: app(apart, port, route, object("Service", "ns-$i/spare", "clusterIP: 10.98.$ip, ports: ["+port+"]")),
		changes: []edit{
			toOne("an endpoint", newEndpoint(apart, port)), toNone("a Service that no route names", newService(port)),
			change("edit one", strings.Replace(route, "backendRefs: [{name: app-$i", "backendRefs: [{name: spare", 1)),
		},
	}
}

func tcpRouteTo(service string) string {
	return apiObject("TCPRoute", apart, "parentRefs: [{kind: ListenerSet, name: app-$i}], rules: [{backendRefs: [{name: "+service+", port: 5432}]}]")
}

const fromAll = "allowedRoutes: {namespaces: {from: All}}"

// gatewayShapes are the shapes of the Gateway API.
var gatewayShapes = []shape{
	routesOfKind("GRPCRoutes with their own hostnames", webListener, "{name: grpc, port: 80}",
		apiObject("GRPCRoute", apart, toDoor+"hostnames: [app-$i.example.com], rules: [{matches: [{method: {service: shop.Cart}}], backendRefs: [{name: app-$i, port: 80}]}]"), toOne),
	// Every server name is a filter chain of the one listener.
	routesOfKind("TLSRoutes with their own hostnames", "{name: tls, port: 443, protocol: TLS, tls: {mode: Passthrough}, "+fromAll+"}", tlsPort,
		apiObject("TLSRoute", apart, toDoor+"hostnames: [app-$i.example.com], rules: [{backendRefs: [{name: app-$i, port: 443}]}]"), toAll),
	{
		// A Gateway has at most 64 listeners, so each port comes in a ListenerSet.
		name: "TCPRoutes with their own ports", once: oneGateway, proxies: gateways("a/door"),
		each: app(apart, tcpPort, tcpRouteTo("app-$i"), object("Service", "ns-$i/spare", "clusterIP: 10.98.$ip, ports: ["+tcpPort+"]"),
			apiObject("ListenerSet", apart, "parentRef: {name: door, namespace: a}, listeners: [{name: tcp, port: 3$i, protocol: TCP}]")),
		changes: []edit{toOne("an endpoint", newEndpoint(apart, tcpPort)), toOne("edit one", tcpRouteTo("spare"))},
	},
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

// labelledPod returns a running pod whose account has the same name.
func labelledPod(id, labels string) string {
	namespace, name, _ := strings.Cut(id, "/")
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s, labels: {%s}}, spec: {serviceAccountName: %[1]s, containers: [{name: app}]}}", name, namespace, labels)
}

const (
	onDoor     = "selector: {istio: door}, "
	httpServer = `servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"]}]`
)

func httpsServer(host, secret string) string {
	return "servers: [{port: {number: 443, name: https, protocol: HTTPS}, hosts: [" + host + "], tls: {mode: SIMPLE, credentialName: " + secret + "}}]"
}

// istioGatewayShapes returns the shapes of Istio's Gateway.
func istioGatewayShapes(t *testing.T) []shape {
	ca, pod := testpki.NewAuthority(t), labelledPod("a/door", "istio: door")
	// A Secret is in the namespace of the pod, wherever its Gateway is.
	newSecret := func() string {
		pair := ca.Issue("*.example.com")
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: cert-$i, namespace: a}, stringData: {tls.crt: %q, tls.key: %q}}", pair.Cert, pair.Key)
	}
	route := func(id, gateway, host string) string {
		return object("VirtualService", id, "gateways: ["+gateway+"], hosts: ["+host+"], http: [{timeout: $vs, route: [{destination: {host: app-$i}}]}]")
	}
	// The label that tells the teams apart sorts neither first nor last.
	const team = "app: ingress, istio: ingressgateway, gateway: team-$i"
	teamGateway := func(id, labels, port string) string {
		return object("Gateway", id, "selector: {"+labels+"}, servers: [{port: {number: "+port+`, name: http, protocol: HTTP}, hosts: ["*"]}]`)
	}
	return []shape{
		{
			name: "an Istio Gateway and its pods for each team", proxies: gateways("ns-$i/door"),
			each: app(apart, httpPort, labelledPod("ns-$i/door", team), teamGateway("ns-$i/door", team, "80"), route(apart, "door", "app-$i.example.com")),
			changes: []edit{
				toNone("a replica starts", labelledPod("ns-$i/door-$v", team)),
				toOne("edit a Gateway", teamGateway("ns-$i/door", team, "80$v")), toOne("add a Gateway", teamGateway("ns-$i/new", team, "90$v")),
				toNone("add a team", labelledPod("new-$v/door", team+"-$v"), teamGateway("new-$v/door", team+"-$v", "80")),
			},
		},
		{
			name: "an Istio Gateway with an empty selector", proxies: gateways("a/door"), each: []string{labelledPod(apart, "app: app-$i")},
			once:    []string{pod, object("Gateway", "a/door", onDoor+httpServer), object("Gateway", "a/every", httpServer)},
			changes: []edit{toNone("a pod's label", labelledPod(apart, "app: app-$i, note: n$v"))},
		},
		{
			name: "VirtualServices on one Istio Gateway", once: []string{pod, object("Gateway", "a/door", onDoor+httpServer)}, proxies: gateways("a/door"),
			each: app(apart, httpPort, route(apart, "a/door", "app-$i.example.com")),
			changes: []edit{
				toOne("add one", route("ns-$i/new", "a/door", "new-$i.example.com")), toOne("edit one", route(apart, "a/door", "app-$i.example.com")),
				toOne("an endpoint", newEndpoint(apart, httpPort)),
			},
		},
		{
			name: "an Istio Gateway and a Secret for each namespace", once: []string{pod}, proxies: gateways("a/door"),
			each: app(apart, httpPort, newSecret(), route(apart, "door", "app-$i.example.com"),
				object("Gateway", "ns-$i/door", onDoor+httpsServer("app-$i.example.com", "cert-$i"))),
			changes: []edit{
				// Only the Secret is sent, but its port's listener is put together again from every server's chains.
				toAll("rotate a Secret", newSecret()), toOne("edit a route", route(apart, "door", "app-$i.example.com")),
			},
		},
	}
}
