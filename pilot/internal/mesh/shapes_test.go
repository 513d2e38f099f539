package mesh_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/xds"
)

// This file lists the shapes of TestCostFollowsTheChange. See [shape] for the templates.

// Most shapes have an application for each unit: either each in a namespace of its own, or all in one.
const (
	apart    = "ns-$i/app-$i"
	together = "a/app-$i"
	httpPort = "{name: http, port: 80}"
	// Every application has the first label, so an index of selectors must look further.
	appLabels = "a-team: shop, app: app-$i, z-tier: web"
)

func appService(id, port string) string {
	return object("Service", id, "clusterIP: 10.96.$ip, selector: {"+appLabels+"}, ports: ["+port+"]")
}

func appPod(id, moreLabels string) string {
	namespace, name, _ := strings.Cut(id, "/")
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s, labels: {%s, security.istio.io/tlsMode: istio, %s}},
  spec: {serviceAccountName: %[1]s, nodeName: node-$i, containers: [{name: app}]},
  status: {phase: Running, podIP: 10.1.$ip, conditions: [{type: Ready, status: "True"}]}}`, name, namespace, appLabels, moreLabels)
}

func appSlice(id, port, endpoints string) string {
	namespace, name, _ := strings.Cut(id, "/")
	return fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
  metadata: {name: %s, namespace: %s, labels: {kubernetes.io/service-name: %[1]s}}, ports: [%[3]s], endpoints: [%s]}`, name, namespace, port, endpoints)
}

const podEndpoint = "{addresses: [10.1.$ip], targetRef: {kind: Pod, name: app-$i}}"

// app returns a Service with one pod, and some more manifests.
func app(id, port string, more ...string) []string {
	return append(more, appService(id, port), appPod(id, ""), appSlice(id, port, podEndpoint))
}

func newEndpoint(id, port string) string {
	return appSlice(id, port, podEndpoint+", {addresses: [10.1$v.$ip]}")
}

func newService(port string) string {
	return object("Service", "ns-$i/new-$v", "clusterIP: 10.97.0.$v, ports: ["+port+"]")
}

func serviceEntry(id, hosts, protocol, more string) string {
	port := map[string]int{"HTTP": 80, "TLS": 443, "TCP": 5432}[protocol]
	return object("ServiceEntry", id, fmt.Sprintf("hosts: [%s], ports: [{name: main, number: %d, protocol: %s}], %s", hosts, port, protocol, more))
}

func namespaceWith(name, labels string) string {
	return "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + ", labels: {" + labels + "}}}"
}

func sidecars(id string) []simulated { return []simulated{{kind: proxy.Sidecar, id: id}} }

const (
	static   = "resolution: STATIC, endpoints: [{address: 192.0.2.$v}]"
	private  = "exportTo: ['.'], "
	pool     = "trafficPolicy: {connectionPool: {tcp: {maxConnections: $v}}}"
	jwtRule  = "jwtRules: [{issuer: 'https://id.example', audiences: [a$v]}]"
	tlsPort  = "{name: tls, port: 443}"
	tcpPort  = "{name: tcp, port: 5432}"
	appHost  = "app-$i.ns-$i.svc.cluster.local"
	selector = "selector: {matchLabels: {" + appLabels + "}}, "
)

var (
	scoped    = []string{object("Sidecar", "istio-system/default", `egress: [{hosts: ["./*", "shared/*"]}]`)}
	oneClient = sidecars("a/client")
	ztunnels  = []simulated{{proxy.Ztunnel, "istio-system/node-0", map[string][]string{ambientapi.AddressType: nil}}}
	appRoute  = object("VirtualService", apart, "hosts: [app-$i], http: [{timeout: $vs, route: [{destination: {host: app-$i}}]}]")
)

var (
	appTelemetry   = telemetryOf(apart, selector+"tracing: [{providers: [{name: otlp}], randomSamplingPercentage: $v}]")
	appProxyConfig = proxyConfigOf(apart, selector+"concurrency: $v")
	delegate       = object("VirtualService", "ns-$i/routes", "http: [{timeout: $vs, route: [{destination: {host: web}}]}]")
)

