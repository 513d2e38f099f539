package mtls

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

const sidecarLabels = "security.istio.io/tlsMode: istio, networking.istio.io/tunnel: http"

// testPods are those of every generated mesh. Each has an account of its own name.
var testPods = []struct{ name, namespace, proxy, labels string }{
	{"alice", "one", "sidecar", "istio-locality: east.a, " + sidecarLabels},
	{"bob", "two", "sidecar", sidecarLabels},
	{"carol", "two", "", ""},
	{"v1", "one", "sidecar", "role: server, version: v1, istio-locality: east.a, " + sidecarLabels},
	{"v2", "one", "sidecar", "role: server, version: v2, istio-locality: east.b, " + sidecarLabels},
	{"v3", "one", "sidecar", "role: server, version: v3, networking.istio.io/tunnel: http"}, // as an ambient pod, it takes only HBONE
	{"v4", "one", "", "role: server, version: v4"},
	{"ingress", "one", "router", "istio: ingress"},
	{"edge-fairway", "one", "router", "gateway.networking.k8s.io/gateway-name: edge"},
	{"waypoint", "one", "waypoint", "gateway.networking.k8s.io/gateway-name: waypoint, networking.istio.io/tunnel: http"},
}

var serverPods = []string{"v1", "v2", "v3", "v4"}

// A ServiceEntry's address also leads to its endpoint, for the callers that do not know the entry.
const externalAddress, externalPod = "10.96.200.3", "v4"

// uncapturedPorts are one of every other mesh: v2 keeps them from its sidecar.
func uncapturedPorts() (ports []uint16) {
	for round := 0; round < *explainMeshes; round += 2 {
		ports = append(ports, uint16(firstPort+portsPerMesh*round+round/2%undeclaredOffset))
	}
	return ports
}

