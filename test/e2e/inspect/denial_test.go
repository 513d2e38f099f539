package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

var custom = object("AuthorizationPolicy", "ask", "{action: CUSTOM, provider: {name: authorizer}, rules: [{}]}")

// withProvider returns the flag for a mesh config that has the provider which custom asks.
func withProvider(t *testing.T, protocol, settings string) string {
	return " --meshConfig " + harness.WriteFile(t, "mesh.yaml",
		fmt.Sprintf("extensionProviders: [{name: authorizer, %s: {service: reviews.shop.svc.cluster.local, port: 9080, %s}}]", protocol, settings))
}

func deny(rule string) string {
	return object("AuthorizationPolicy", "more", "{action: DENY, rules: ["+rule+"]}")
}

// allow takes the place of the bookshop's own ALLOW policy, for every workload of its namespace.
func allow(rule string) string {
	return object("AuthorizationPolicy", "readers", "{rules: ["+rule+"]}")
}

// deployment returns one that is named "name.namespace", with some fields of its pods' metadata and spec.
func deployment(qualified, metadata, spec string) string {
	name, namespace, _ := strings.Cut(qualified, ".")
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: %s}, spec: {template: {metadata: {%s}, spec: {%s}}}}\n", name, namespace, metadata, spec)
}

// A team's CI relies on --expect denied. It must fail wherever the real request may get through.
func TestADenialIsCertain(t *testing.T) {
	const (
		web     = "reviews:9080 --from deploy/web "
		toDB    = "http://db:80 --from cronjob/report "
		outside = "http://shop.example.com/reviews --from gateway/public "
		traffic = "traffic.sidecar.istio.io/"
		ambient = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio.io/dataplane-mode: ambient}}}\n"
		service = "---\n{apiVersion: v1, kind: Service, metadata: {name: db, namespace: shop}, spec: {selector: {app: db}, ports: [{name: http, port: 80, targetPort: 8080}]}}\n"
	)
	db := func(annotations string) string {
		return service + deployment("db.shop", "labels: {app: db}, annotations: {"+annotations+"}", "")
	}
	barePod := func(metadata string) string {
		return service + "---\n{apiVersion: v1, kind: Pod, metadata: {name: db, namespace: shop, " + metadata + "}}\n"
	}
	// Only the caller's sidecar refuses a request to this address.
	const unlisted = "http://192.0.2.1:81 --from deploy/web "
	registryOnly := object("Sidecar", "default", "{egress: [{hosts: ['*/*']}], outboundTrafficPolicy: {mode: REGISTRY_ONLY}}")
	caller := func(annotations string) string {
		return registryOnly + deployment("web.shop", "annotations: {"+annotations+"}", "")
	}
	needsHeader := custom + allow("{when: [{key: 'request.headers[x-role]', values: [admin]}]}")
	needsToken := func(locations string) string {
		return object("RequestAuthentication", "id", "{jwtRules: [{issuer: id, jwksUri: 'https://id.example.com/keys', "+locations+"}]}") +
			allow("{from: [{source: {requestPrincipals: ['*']}}]}")
	}
	const token = " --claim iss=id --claim sub=jo"
	gateway := func(infrastructure string) string {
		return "---\n{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: public, namespace: shop}, spec: {gatewayClassName: fairway, " +
			"listeners: [{name: http, port: 80, protocol: HTTP}], infrastructure: {" + infrastructure + "}}}\n"
	}
	atGateway := func(spec string) string {
		return object("AuthorizationPolicy", "edge", "{targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: public}], "+spec+"}")
	}
	officeOnly := atGateway("rules: [{from: [{source: {remoteIpBlocks: [192.0.2.0/24]}}]}]")
	behindBalancer := gateway(`annotations: {proxy.istio.io/config: 'gatewayTopology: {numTrustedProxies: 1}'}`) + officeOnly
	istioGateway := object("Gateway", "old", "{selector: {istio: ingressgateway}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ['*']}]}") +
		object("VirtualService", "old", "{hosts: [old.example.com], gateways: [old], http: [{route: [{destination: {host: reviews}}]}]}")
	gatewayPods := func(account string) string {
		return deployment("ingress.shop", "labels: {istio: ingressgateway}, annotations: {inject.istio.io/templates: gateway}", "serviceAccountName: "+account)
	}

	for name, c := range map[string]struct{ ask, objects, verdict, text string }{
		"a captured port":            {toDB, db(traffic + "excludeInboundPorts: '80'"), "denied", "demands mutual TLS"},
		"an excluded port":           {toDB, db(traffic + "excludeInboundPorts: '8080'"), "allowed", "no policy applies"},
		"a port that is not listed":  {toDB, db(traffic + "includeInboundPorts: '81'"), "allowed", "no policy applies"},
		"no port that is listed":     {toDB, db(traffic + "includeInboundPorts: ''"), "allowed", "no policy applies"},
		"an excluded interface":      {toDB, db(traffic + "excludeInterfaces: eth0"), "unknown", "excludes interfaces"},
		"no interception":            {toDB, db("sidecar.istio.io/interceptionMode: NONE"), "unknown", "only REDIRECT"},
		"ztunnel":                    {toDB + "--from pod/plain", ambient + db("") + plainPod, "denied", "demands mutual TLS"},
		"ztunnel that is bypassed":   {toDB + "--from pod/plain", ambient + db("ambient.istio.io/bypass-inbound-capture: 'true'") + plainPod, "allowed", "no policy applies"},
		"a captured caller":          {unlisted, caller(traffic + "excludeOutboundPorts: '80'"), "denied", "REGISTRY_ONLY"},
		"an excluded outbound port":  {unlisted, caller(traffic + "excludeOutboundPorts: '81'"), "allowed", "keeps this connection from its sidecar"},
		"an excluded range":          {unlisted, caller(traffic + "excludeOutboundIPRanges: 192.0.2.0/24"), "allowed", ""},
		"a range that is not listed": {unlisted, caller(traffic + "includeOutboundIPRanges: 10.0.0.0/8"), "allowed", ""},
		"a range and a name":         {"example.com:81 --from deploy/web", caller(traffic + "includeOutboundIPRanges: 10.0.0.0/8"), "unknown", "IP address"},
		"loopback":                   {"http://127.0.0.1:81 --from deploy/web", registryOnly, "allowed", "reaches the application"},
		"an ambient pod's own address": {
			"tcp://10.1.0.7:8080 --from pod/db", ambient + deny("{}") + "---\n{apiVersion: v1, kind: Pod, metadata: {name: db, namespace: shop, " +
				"annotations: {ambient.istio.io/redirection: enabled}}, status: {phase: Running, podIP: 10.1.0.7}}\n", "allowed", "reaches the application",
		},
		"the sidecar's user": {
			unlisted, registryOnly + deployment("web.shop", "", "containers: [{name: app, securityContext: {runAsUser: 1337}}]"), "unknown", "the sidecar's user",
		},

		"a bare pod":                    {toDB, barePod("labels: {app: db}"), "denied", "demands mutual TLS"},
		"a bare pod that declines":      {toDB, barePod("labels: {app: db}, annotations: {sidecar.istio.io/inject: 'false'}"), "allowed", ""},
		"a bare pod's excluded port":    {toDB, barePod("labels: {app: db}, annotations: {" + traffic + "excludeInboundPorts: '8080'}"), "allowed", "no policy applies"},
		"a label and no sidecar":        {toDB, barePod("labels: {app: db, security.istio.io/tlsMode: istio, sidecar.istio.io/inject: 'false'}"), "unknown", "none is injected"},
		"a sidecar that takes no TLS":   {web, deployment("web.shop", "labels: {security.istio.io/tlsMode: disabled}", "serviceAccountName: web"), "allowed", "Caller's sidecar"},
		"a namespace that is not there": {"reviews.shop --from deploy/web.qa", deployment("web.qa", "", ""), "unknown", "do not have Namespace qa"},
		"a namespace with no label":     {"reviews.shop:9080", "", "unknown", "--client names none"},
		"a kind of client":              {"reviews.shop:9080 --client sidecar", "", "denied", ""},
		"the control plane's namespace": {
			"http://db.istio-system --from deploy/web", strings.ReplaceAll(db("")+allow("{to: [{operation: {methods: [PUT]}}]}"), "shop", "istio-system"), "allowed", "",
		},
		"two workloads of one name": {web + "-X PUT", strings.Replace(deployment("web.shop", "", ""), "Deployment", "StatefulSet", 1), "unknown", "not told apart"},

		"a header that no provider sets":   {web + withProvider(t, "envoyExtAuthzHttp", "headersToUpstreamOnAllow: [x-other]"), needsHeader, "denied", ""},
		"a header that a provider may set": {web + withProvider(t, "envoyExtAuthzHttp", "headersToUpstreamOnAllow: [X-Ro*]"), needsHeader, "unknown", "provider may change"},
		"a header that it may remove": {
			web + "-H x-role:guest" + withProvider(t, "envoyExtAuthzHttp", ""), custom + deny("{when: [{key: 'request.headers[x-role]', values: [guest]}]}"), "unknown", "",
		},
		"a provider by gRPC":       {web + withProvider(t, "envoyExtAuthzGrpc", ""), custom + allow("{to: [{operation: {paths: [/public]}}]}"), "unknown", "the path"},
		"an identity after that":   {web + withProvider(t, "envoyExtAuthzGrpc", ""), custom + allow("{from: [{source: {namespaces: [qa]}}]}"), "denied", ""},
		"a token that it may give": {web + withProvider(t, "envoyExtAuthzHttp", "headersToUpstreamOnAllow: [authorization]"), custom + needsToken(""), "unknown", "may be refused"},
		"a provider at an earlier hop": {
			outside + withProvider(t, "envoyExtAuthzHttp", "headersToUpstreamOnAllow: [x-role]"),
			atGateway("action: CUSTOM, provider: {name: authorizer}, rules: [{}]") +
				object("AuthorizationPolicy", "readers", "{selector: {matchLabels: {app: reviews}}, rules: [{when: [{key: 'request.headers[x-role]', values: [admin]}]}]}"),
			"unknown", "header x-role",
		},
		"a route that it may change": {
			outside + withProvider(t, "envoyExtAuthzGrpc", "clearRouteCache: true"),
			atGateway("action: CUSTOM, provider: {name: authorizer}, rules: [{}]") +
				object("AuthorizationPolicy", "readers", "{selector: {matchLabels: {app: reviews}}}"),
			"unknown", "the route depends on",
		},
		"a provider that is not given": {web, custom, "unknown", "AuthorizationPolicy shop/ask (files) cannot be served"},

		"no token":                 {web, needsToken(""), "denied", ""},
		"a token after its prefix": {web + "-H x-jwt:a;jwt={token}" + token, needsToken("fromHeaders: [{name: x-jwt, prefix: jwt}]"), "allowed", ""},
		"a prefix that is missing": {web + "-H x-jwt:{token}" + token, needsToken("fromHeaders: [{name: x-jwt, prefix: token}]"), "denied", "denied with 403"},
		"text after a token":       {web + "-H x-jwt:jwt={token};a" + token, needsToken("fromHeaders: [{name: x-jwt, prefix: jwt}]"), "unknown", ""},
		"a cookie in quotes":       {web + `-H cookie:id="{token}"` + token, needsToken("fromCookies: [id]"), "allowed", ""},
		"a token that a route sets": {
			web, needsToken("") + routes("http: [{headers: {request: {set: {authorization: Bearer eyJhbGciOiJFUzI1NiJ9.e30.c2ln}}}, route: [{destination: {host: reviews}}]}]"), "unknown", "",
		},

		"a forwarded address that is not trusted": {outside + "--sourceIP 10.0.0.1 -H x-forwarded-for:192.0.2.7", officeOnly, "denied", ""},
		"one that is":                  {outside + "--sourceIP 10.0.0.1 -H x-forwarded-for:192.0.2.7", behindBalancer, "allowed", ""},
		"one that is, from elsewhere":  {outside + "--sourceIP 192.0.2.7 -H x-forwarded-for:10.0.0.1", behindBalancer, "denied", ""},
		"one that a balancer will add": {outside + "--sourceIP 10.0.0.1", behindBalancer, "unknown", "x-forwarded-for, which is not given"},
		"the address in Envoy's header": {
			outside + "--sourceIP 192.0.2.7", atGateway("rules: [{when: [{key: 'request.headers[x-envoy-external-address]', values: [192.0.2.7]}]}]"), "allowed", "",
		},
		"a gateway's own labels": {
			outside, gateway("labels: {tier: edge}") + allow("{from: [{source: {serviceAccounts: [public-fairway]}}]}") +
				object("AuthorizationPolicy", "edge", "{selector: {matchLabels: {tier: edge}}, rules: [{}]}"), "allowed", "",
		},
		"a gateway that is installed apart": {"old.example.com --from gateway/old", istioGateway, "unknown", "no pod of Gateway shop/old"},
		"its pods":                          {"old.example.com --from gateway/old", istioGateway + gatewayPods("web"), "allowed", ""},
		"its pods, with another account":    {"old.example.com --from gateway/old", istioGateway + gatewayPods("other"), "denied", ""},

		"a file that does not parse":  {web + "-X PUT", "kind: [", "unknown", "objects.yaml (files) cannot be served"},
		"an object that is left out":  {web + "-X PUT", routes("http: [{route: [{destination: {host: reviews}, weight: -1}]}]"), "unknown", "VirtualService shop/reviews (files) cannot be served"},
		"a policy that is invalid":    {web, allow("{from: [{source: {ipBlocks: [nonsense]}}]}"), "unknown", "AuthorizationPolicy shop/readers (files) cannot be served"},
		"a template that is invalid":  {web + "-X PUT", deployment("db.shop", "", "containers: [{name: a, ports: [{containerPort: 0}]}]"), "unknown", "its pods are left out"},
		"an object with no namespace": {web + "-X PUT", strings.Replace(allow("{}"), "namespace: shop, ", "", 1), "unknown", "name no namespace"},
		"another trust domain":        {web, allow("{from: [{source: {principals: [corp.example/ns/shop/sa/web]}}]}"), "unknown", "trust domain corp.example"},
		"another revision":            {web + "-X PUT", strings.Replace(object("AuthorizationPolicy", "writers", "{rules: [{}]}"), "namespace: shop", "namespace: shop, labels: {istio.io/rev: canary}", 1), "unknown", "revision canary"},
		"a revision that the pods do not ask for": {
			web + "--revision canary", strings.Replace(deny("{}"), "namespace: shop", "namespace: shop, labels: {istio.io/rev: canary}", 1), "unknown", "asks for a proxy of revision default",
		},
		"an empty label for injection": {
			web + "-X PUT", "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio-injection: '', istio.io/rev: default}}}", "allowed", "kube-proxy",
		},
		"a mirror": {
			web + "-X PUT", db("") + routes("http: [{mirror: {host: db}, route: [{destination: {host: reviews}}]}]"), "unknown", "mirrors the request",
		},
	} {
		t.Run(name, func(t *testing.T) {
			code := 1
			if c.verdict == "denied" {
				code = 0
			}
			command := "explain --expect denied -f " + bookshop + " -f " + harness.WriteFile(t, "objects.yaml", c.objects) + " " + c.ask
			expect(t, command, code, "Verdict: "+c.verdict, c.text)
		})
	}

	ask := "explain --expect denied -f " + bookshop + " reviews.shop:9080 "
	expect(t, ask+"--from shpo", 2, "no namespace shpo; did you mean shop?")
	expect(t, ask+"--from web", 2, "write deploy/web")
	expect(t, ask+"--from deploy/web.shpo", 2, "did you mean deploy/web.shop?")
	expect(t, ask+"-n shop", 2, "--namespace is the control plane's")
	expect(t, "check -n shop -f "+meshDir, 1, "shop is taken for the control plane's namespace")
}

const plainPod = "---\n{apiVersion: v1, kind: Pod, metadata: {name: plain, namespace: shop, labels: {istio.io/dataplane-mode: none}}}\n"
