package difference_test

import (
	"cmp"
	"fmt"
	"strings"
)

// object writes a manifest. Its name may start with a namespace other than "shop/".
func object(kind, name, spec string) string {
	namespace := "shop"
	if before, after, found := strings.Cut(name, "/"); found {
		namespace, name = before, after
	}
	versions := map[string]string{"Service": "v1", "AuthorizationPolicy": "security.istio.io/v1", "PeerAuthentication": "security.istio.io/v1", "RequestAuthentication": "security.istio.io/v1"}
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: %s}, spec: {%s}}\n",
		cmp.Or(versions[kind], "networking.istio.io/v1"), kind, name, namespace, spec)
}

func telemetry(spec string) string {
	return strings.Replace(object("Telemetry", "x", spec), "networking.istio.io", "telemetry.istio.io", 1)
}

func entry(spec string) string { return object("ServiceEntry", "x", "hosts: [x.example.com], "+spec) }

func route(spec string) string {
	return object("VirtualService", "x", "hosts: [a.example.org], http: [{"+spec+"}]")
}

func rule(policy string) string {
	return object("DestinationRule", "x", "host: maps.example.com, subsets: [{name: a, trafficPolicy: {"+policy+"}}]")
}

const (
	http80 = "ports: [{name: http, number: 80, protocol: HTTP}]"
	toCart = "route: [{destination: {host: cart}}]"
)

var gateway = object("Gateway", "x", `selector: {app: edge}, servers: [{port: {name: http, number: 80, protocol: HTTP}, hosts: ["*"]}]`)

// plain is an everyday mesh.
var plain = object("Service", "cart", "clusterIP: 10.96.0.1, ports: [{name: http, port: 80}]") +
	object("ServiceEntry", "maps", "hosts: [maps.example.com], "+http80) +
	object("DestinationRule", "cart", "host: cart, subsets: [{name: v1, labels: {version: v1}}]") +
	object("VirtualService", "cart", "hosts: [cart], http: [{timeout: 1s, route: [{destination: {host: cart, subset: v1}}]}]")