func (b *testbed) podObjects() (objects []string) {
	annotations := map[string]string{
		"v2":      capture.ExcludeInboundPorts + ": '" + strings.ReplaceAll(strings.Trim(fmt.Sprint(uncapturedPorts()), "[]"), " ", ",") + "'",
		"ingress": capture.ProxyConfigAnnotation + ": 'gatewayTopology: {numTrustedProxies: 1}'",
	}
	for _, p := range testPods {
		objects = append(objects, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, namespace: %[2]s, labels: {app: %[1]s, %[3]s}, annotations: {%[5]s}},
  spec: {serviceAccountName: %[1]s}, status: {podIP: %[4]s, conditions: [{type: Ready, status: "True"}]}}`, p.name, p.namespace, p.labels, b.pods[p.name].ip, annotations[p.name]))
	}
	return append(objects, b.waypointObjects()...)
}

// A mesh has ten ports of its own, so that no connection outlives it. These are their offsets.
const (
	httpOffset = iota
	autoOffset
	tcpOffset
	tlsOffset
	undeclaredOffset
	targetOffset // and the next three, where a Service's target ports differ from its own
	portsPerMesh = 10
	firstPort    = 20000
)

// The statuses of direct responses and of injected faults.
const directStatus, faultStatus = 418, 555

// A generator makes one mesh, and requests in it.
type generator struct {
	*rand.Rand
	*testbed
	base int

	objects  []string
	services map[string]testService
}

type testService struct {
	address netip.Addr // invalid if it is headless
	ready   []string
	shift   int // from its ports to their targets
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) pick(options ...string) string { return options[g.IntN(len(options))] }

// maybe returns one of the options, or nothing.
func (g *generator) maybe(percent int, options ...string) string {
	if g.chance(percent) {
		return g.pick(options...)
	}
	return ""
}

// some returns from least to most results of a function, as a list in flow style.
func (g *generator) some(least, most int, item func(i int) string) string {
	var items []string
	for i := range least + g.IntN(most-least+1) {
		items = append(items, item(i))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// fields returns a mapping in flow style of those that are not empty.
func fields(each ...string) string {
	return "{" + strings.Join(slices.DeleteFunc(each, func(field string) bool { return field == "" }), ", ") + "}"
}

func (g *generator) port(offset int) string { return fmt.Sprint(g.base + offset) }

func (g *generator) add(api, kind, namespace, name string, spec ...string) {
	g.objects = append(g.objects, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %s}, spec: %s}", api, kind, name, namespace, fields(spec...)))
}

const networkingV1, securityV1, gatewayV1 = "networking.istio.io/v1", "security.istio.io/v1", "gateway.networking.k8s.io/v1"

// marker names a pod that only this mesh has.
func (g *generator) marker() string { return "mesh-" + g.port(0) }

func (g *generator) generate() string {
	g.objects, g.services = g.podObjects(), map[string]testService{}
	g.add("v1", "Pod", "two", g.marker())
	g.addService("web", "10.96.200.1")
	g.addService("cart", "10.96.200.2")
	g.addService("pods", "None")
	g.addService("stock", "10.96.200.4")
	g.add("v1", "Service", "one", "alias", "type: ExternalName", "externalName: web.one.svc.cluster.local")
	g.add(networkingV1, "ServiceEntry", "one", "db", "hosts: [db.example.com]", "addresses: ["+externalAddress+"]", "resolution: STATIC",
		fmt.Sprintf("ports: [{name: http, number: %s, protocol: HTTP}, {name: tcp, number: %s, protocol: TCP}]", g.port(httpOffset), g.port(tcpOffset)),
		"endpoints: [{address: "+g.pods[externalPod].ip.String()+"}]")
	if g.chance(70) {
		g.add(networkingV1, "DestinationRule", "one", "db", "host: db.example.com", "trafficPolicy: {tls: {mode: SIMPLE, insecureSkipVerify: true}}")
	}
	if g.chance(40) {
		g.add(networkingV1, "Sidecar", "two", "default", "egress: [{hosts: ["+g.pick("'*/*'", "one/web.one.svc.cluster.local", "one/cart.one.svc.cluster.local, one/db.example.com")+"]}]",
			g.maybe(60, "outboundTrafficPolicy: {mode: REGISTRY_ONLY}"))
	}
	g.addRoutes()
	g.addGateways()
	g.addPolicies()
	return documents(g.objects...)
}

func (g *generator) addService(name, clusterIP string) {
	var s testService
	if s.address, _ = netip.ParseAddr(clusterIP); s.address.IsValid() && g.chance(50) {
		s.shift = targetOffset
	}
	var ports, targets, endpoints []string
	for offset, portName := range []string{httpOffset: "http", autoOffset: "web", tcpOffset: "tcp", tlsOffset: "tls"} {
		ports = append(ports, fields("name: "+portName, "port: "+g.port(offset), "targetPort: "+g.port(offset+s.shift)))
		targets = append(targets, fields("name: "+portName, "port: "+g.port(offset+s.shift)))
	}
	for _, pod := range serverPods {
		if ready := g.chance(90); g.chance(80) {
			endpoints = append(endpoints, fmt.Sprintf("{addresses: [%s], hostname: %s, targetRef: {kind: Pod, name: %[2]s}, conditions: {ready: %t}}", g.pods[pod].ip, pod, ready))
			if ready {
				s.ready = append(s.ready, pod)
			}
		}
	}
	g.services[name] = s
	if name == "stock" {
		name += ", labels: {istio.io/use-waypoint: waypoint}"
	}
	g.add("v1", "Service", "one", name, "clusterIP: "+clusterIP, "ports: ["+strings.Join(ports, ", ")+"]")
	name, _, _ = strings.Cut(name, ",")
	g.objects = append(g.objects, fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: %s, namespace: one, labels: {kubernetes.io/service-name: %[1]s}},
  addressType: IPv4, ports: [%s], endpoints: [%s]}`, name, strings.Join(targets, ", "), strings.Join(endpoints, ", ")))

	policy := func(percent int) string {
		return g.maybe(percent, "trafficPolicy: {tls: {mode: DISABLE}}", "trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}",
			"trafficPolicy: {tls: {mode: SIMPLE, insecureSkipVerify: true}}",
			"trafficPolicy: {tls: {mode: ISTIO_MUTUAL, subjectAltNames: ['spiffe://cluster.local/ns/one/sa/v1']}}",
			"trafficPolicy: {outlierDetection: {consecutive5xxErrors: 0}}", // which ejects nothing, but has callers prefer their locality
			"trafficPolicy: {portLevelSettings: [{port: {number: "+g.port(httpOffset)+"}, tls: {mode: DISABLE}}]}")
	}
	g.add(networkingV1, "DestinationRule", "one", name, "host: "+name, policy(30), "subsets: "+g.some(3, 4, func(i int) string {
		return fields("name: "+serverPods[i], "labels: {version: "+serverPods[i]+"}", policy(15))
	}))
}

// split returns one destination or two with their weights.
func (g *generator) split(offset int) string { return g.splitAmong(offset, serverPods) }

