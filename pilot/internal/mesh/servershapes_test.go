package mesh_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

// serverShapes returns the shapes in which one Gateway has many servers, or one server many hosts.
func serverShapes(t *testing.T) []shape {
	pair := testpki.NewAuthority(t).Issue("*.example.com")
	secret := func(namespace string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: cert, namespace: %s}, stringData: {tls.crt: %q, tls.key: %q}}", namespace, pair.Cert, pair.Key)
	}
	door := func(servers string) string { return object("Gateway", "a/door", onDoor+"servers: ["+servers+"]") }
	withDoor := func(servers string) []string {
		return []string{labelledPod("a/door", "istio: door"), secret("a"), door(servers)}
	}
	https := func(name, hosts string) string {
		return "{port: {number: 443, name: " + name + ", protocol: HTTPS}, hosts: [" + hosts + "], tls: {mode: SIMPLE, credentialName: cert}}"
	}
	httpRoute := func(host string) string {
		return object("VirtualService", apart, "gateways: [a/door], hosts: ["+host+"], http: [{match: [{uri: {prefix: /$i/$v}}], route: [{destination: {host: app-$i}}]}]")
	}
	const ownHost = "app-$i.example.com"
	serverEach := "<<" + https("https-$i", ownHost) + ">>"
	wildcard := func(name string) string {
		return "{name: " + name + `, port: 443, protocol: HTTPS, hostname: "*.` + name + `.ns-$i.example.com", tls: {certificateRefs: [{name: cert}]}}`
	}
	listenerSet := func(id string, listeners ...string) string {
		return apiObject("ListenerSet", id, "parentRef: {name: door, namespace: a}, listeners: ["+strings.Join(listeners, ", ")+"]")
	}
	tcpServers := func(host string) string {
		return "<<{port: {number: 3$i, name: tcp-$i, protocol: TCP}, hosts: [" + host + `]}>>, {port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"]}`
	}
	tcpShape := func(name, host, match string) shape {
		route := func(service string) string {
			return object("VirtualService", apart, "gateways: [a/door], hosts: ["+host+"], tcp: [{"+match+"route: [{destination: {host: "+service+"}}]}]")
		}
		return shape{
			name: name, once: withDoor(tcpServers(host)), proxies: gateways("a/door"),
			each:    app(apart, tcpPort, route("app-$i"), object("Service", "ns-$i/spare", "clusterIP: 10.98.$ip, ports: ["+tcpPort+"]")),
			changes: []edit{toOne("edit a route", route("spare"))},
		}
	}
	return []shape{
		{
			name: "an Istio server for each host", once: withDoor(serverEach), proxies: gateways("a/door"), each: app(apart, httpPort, httpRoute(ownHost)),
			changes: []edit{toOne("edit a route", httpRoute(ownHost)), toAll("add a server", door(serverEach+", "+https("new", "new-$v.example.com")))},
		},
		{
			name: "an Istio server with many hosts", once: withDoor(https("https", "<<"+ownHost+">>")), proxies: gateways("a/door"),
			each:    app(apart, httpPort, httpRoute(ownHost)),
			changes: []edit{toOne("edit a route", httpRoute(ownHost)), toAll("add a host", door(https("https", "<<"+ownHost+">>, new-$v.example.com")))},
		},
		{
			name: "an Istio server for each namespace", once: withDoor("<<" + https("https-$i", "ns-$i/"+ownHost) + ">>"), proxies: gateways("a/door"),
			each: app(apart, httpPort, httpRoute(`"*"`)), changes: []edit{toOne("edit a route", httpRoute(`"*"`))},
		},
		{
			// With four each, even the smaller mesh has too many servers for each to list all the others.
			name: "ListenerSets with HTTPS wildcards", once: oneGateway, proxies: gateways("a/door"),
			each:    []string{secret("ns-$i"), listenerSet(apart, wildcard("a"), wildcard("b"), wildcard("c"), wildcard("d"))},
			changes: []edit{toAll("add one", listenerSet("ns-$i/new", wildcard("new")))},
		},
		tcpShape("Istio TCP servers told apart by port", `"*"`, "match: [{port: 3$i}], "),
		tcpShape("Istio TCP servers told apart by host", ownHost, ""),
	}
}
