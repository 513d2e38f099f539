package istiod

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A generator writes a valid mesh whose hosts crowd a few ports. It leaves out rivals for one name
// or address, where istiod's choice can depend on the second in which each was stored.
type generator struct {
	*rand.Rand
	objects strings.Builder
	hosts   []host
}

type host struct {
	name, namespace string
	ports           []int
}

var ports = []int{80, 443, 7000, 8080}

func generate(seed uint64) mesh {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	for i, name := range []string{"shop/web", "shop/cart", "shop/db", "shop/legacy", "ops/tool"} {
		g.service(i, name)
	}
	for i := range 4 {
		g.serviceEntry(i)
	}
	for i, h := range g.hosts {
		g.destinationRule(i, h)
		if g.oneIn(2) {
			g.virtualService(i, h)
		}
		if g.oneIn(5) && !strings.HasPrefix(h.name, "*") {
			g.write("v1", "Service", "shop", fmt.Sprint("alias-", i), "type: ExternalName", "externalName: "+h.name)
		}
	}
	g.sidecar()
	g.peerAuthentications()
	return mesh{fmt.Sprint("seed=", seed), g.objects.String(), g.pick("", "", "outboundTrafficPolicy: {mode: REGISTRY_ONLY}", "enableAutoMtls: false")}
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// some returns each of the choices by the toss of a coin.
func (g *generator) some(choices ...string) (chosen []string) {
	for _, choice := range choices {
		if g.oneIn(2) {
			chosen = append(chosen, choice)
		}
	}
	return chosen
}

// list joins the items that are not empty.
func list(items ...string) string {
	var kept []string
	for _, item := range items {
		if item != "" {
			kept = append(kept, item)
		}
	}
	return strings.Join(kept, ", ")
}

func (g *generator) write(version, kind, namespace, name string, spec ...string) {
	fmt.Fprintf(&g.objects, "---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: %s}\nspec: {%s}\n", version, kind, name, namespace, list(spec...))
}

const networking = "networking.istio.io/v1"

func (g *generator) newHost(name, namespace string) host {
	h := host{name: name, namespace: namespace}
	for _, i := range g.Perm(len(ports))[:1+g.IntN(3)] {
		h.ports = append(h.ports, ports[i])
	}
	g.hosts = append(g.hosts, h)
	return h
}

func (g *generator) service(i int, qualified string) {
	namespace, name, _ := strings.Cut(qualified, "/")
	var declared []string
	for _, port := range g.newHost(name+"."+namespace+".svc.cluster.local", namespace).ports {
		declared = append(declared, fmt.Sprintf("{name: %s-%d, port: %[2]d}", g.pick("http", "http", "grpc", "tls", "tcp", "any"), port))
	}
	address := fmt.Sprint("10.96.1.", i+1)
	g.write("v1", "Service", namespace, name, "clusterIP: "+g.pick(address, address, address, "None"), "selector: {app: "+name+"}", "ports: ["+list(declared...)+"]")
}

func (g *generator) serviceEntry(i int) {
	name := fmt.Sprintf("site-%d.example.com", i)
	resolution := g.pick("resolution: DNS", "resolution: NONE", fmt.Sprintf("resolution: STATIC, endpoints: [{address: 192.0.2.%d, serviceAccount: site}]", i+1))
	addresses := g.pick("", fmt.Sprintf("addresses: [198.51.100.%d]", i+1))
	if resolution != "resolution: DNS" {
		name = g.pick(name, name, "*."+name)
		addresses = g.pick(addresses, addresses, fmt.Sprintf("addresses: [203.0.113.%d/28]", i*16))
	}
	protocols := []string{"HTTP", "HTTP2", "TLS"}
	if addresses != "" {
		protocols = append(protocols, "TCP", `""`)
	}
	h := g.newHost(name, g.pick("shop", "ops"))
	var declared []string
	for _, port := range h.ports {
		declared = append(declared, fmt.Sprintf("{name: p%d, number: %[1]d, protocol: %s}", port, g.pick(protocols...)))
	}
	g.write(networking, "ServiceEntry", h.namespace, fmt.Sprint("entry-", i), fmt.Sprintf("hosts: [%q]", name), addresses, resolution,
		"ports: ["+list(declared...)+"]", g.pick("", "location: MESH_INTERNAL"), g.pick("", "", "", "exportTo: [.]"))
}

func (g *generator) trafficPolicy() string {
	return list(g.some(
		"loadBalancer: {"+g.pick("simple: RANDOM", "simple: ROUND_ROBIN", "consistentHash: {httpHeaderName: user}", "consistentHash: {useSourceIp: true}")+"}",
		"connectionPool: {"+g.pick("tcp: {maxConnections: 5, idleTimeout: 1m}", "http: {idleTimeout: 9s, maxRetries: 1}", "http: {h2UpgradePolicy: UPGRADE}", "http: {useClientProtocol: true}")+"}",
		"outlierDetection: {"+g.pick("consecutive5xxErrors: 2", "minHealthPercent: 30")+"}",
		g.pick("", "tls: {mode: "+g.pick("DISABLE", "ISTIO_MUTUAL", "SIMPLE")+"}"),
	)...)
}

func (g *generator) destinationRule(i int, h host) {
	byPort := fmt.Sprintf("portLevelSettings: [{%s}]", list(fmt.Sprintf("port: {number: %d}", h.ports[0]), g.trafficPolicy()))
	g.write(networking, "DestinationRule", h.namespace, fmt.Sprint("rule-", i), fmt.Sprintf("host: %q", h.name),
		g.pick("", "trafficPolicy: {"+list(g.trafficPolicy(), g.pick("", byPort))+"}"),
		"subsets: [{name: v1, labels: {version: v1}}, {name: all, trafficPolicy: {"+g.trafficPolicy()+"}}]")
}

// route returns one or two destinations, which are the host itself more often than not.
func (g *generator) route(own host) string {
	destination := func() string {
		h := own
		if g.oneIn(3) {
			h = g.hosts[g.IntN(len(g.hosts))]
		}
		port := fmt.Sprintf("port: {number: %d}", h.ports[g.IntN(len(h.ports))])
		return "destination: {" + list(fmt.Sprintf("host: %q", h.name), g.pick("", port), g.pick("", "subset: v1", "subset: all")) + "}"
	}
	return g.pick("route: [{"+destination()+"}]", "route: [{"+destination()+", weight: 75}, {"+destination()+", weight: 25}]")
}

func (g *generator) virtualService(i int, h host) {
	source := func() string {
		return g.pick("", "", "sourceLabels: {version: v1}", "sourceNamespace: ops", fmt.Sprint("port: ", h.ports[0]))
	}
	match := list(g.pick("uri: {prefix: /a}", "uri: {regex: /b.*}", "headers: {user: {exact: ann}}", "withoutHeaders: {user: {prefix: a}}"), source())
	action := g.pick("directResponse: {status: 418}", "redirect: {uri: /new}", list(append(g.some(
		"timeout: 2s", "retries: {attempts: 3, retryOn: 5xx}", "rewrite: {uri: /new}", "headers: {request: {set: {a: b}}}",
		"fault: {abort: {httpStatus: 500, percentage: {value: 5}}}"), g.route(h))...))
	g.write(networking, "VirtualService", h.namespace, fmt.Sprint("routes-", i),
		"hosts: ["+list(fmt.Sprintf("%q", h.name), g.pick("", "", fmt.Sprintf("other-%d.example.net", i)))+"]",
		"http: ["+list("{match: [{"+match+"}], "+action+"}", g.pick("", "{"+g.route(h)+"}"))+"]",
		g.pick("", "tcp: [{match: [{"+source()+"}], "+g.route(h)+"}]"),
		g.pick("", fmt.Sprintf("tls: [{match: [{%s}], %s}]", list(fmt.Sprintf("sniHosts: [%q]", h.name), source()), g.route(h))),
		g.pick("", "", "", "exportTo: [.]"))
}

func (g *generator) sidecar() {
	if g.oneIn(2) {
		return
	}
	imports := func() string {
		return "hosts: [" + list(append(g.some("ops/*", `"*/*.example.com"`), g.pick("./*", "./cart.shop.svc.cluster.local"))...) + "]"
	}
	g.write(networking, "Sidecar", "shop", "scope", g.pick("", "workloadSelector: {labels: {app: web}}"),
		"egress: [{"+imports()+"}]", g.pick("", "outboundTrafficPolicy: {mode: REGISTRY_ONLY}"))
}

func (g *generator) peerAuthentications() {
	mode := func() string { return "{mode: " + g.pick("UNSET", "STRICT", "PERMISSIVE", "DISABLE") + "}" }
	for _, namespace := range g.some(rootNamespace, "shop") {
		g.write("security.istio.io/v1", "PeerAuthentication", namespace, "default", "mtls: "+mode())
	}
	for _, app := range g.some("cart", "db") {
		g.write("security.istio.io/v1", "PeerAuthentication", "shop", app, "selector: {matchLabels: {app: "+app+"}}", "mtls: "+mode(),
			g.pick("", fmt.Sprintf("portLevelMtls: {%d: %s}", ports[g.IntN(len(ports))], mode())))
	}
}