// definedSubsets are those that every Service has.
var definedSubsets = serverPods[:3]

func (g *generator) splitAmong(offset int, subsets []string) string {
	return "route: " + g.some(1, 1+g.IntN(2), func(int) string {
		to := fields("host: "+g.pick("web", "web", "cart", "stock"), "port: {number: "+g.port(offset)+"}", g.maybe(75, "subset: "+g.pick(subsets...)))
		return fields("destination: "+to, "weight: "+g.pick("30", "50", "70"))
	})
}

// httpRules returns those of a VirtualService. Each tells the backend its own name.
func (g *generator) httpRules(name string) string {
	matched := 1 + g.IntN(4)
	all := matched + len(g.maybe(80, "+")) // and one for all other requests
	return "http: " + g.some(all, all, func(i int) string {
		if i == matched {
			return g.httpRule(name, i, "")
		}
		match := g.some(1, 2, func(int) string {
			return fields(
				g.maybe(65, "uri: {prefix: /a}", "uri: {prefix: /admin}", "uri: {exact: /a/b}", "uri: {regex: '/[ab]/?.?'}", "uri: {prefix: /A}, ignoreUriCase: true"),
				g.maybe(30, "headers: {x-user: {exact: jo}}", "headers: {x-user: {prefix: j}}", "headers: {x-user: {}}", "withoutHeaders: {x-user: {exact: jo}}"),
				g.maybe(20, "method: {exact: GET}", "method: {regex: 'P.*'}"), g.maybe(10, "queryParams: {q: {exact: '1'}}", "queryParams: {q: {regex: '.*'}}"),
				g.maybe(10, "sourceLabels: {app: alice}", "sourceNamespace: two", "port: "+g.port(httpOffset), "authority: {prefix: web}", "scheme: {exact: http}"),
				"name: m")
		})
		return g.httpRule(name, i, "match: "+match)
	})
}

func (g *generator) httpRule(name string, position int, match string) string {
	if match != "" && g.chance(20) {
		return fields(match, g.pick("redirect: {uri: /moved, redirectCode: 302}", fmt.Sprintf("directResponse: {status: %d}", directStatus)))
	}
	return fields(match, g.split(g.IntN(2)),
		fmt.Sprintf("headers: {request: %s}", fields(fmt.Sprintf("set: {%s: '%s spec.http[%d]'}", ruleHeader, name, position), g.maybe(15, "remove: [x-user]", "add: {x-user: jo}"))),
		g.maybe(20, "rewrite: {uri: /admin}", "rewrite: {uri: /b/}", `rewrite: {uriRegexRewrite: {match: '^/(a|b)', rewrite: '/admin/\1'}}`, "rewrite: {authority: other.example.com}"),
		g.maybe(12, fmt.Sprintf("fault: {abort: {httpStatus: %d, percentage: {value: %s}}}", faultStatus, g.pick("100", "40"))))
}

// apiRules returns those of an HTTPRoute.
func (g *generator) apiRules(name string) string {
	return "rules: " + g.some(1, 4, func(i int) string {
		match := fields(g.maybe(60, "path: {value: /a}", "path: {value: /admin}", "path: {type: Exact, value: /a/b}"),
			g.maybe(25, "headers: [{name: x-user, value: jo}]"), g.maybe(15, "method: POST"), g.maybe(10, "queryParams: [{name: q, value: '1'}]"))
		if g.chance(10) {
			return fields("matches: ["+match+"]", "filters: [{type: RequestRedirect, requestRedirect: {hostname: moved.example.com}}]")
		}
		filters := fmt.Sprintf("{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: %s, value: '%s spec.rules[%d]'}]}}", ruleHeader, name, i)
		if !strings.Contains(match, "Exact") && g.chance(20) {
			filters += ", {type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: " + g.pick("/admin", "/") + "}}}"
		}
		return fields("matches: ["+match+"]", "filters: ["+filters+"]", "backendRefs: "+g.some(1, 2, func(int) string {
			return fields("name: "+g.pick("web", "web", "web", "cart", "cart", "stock", "stock", "gone"), "port: "+g.port(g.IntN(2)), "weight: "+g.pick("1", "2"))
		}))
	})
}