// edited is a shape with a manifest for each unit besides base, whose edit one proxy is sent.
func edited(name string, once, base []string, proxies []simulated, manifest string, more ...edit) shape {
	return shape{name: name, once: once, each: append(base, manifest), proxies: proxies, changes: append(more, toOne("edit one", manifest))}
}

// originationShape has a valid Secret, or no rule's check would go on to its pods.
func originationShape(t *testing.T) shape {
	roots := fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: roots, namespace: a}, stringData: {ca.crt: %q}}", testpki.NewAuthority(t).Cert)
	rule := object("DestinationRule", together,
		"host: web, workloadSelector: {matchLabels: {"+appLabels+"}}, trafficPolicy: {tls: {mode: SIMPLE, credentialName: roots, sni: v$v.example}}")
	s := edited("DestinationRules that give Secrets to sidecars", []string{web, roots}, []string{appPod(together, "")}, sidecars(together), rule,
		toNone("a pod with new labels", appPod("a/new-$v", "hash: h$v")))
	s.verified = true
	return s
}

var shapes = []shape{
	// Services.
	{name: "scoped sidecars", once: scoped, each: app(apart, httpPort), proxies: sidecars(apart), changes: []edit{
		toOne("an endpoint", newEndpoint(apart, httpPort)), toOne("add a Service", newService(httpPort)),
		toOne("a route", appRoute), toNone("a pod's label", appPod(apart, "note: n$v")),
	}},
	{
		name: "a Sidecar that lists many namespaces", once: []string{object("Sidecar", "a/own", `egress: [{hosts: [<<"ns-$i/*">>]}]`)},
		each: app(apart, httpPort), proxies: oneClient, changes: []edit{toOne("an endpoint", newEndpoint(apart, httpPort))},
	},
	{name: "unscoped sidecars in many namespaces", each: app(apart, httpPort), proxies: sidecars(apart), changes: []edit{
		toAll("an endpoint", newEndpoint(apart, httpPort)), toAll("a route", appRoute),
		toOne("a private route", object("VirtualService", "ns-$i/own", private+"hosts: [app-$i], http: [{timeout: 1$vs, route: [{destination: {host: app-$i}}]}]")),
		toOne("a private entry", serviceEntry("ns-$i/db", "db-$i.example.com", "TCP", private+"addresses: [240.0.$ip], "+static)),
	}},
	{
		name: "a Telemetry and a ProxyConfig for each workload", config: providers + "defaultProviders: {accessLogging: [records]}", proxies: sidecars(apart),
		once: append([]string{web, webSlice("one", "10.2.0.1")}, scoped...), each: app(apart, httpPort, appTelemetry, appProxyConfig),
		changes: []edit{
			toOne("a Telemetry", appTelemetry), toNone("a ProxyConfig", appProxyConfig), toOne("an endpoint", newEndpoint(apart, httpPort)),
			toAll("the collector's endpoint", webSlice("one", "10.2.0.$v")),
		},
	},
	{name: "Services in one namespace", each: app(together, httpPort), proxies: oneClient, changes: []edit{
		toOne("an endpoint", newEndpoint(together, httpPort)), toNone("the namespace's label", namespaceWith("a", "note: n$v")),
	}},
	{
		name: "headless Services", once: scoped, proxies: sidecars(apart),
		each:    []string{object("Service", apart, "clusterIP: None, ports: ["+tcpPort+"]"), appPod(apart, ""), appSlice(apart, tcpPort, podEndpoint)},
		changes: []edit{toOne("an endpoint", newEndpoint(apart, tcpPort))},
	},
	{
		name: "one Service without a selector over every proxy", each: []string{appPod(together, "")}, proxies: sidecars(together),
		once:    []string{object("Service", "a/all", "clusterIP: 10.97.0.1, ports: ["+httpPort+"]"), appSlice("a/all", httpPort, "<<"+podEndpoint+">>")},
		changes: []edit{toAll("an endpoint", appSlice("a/all", httpPort, "<<"+podEndpoint+">>, {addresses: [10.2.0.$v]}"))},
	},
	{
		name: "one Service with many ports", proxies: oneClient,
		once:    []string{object("Service", "a/all", "clusterIP: 10.97.0.1, ports: [<<{name: tcp-$i, port: 2$i}>>]")},
		changes: []edit{toAll("an endpoint", appSlice("a/all", "<<{name: tcp-$i, port: 2$i}>>", "{addresses: [10.2.0.$v]}"))},
	},
	edited("ExternalName Services", scoped, app(apart, httpPort, object("Service", "ns-$i/alias", "type: ExternalName, externalName: "+appHost)), sidecars(apart), appRoute),
	{
		name: "discovery selectors", config: "discoverySelectors: [{matchLabels: {mesh: in}}]", proxies: sidecars(apart),
		once: append([]string{namespaceWith("istio-system", "mesh: in")}, scoped...),
		each: app(apart, httpPort, namespaceWith("ns-$i", "mesh: in"), serviceEntry("ns-$i/api", "api-$i.example.com", "HTTP", static)),
		changes: []edit{
			toOne("an endpoint", newEndpoint(apart, httpPort)), toNone("the root namespace's label", namespaceWith("istio-system", "mesh: in, note: n$v")),
			toOne("a namespace leaves", namespaceWith("ns-$i", "mesh: out")),
		},
	},

	// ServiceEntries and WorkloadEntries.
	edited("TCP entries on one port", scoped, nil, sidecars(apart), serviceEntry("ns-$i/db", "db-$i.example.com", "TCP", "addresses: [240.0.$ip], "+static),
		toOne("add one", serviceEntry("ns-$i/new", "new-$i.example.com", "TCP", "addresses: [240.1.$ip], "+static))),
	edited("TCP entries that all want one port", scoped, nil, sidecars(apart), serviceEntry("ns-$i/db", "db-$i.example.com", "TCP", static)),
	edited("private TCP entries without addresses", nil, nil, sidecars(apart), serviceEntry("ns-$i/db", "db-$i.example.com", "TCP", private+static)),
	edited("one host, private in each namespace", nil, nil, sidecars(apart), serviceEntry("ns-$i/api", "api.example.com", "TLS", private+static)),
	edited("one host, public in each namespace", scoped, nil, sidecars(apart), serviceEntry("ns-$i/api", "api.example.com", "TCP", static),
		toOne("add one", serviceEntry("ns-$i/new", "api.example.com", "HTTP", static))),
	{
		name: "one host in many entries of a namespace", proxies: oneClient, each: []string{serviceEntry("a/part-$i", "api.example.com", "HTTP", "resolution: STATIC, endpoints: [{address: 10.2.$ip}]")},
		changes: []edit{toAll("edit one", serviceEntry("a/part-$i", "api.example.com", "HTTP", "resolution: STATIC, endpoints: [{address: 10.3.$ip}]"))},
	},
	{
		name: "a range over every Service", once: append([]string{serviceEntry("shared/range", "inside.example.com", "TCP", "addresses: [10.0.0.0/8]")}, scoped...),
		each: app(apart, tcpPort), proxies: sidecars(apart),
		changes: []edit{toAll("add a Service", newService(tcpPort)), toOne("an endpoint", newEndpoint(apart, tcpPort))},
	},
	edited("a range in each namespace", scoped, app(apart, tlsPort), sidecars(apart), serviceEntry("ns-$i/range", "inside-$i.example.com", "TLS", "addresses: [10.$ip.0/24], "+static),
		toOne("add a Service", newService(tlsPort))),
	edited("wildcard entries", scoped, app(apart, httpPort), sidecars(apart), serviceEntry("ns-$i/wide", "'*.ns-$i.svc.cluster.local', '*.team-$i.example.com', '*.com'", "HTTP", static),
		toOne("add a Service", newService(httpPort))),
	edited("an entry exported to a long list", append([]string{serviceEntry("shared/api", "api.example.com", "TCP", "exportTo: [<<ns-$i>>], "+static)}, scoped...),
		app(apart, httpPort), sidecars(apart), appRoute, toAll("edit it", serviceEntry("shared/api", "api.example.com", "TCP", "exportTo: [<<ns-$i>>], "+static))),
	edited("Services over WorkloadEntries", nil, []string{appService(together, httpPort)}, oneClient, object("WorkloadEntry", together, "address: 10.1$v.$ip, labels: {"+appLabels+"}")),
	{
		name: "entries over pods", proxies: oneClient,
		each: []string{appPod(together, ""), serviceEntry(together, "app-$i.example.com", "HTTP", "resolution: STATIC, workloadSelector: {labels: {"+appLabels+"}}")},
		changes: []edit{
			toOne("a pod leaves", appPod(together, "istio.io/draining: 'true'")),
			toNone("a new selector", serviceEntry("a/new-$v", "new-$v.example.com", "HTTP", "exportTo: [b], resolution: STATIC, workloadSelector: {labels: {"+appLabels+", v: v$v}}")),
		},
	},

	// Traffic rules.
	edited("a wildcard DestinationRule in each namespace", scoped, app(apart, httpPort), sidecars(apart), object("DestinationRule", apart, "host: '*.ns-$i.svc.cluster.local', "+pool)),
	edited("a DestinationRule for one host in each namespace", []string{web}, nil, sidecars(apart), object("DestinationRule", apart, private+"host: "+webHost+", "+pool)),
	edited("DestinationRules with selectors", []string{web}, []string{appPod(together, "")}, sidecars(together),
		object("DestinationRule", together, "host: web, workloadSelector: {matchLabels: {"+appLabels+"}}, "+pool)),
	{
		name: "wildcard rules over every Service", each: app(together, httpPort),
		once: []string{
			object("VirtualService", "b/all", "hosts: ['*.svc.cluster.local'], http: [{route: [{destination: {host: web.a.svc.cluster.local}}]}]"),
			object("DestinationRule", "a/all", "host: '*.a.svc.cluster.local', subsets: [{name: v1, labels: {version: v1}}]"),
		},
		changes: []edit{toNone("add a Service", object("Service", "a/new-$v", "clusterIP: 10.97.0.$v, ports: ["+httpPort+"]"))},
	},
	{
		name: "a delegate of one name in each namespace", each: []string{delegate}, changes: []edit{toNone("edit one", delegate).growing()},
		once: []string{object("VirtualService", "a/front", "hosts: [front.example.com], http: [<<{match: [{uri: {prefix: /$i}}], delegate: {name: routes, namespace: ns-$i}}>>]")},
	},
	edited("a wildcard VirtualService in each namespace", scoped, app(apart, httpPort), sidecars(apart),
		object("VirtualService", apart, "hosts: ['*.ns-$i.svc.cluster.local'], http: [{timeout: $vs, route: [{destination: {host: app-$i}}]}]")),
	edited("routes by source labels", nil, app(together, httpPort), sidecars(together), object("VirtualService", together,
		"hosts: [app-$i], http: [{match: [{sourceLabels: {app: app-$i}}], timeout: $vs, route: [{destination: {host: app-$i}}]}]")),
	{
		name: "one VirtualService with many destinations", each: app(together, httpPort), proxies: oneClient,
		once:    []string{object("VirtualService", "a/front", "hosts: [front.example.com], http: [<<{match: [{uri: {exact: /$i}}], route: [{destination: {host: app-$i}}]}>>]")},
		changes: []edit{toOne("an endpoint", newEndpoint(together, httpPort))},
	},
	{
		// The pods share an account, since each subset's cluster lists every account of the Service.
		name: "one DestinationRule with many subsets", proxies: oneClient,
		each: []string{strings.Replace(appPod(together, ""), "serviceAccountName: app-$i", "serviceAccountName: all", 1)},
		once: []string{
			object("Service", "a/all", "clusterIP: 10.97.0.1, ports: ["+httpPort+"]"), appSlice("a/all", httpPort, "<<"+podEndpoint+">>"),
			object("DestinationRule", "a/all", "host: all, subsets: [<<{name: s$i, labels: {app: app-$i}}>>]"),
			object("VirtualService", "a/all", "hosts: [all], http: [<<{match: [{uri: {exact: /$i}}], route: [{destination: {host: all, subset: s$i}}]}>>]"),
		},
		changes: []edit{toAll("an endpoint", appSlice("a/all", httpPort, "<<"+podEndpoint+">>, {addresses: [10.2.0.$v]}"))},
	},
	edited("Sidecars with selectors", nil, app(together, httpPort), sidecars(together), object("Sidecar", together,
		"workloadSelector: {labels: {"+appLabels+"}}, egress: [{hosts: [./app-$i.a.svc.cluster.local]}], inboundConnectionPool: {tcp: {maxConnections: $v}}")),

	// Security policies.
	edited("AuthorizationPolicies with selectors", nil, app(together, httpPort), sidecars(together), object("AuthorizationPolicy", together, selector+"rules: [{to: [{operation: {paths: [/$v]}}]}]")),
	edited("RequestAuthentications with selectors", nil, app(together, httpPort), sidecars(together),
		object("RequestAuthentication", together, selector+jwtRule)),
	{
		name: "RequestAuthentications that select ambient pods",
		once: []string{object("RequestAuthentication", "istio-system/all", jwtRule), object("RequestAuthentication", "a/all", jwtRule)},
		each: []string{ambientPod(together), object("RequestAuthentication", together, selector+jwtRule)},
		changes: []edit{
			toNone("a pod with new labels", strings.Replace(ambientPod("a/new-$v"), "labels: {", "labels: {hash: h$v, ", 1)),
			toNone("a pod leaves the ambient mesh", appPod(together, "")),
		},
	},
	edited("PeerAuthentications with selectors", nil, app(together, httpPort), sidecars(together), object("PeerAuthentication", together, selector+"portLevelMtls: {900$v: {mode: STRICT}}")),

	// Other kinds of proxy.
	{
		name: "proxyless clients", each: app(together, httpPort), changes: []edit{toOne("an endpoint", newEndpoint(together, httpPort))},
		proxies: []simulated{{proxy.Proxyless, together, grpcNames("app-$i", "outbound|80||app-$i.a.svc.cluster.local")}},
	},
	{
		name: "a proxyless client of every Service", each: app(together, httpPort), changes: []edit{toOne("an endpoint", newEndpoint(together, httpPort))},
		proxies: []simulated{{proxy.Proxyless, "a/client", grpcNames("<<app-$i>>", "<<outbound|80||app-$i.a.svc.cluster.local>>")}},
	},
	edited("name tables", nil, nil, []simulated{{kind: proxy.DNS, id: apart}}, serviceEntry("ns-$i/db", "db-$i.example.com", "TCP", private+"addresses: [240.$v.$ip]")),
	{
		name: "on-demand ztunnels", each: app(together, httpPort),
		proxies: []simulated{{proxy.Ztunnel, "istio-system/node-$i", map[string][]string{ambientapi.AddressType: {"/10.96.$ip"}}}},
		changes: []edit{toOne("an endpoint", newEndpoint(together, httpPort)), toNone("a Service that nobody asked for", newService(httpPort))},
	},
	edited("a ztunnel and policies with selectors", nil, app(together, httpPort), ztunnels, object("AuthorizationPolicy", together, selector+"rules: [{to: [{operation: {ports: ['$v']}}]}]"),
		toOne("an endpoint", newEndpoint(together, httpPort))),
	edited("a ztunnel and one host in each namespace", nil, nil, ztunnels, serviceEntry("ns-$i/api", "api.example.com", "TCP", private+static)),
	{
		name: "a ztunnel, ranges and private Services", config: "defaultServiceExportTo: ['.']", proxies: ztunnels,
		each:    app(apart, tcpPort, serviceEntry("ns-$i/range", "inside-$i.example.com", "TCP", "addresses: [11.$ip.0/24]")),
		changes: []edit{toOne("add a Service", newService(tcpPort))},
	},
}

func grpcNames(target, cluster string) map[string][]string {
	return map[string][]string{xds.ListenerType: {target}, xds.RouteType: {cluster}, xds.ClusterType: {cluster}, xds.EndpointType: {cluster}}
}