// examples add to the plain mesh. Each row must be found in the first object of its own.
var examples = map[string]string{
	"unsupported":          object("WorkloadGroup", "x", ""),
	"invalid":              object("ServiceEntry", "x", "hosts: [x.example.com], resolution: STATIC, endpoints: [{address: a.example.com}], "+http80),
	"entry-over-service":   object("ServiceEntry", "ops/x", "hosts: [cart.shop.svc.cluster.local], "+http80),
	"entry-beside-service": object("ServiceEntry", "x", "hosts: [cart.shop.svc.cluster.local], "+http80),
	"reserved":             object("ServiceEntry", "x", "hosts: [cart.shop], "+http80),
	"entries-merge":        object("ServiceEntry", "x", "hosts: [maps.example.com], ports: [{name: http, number: 81, protocol: HTTP}]"),
	"cluster-ports":        object("Service", "cart", "clusterIP: 10.97.0.1, ports: [{name: tcp, port: 80}]"),

	"port-protocols": object("Service", "x", "clusterIP: 10.96.0.2, selector: {app: a}, ports: [{name: http, port: 80}]") +
		object("Service", "y2", "clusterIP: 10.96.0.3, selector: {tier: b}, ports: [{name: tcp, port: 81, targetPort: 80}]"),
	"headless-by-address":   object("Service", "x", "clusterIP: None, ports: [{name: http, port: 80}]"),
	"mixed-endpoints":       rule("loadBalancer: {simple: PASSTHROUGH}"),
	"grpc-web":              object("Service", "x", "clusterIP: 10.96.0.2, ports: [{name: grpc-web, port: 80}]"),
	"tcp-entry-beside-http": entry("ports: [{name: tcp, number: 80, protocol: TCP}]"),
	"entry-addresses":       entry("addresses: [192.0.2.1, 192.0.2.2], " + http80),
	"address-ranges":        entry("addresses: [192.0.2.0/24], ports: [{name: any, number: 7000}]"),
	"tls-by-name":           entry("resolution: DNS, ports: [{name: tls, number: 443, protocol: TLS}]"),
	"dns-retry":             entry("resolution: DNS, " + http80),

	"second-virtual-service": object("VirtualService", "x", `hosts: ["*.shop.svc.cluster.local"], tcp: [{`+toCart+"}]"),
	"host-under-wildcard":    route(toCart) + object("ServiceEntry", "all", `hosts: ["*.example.org"], ports: [{name: http, number: 81, protocol: HTTP}]`),
	"destination-port":       route("route: [{destination: {host: x.example.com}}]") + entry("ports: [{name: http, number: 81, protocol: HTTP}]"),
	"alias-destination":      route("route: [{destination: {host: atlas}}]") + object("Service", "atlas", "type: ExternalName, externalName: maps.example.com"),
	"unmatched-tls":          object("VirtualService", "x", "hosts: [a.example.org], tls: [{match: [{sniHosts: [a.example.org]}], "+toCart+"}]"),
	"header-values":          route(`headers: {request: {set: {a: "%HOSTNAME%"}}}, ` + toCart),
	"header-edits":           route("headers: {request: {set: {a: b}}}, route: [{destination: {host: cart}, headers: {request: {remove: [a]}}}]"),
	"match-spellings":        route("match: [{headers: {host: {exact: a}}}], " + toCart),
	"redirect-port":          route("redirect: {scheme: https, port: 443}"),
	"delegate-source":        route("match: [{sourceNamespace: ops}], delegate: {name: other}"),

	"second-destination-rule": object("DestinationRule", "x", "host: cart, exportTo: [.]"),
	"hashing":                 rule("portLevelSettings: [{port: {number: 80}, loadBalancer: {consistentHash: {useSourceIp: true}}}]"),
	"locality-weights":        rule("outlierDetection: {}"),
	"failure-percentage":      rule("outlierDetection: {failurePercentageThreshold: 50}"),
	"http2-settings":          rule("connectionPool: {http: {h2UpgradePolicy: UPGRADE}}"),
	"tcp-limits":              rule("connectionPool: {tcp: {idleTimeout: 1m}}"),
	"retry-budget":            rule("retryBudget: {percent: 10}"),
	"tls-origination":         rule("tls: {mode: SIMPLE}"),

	"tunnel-identity":  ambientPod,
	"tunnel-metrics":   ambientPod,
	"waypoint-callers": boundService,
	"waypoint-faults":  boundService,
	"waypoint-bypass":  boundService,
	"waypoint-handover": `---
{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: x, namespace: shop},
  spec: {gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}}`,
	"waypoint-consumers": `---
{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: own, namespace: ops}, spec: {parentRefs: [{group: "", kind: Service, name: x, namespace: shop}]}}
` + boundService,
	"unbound-target": object("AuthorizationPolicy", "x", "targetRefs: [{kind: Service, name: other}], rules: [{}]"),

	"span-names":     telemetry("tracing: [{randomSamplingPercentage: 5}]"),
	"trace-sampling": telemetry("tracing: [{randomSamplingPercentage: 5}]"),
	"log-rules":      telemetry("accessLogging: [{disabled: true}]"),

	"port-without-tls": rule("tls: {mode: SIMPLE}, portLevelSettings: [{port: {number: 80}}]"),
	"workload-mtls":    object("PeerAuthentication", "x", "selector: {matchLabels: {app: a}}, portLevelMtls: {80: {mode: DISABLE}}"),
	"inbound-pool":     object("Sidecar", "x", "egress: [{hosts: [ops/*]}]") + rule("connectionPool: {tcp: {maxConnections: 1}}"),
	"gateway-requests": gateway,
	"gateway-servers":  gateway,
	"gateway-endpoints": entry("resolution: STATIC, workloadSelector: {labels: {app: x}}, "+http80) + gateway +
		object("WorkloadEntry", "local", "address: 127.0.0.1, ports: {http: 15000}, labels: {app: x}"),
	"egress-ports": object("Sidecar", "x", `egress: [{port: {name: http, number: 80, protocol: HTTP}, hosts: ["*/*"]}]`),
	"empty-header": object("AuthorizationPolicy", "x", `rules: [{when: [{key: "request.headers[user]", values: ["*"]}]}]`),

	"request-principal": object("AuthorizationPolicy", "x", "rules: [{from: [{source: {requestPrincipals: [issuer/a/b]}}]}]"),
	"custom-audit":      object("AuthorizationPolicy", "x", "action: AUDIT, rules: [{}]"),
	"token-keys":        object("RequestAuthentication", "x", `jwtRules: [{issuer: "https://id.example"}]`),
	"unverified-tokens": object("RequestAuthentication", "x", `jwtRules: [{issuer: a, jwks: '{"keys": [{"kty": "oct", "k": "AA"}]}'}]`),
}

const (
	ambientPod = `---
{apiVersion: v1, kind: Pod, metadata: {name: x, namespace: shop, annotations: {ambient.istio.io/redirection: enabled}}, spec: {containers: [{name: app}]}}`
	boundService = `---
{apiVersion: v1, kind: Service, metadata: {name: x, namespace: shop, labels: {istio.io/use-waypoint: gone}}, spec: {clusterIP: 10.96.9.9, ports: [{port: 80}]}}`
)