func (g *generator) addRoutes() {
	if g.chance(85) {
		g.add(networkingV1, "VirtualService", "one", "web", "hosts: [web]", g.httpRules("web"), g.maybe(15, "exportTo: [.]"),
			g.maybe(50, "tcp: [{match: [{port: "+g.port(tcpOffset)+"}], "+g.split(tcpOffset)+"}]"),
			g.maybe(50, "tls: [{match: [{sniHosts: [web.one.svc.cluster.local], port: "+g.port(tlsOffset)+"}], "+g.split(tlsOffset)+"}]"))
	}
	if g.chance(50) {
		g.add(gatewayV1, "HTTPRoute", "one", "cart", "parentRefs: [{group: '', kind: Service, name: cart, port: "+g.port(httpOffset)+"}]", g.apiRules("cart"))
	}
	if g.chance(60) {
		g.add(networkingV1, "VirtualService", "one", "stock", "hosts: [stock]", g.httpRules("stock"), g.maybe(60, "tcp: [{"+g.split(tcpOffset)+"}]"))
	} else if g.chance(70) {
		g.add(gatewayV1, "HTTPRoute", "one", "stock", "parentRefs: [{group: '', kind: Service, name: stock}]", g.apiRules("stock"))
	}
}

func (g *generator) addGateways() {
	server := func(offset int, protocol, more string) string {
		return fields(fmt.Sprintf("port: {number: %s, name: p%d, protocol: %s}", g.port(offset), offset, protocol), "hosts: ['*.example.com']", more)
	}
	g.add(networkingV1, "Gateway", "one", "ingress", "selector: {istio: ingress}", "servers: ["+strings.Join([]string{
		server(httpOffset, "HTTP", g.maybe(10, "tls: {httpsRedirect: true}")), server(tcpOffset, "TCP", ""), server(tlsOffset, "TLS", "tls: {mode: PASSTHROUGH}"),
	}, ", ")+"]")
	g.add(networkingV1, "VirtualService", "one", "shop", "hosts: [shop.example.com]", "gateways: [ingress]", g.httpRules("shop"),
		// A gateway would count a missing subset as it does a refused connection.
		"tcp: [{"+g.splitAmong(tcpOffset, definedSubsets)+"}]", "tls: [{match: [{sniHosts: [shop.example.com]}], "+g.splitAmong(tlsOffset, definedSubsets)+"}]")
	g.add(networkingV1, "VirtualService", "one", "more", "hosts: ['"+g.pick("shop.example.com", "*.example.com")+"']", "gateways: [ingress]", g.httpRules("more"))

	g.objects = append(g.objects, tlsSecret("name: edge, namespace: one", g.edge, ""))
	g.add(gatewayV1, "Gateway", "one", "edge", "gatewayClassName: fairway", fmt.Sprintf(
		"listeners: [{name: http, port: %s, protocol: HTTP}, {name: https, port: %s, protocol: HTTPS, hostname: '*.example.com', tls: {certificateRefs: [{name: edge}]}}]",
		g.port(httpOffset), g.port(tlsOffset)))
	for _, name := range []string{"first", "second"} {
		g.add(gatewayV1, "HTTPRoute", "one", name, "parentRefs: [{name: edge}]", g.maybe(60, "hostnames: [shop.example.com]", "hostnames: ['*.example.com']"), g.apiRules(name))
	}
}

// waypointObjects are in every mesh, and there before the waypoint starts.
func (b *testbed) waypointObjects() []string {
	const ports = "ports: [{name: hbone, port: 15008}]"
	return []string{
		"{apiVersion: " + gatewayV1 + ", kind: Gateway, metadata: {name: waypoint, namespace: one}, spec: {gatewayClassName: fairway-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}}",
		"{apiVersion: v1, kind: Service, metadata: {name: waypoint, namespace: one}, spec: {clusterIP: 10.96.200.5, " + ports + "}}",
		`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: waypoint, namespace: one, labels: {kubernetes.io/service-name: waypoint}},
  addressType: IPv4, ` + ports + ", endpoints: [{addresses: [" + b.pods["waypoint"].ip.String() + "], targetRef: {kind: Pod, name: waypoint}}]}",
	}
}

func (g *generator) addPolicies() {
	mode := func() string { return "{mode: " + g.pick("STRICT", "STRICT", "PERMISSIVE", "DISABLE") + "}" }
	if g.chance(50) {
		g.add(securityV1, "PeerAuthentication", "one", "default", "mtls: "+mode())
	}
	if g.chance(50) {
		g.add(securityV1, "PeerAuthentication", "one", "own", "selector: {matchLabels: {version: "+g.pick("v1", "v2")+"}}", "mtls: "+mode(),
			g.maybe(50, "portLevelMtls: {'"+g.port(g.IntN(portsPerMesh-1))+"': "+mode()+"}"))
	}
	target := func() string {
		return g.pick("selector: {matchLabels: {role: server}}", "selector: {matchLabels: {version: "+g.pick("v1", "v2", "v3")+"}}",
			g.pick("selector: {matchLabels: {istio: ingress}}", "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: edge}]"),
			g.pick("targetRefs: [{kind: Service, name: stock}]", "targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]"))
	}
	for i := range g.IntN(4) {
		g.add(securityV1, "RequestAuthentication", "one", fmt.Sprint("tokens", i), target(), "jwtRules: ["+fields("issuer: "+g.pick("id", "id", "id", "other"),
			fmt.Sprintf("jwks: %q", g.issuer.keys), g.maybe(30, "audiences: [shop]"), g.maybe(40, "forwardOriginalToken: true"),
			g.maybe(35, "fromHeaders: [{name: x-jwt, prefix: jwt}, {name: authorization, prefix: Bearer}], fromCookies: [id]", "fromHeaders: [{name: x-jwt}, {name: authorization, prefix: 'Bearer '}]"),
			g.maybe(15, "outputClaimToHeaders: [{header: x-user, claim: sub}]"))+"]")
	}
	for i := range g.IntN(5) {
		g.add(securityV1, "AuthorizationPolicy", "one", fmt.Sprint("policy", i), target(), "action: "+g.pick("ALLOW", "DENY", "DENY"), "rules: "+g.some(1, 3, g.policyRule))
	}
}

func (g *generator) policyRule(int) string {
	address := "[" + g.pods[g.pick("alice", "bob", "carol", "ingress")].ip.String() + "]"
	from := "from: [{source: {" + g.pick(
		"principals: [cluster.local/ns/one/sa/alice]", "notPrincipals: ['*/sa/bob']", "principals: ['*']", "namespaces: [one]", "notNamespaces: ['t*']",
		"serviceAccounts: [two/bob, ingress]", "ipBlocks: "+address, "remoteIpBlocks: "+address, "notRemoteIpBlocks: [192.0.2.0/24]",
		"requestPrincipals: [id/jo]", "notRequestPrincipals: ['*']") + "}}]"
	to := "to: [{operation: {" + g.pick(
		"methods: [GET]", "notMethods: [GET]", "paths: ['/admin*']", "paths: ['/a/{*}']", "notPaths: ['*/b']", "hosts: ['web*', 'SHOP.*']",
		"ports: ['"+g.port(g.IntN(3))+"', '"+g.port(targetOffset+g.IntN(3))+"']", "notPorts: ['"+g.port(tcpOffset)+"']") + "}}]"
	when := "when: [{" + g.pick(
		"key: 'request.headers[x-user]', values: [jo]", "key: 'request.headers[x-user]', notValues: ['*']", "key: 'request.auth.claims[groups]', values: [staff]",
		"key: 'request.auth.claims[scope]', notValues: [write]", "key: destination.ip, values: ["+g.pods["v1"].ip.String()+"]",
		"key: 'request.headers[x-envoy-external-address]', values: ['192.0.2.*']", "key: connection.sni, values: ['*.example.com', 'web*']") + "}]"
	return g.pick(fields(from), fields(to), fields(when), fields(from, to), fields(to, when))
}

// startNetwork has the servers listen on the mesh's ports, and does kube-proxy's part in the pods that may call.
func (g *generator) startNetwork(t *testing.T) {
	for _, name := range serverPods {
		for offset := range portsPerMesh {
			listener := g.pods[name].pod.Listen(t, ":"+g.port(offset))
			t.Cleanup(func() { _ = listener.Close() })
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					go g.serveAnything(conn, arrival{Server: name + ":" + g.port(offset)})
				}
			}()
		}
	}
	var rules strings.Builder
	fmt.Fprintf(&rules, "ip daddr %s dnat to %s\n", externalAddress, g.pods[externalPod].ip)
	for _, s := range g.services {
		for offset := range undeclaredOffset {
			for i, pod := range s.ready {
				if s.address.IsValid() {
					fmt.Fprintf(&rules, "ip daddr %s tcp dport %s numgen random mod %d 0 dnat to %s:%s\n", s.address, g.port(offset), len(s.ready)-i, g.pods[pod].ip, g.port(offset+s.shift))
				}
			}
		}
	}
	// It comes after the redirection to a sidecar.
	table := harness.WriteFile(t, "services.nft", "table ip services\ndelete table ip services\ntable ip services {\n"+
		"chain balance {\ntype nat hook output priority 0\n"+rules.String()+"}\n"+
		"chain refuse {\ntype filter hook output priority 10\nip daddr 10.96.200.0/24 meta l4proto tcp reject with tcp reset\n}\n}\n")
	for _, name := range []string{"alice", "bob", "carol"} {
		harness.Nft(t, g.pods[name].pod, "-f", table)
	}
}

func (g *generator) request() testRequest {
	r := testRequest{from: g.pick("alice", "alice", "alice", "bob", "bob", "bob", "carol")}
	offset := []int{httpOffset, httpOffset, httpOffset, httpOffset, autoOffset, autoOffset, tcpOffset, tlsOffset}[g.IntN(8)]
	switch pods, kind := g.services["pods"].ready, g.IntN(100); {
	case kind < 30:
		r.from, r.gateway, r.host = "carol", g.pick("ingress", "edge"), g.pick("shop.example.com", "shop.example.com", "shop.example.com", "any.example.com", "shop.test")
		r.address = g.pods[strings.Replace(r.gateway, "edge", "edge-fairway", 1)].ip
		if offset == autoOffset || offset == tcpOffset && r.gateway == "edge" {
			offset = httpOffset
		}
	case kind < 37 && len(pods) > 0:
		pod := g.pick(pods...)
		r.host, r.address = pod+".pods.one.svc.cluster.local", g.pods[pod].ip
	case kind < 44:
		r.address, offset = g.pods[g.pick(serverPods...)].ip, g.IntN(portsPerMesh)
		r.host = r.address.String()
	case kind < 51 && r.from != "carol":
		r.host, r.address, offset = "db.example.com", netip.MustParseAddr(externalAddress), []int{httpOffset, tcpOffset}[g.IntN(2)]
	case kind < 55:
		r.host, r.address = "alias.one.svc.cluster.local", g.services["web"].address
	default:
		name := g.pick("web", "web", "cart", "stock", "stock")
		r.host, r.address = name+g.pick(".one", ".one.svc.cluster.local", ".one.svc.cluster.local"), g.services[name].address
		if g.chance(3) {
			offset = undeclaredOffset
		}
	}
	r.port, r.scheme = g.base+offset, "http"
	if usual := map[int]string{tcpOffset: "tcp", tlsOffset: "https"}[offset]; g.chance(10) {
		r.scheme = g.pick("http", "https", "tcp")
	} else if usual != "" {
		r.scheme = usual
	}
	if r.scheme == "tcp" {
		return r
	}
	r.method = g.pick("GET", "GET", "POST")
	r.path = g.pick("/", "/a", "/a/b", "/ab", "/b", "/admin", "/admin/b", "/A/c", "/b/../admin", "/%61dmin", "//admin") + g.maybe(20, "?q=1", "?z=1&q=2")
	r.headers = slices.DeleteFunc([]string{
		g.maybe(45, "x-user: jo", "x-user: jo", "x-user: jim"), g.maybe(10, "x-forwarded-for: 192.0.2.9"),
		g.maybe(4, "host: cart.one", "host: WEB.one:1", "host: unknown.test"),
	}, func(header string) bool { return header == "" })
	if r.gateway == "ingress" { // it trusts one proxy, which adds its client's address
		r.headers = append(r.headers, "x-forwarded-for: "+g.pick("192.0.2.9", "198.51.100.1", g.pods["bob"].ip.String()))
	}
	if g.chance(40) {
		r.claims = fmt.Sprintf(`{"iss": %q, "sub": %q, "aud": %q, "groups": ["all", %q], "scope": %q, "exp": %s}`, g.pick("id", "id", "id", "other"),
			g.pick("jo", "jim"), g.pick("shop", "shop", "bank"), g.pick("staff", "guests"), g.pick("read", "read write"), g.pick("4000000000", "4000000000", "4000000000", "1000"))
		r.headers = append(r.headers, cmp.Or(g.maybe(40, "authorization: Bearer   {token}", "authorization: bearer {token}", "authorization: Other Bearer {token}",
			"x-jwt: {token}", "x-jwt: a;jwt={token}", "x-jwt: jwt {token}", `cookie: a=b; id="{token}"`), "authorization: Bearer {token}"))
	} else if g.chance(5) {
		r.headers = append(r.headers, "authorization: Bearer junk")
	}
	return r
}
