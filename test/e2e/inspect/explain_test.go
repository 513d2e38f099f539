package inspect_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// object returns a manifest in namespace shop.
func object(kind, name, spec string) string {
	group := "networking.istio.io"
	switch kind {
	case "PeerAuthentication", "AuthorizationPolicy", "RequestAuthentication":
		group = "security.istio.io"
	case "HTTPRoute":
		group = "gateway.networking.k8s.io"
	}
	return "---\n{apiVersion: " + group + "/v1, kind: " + kind + ", metadata: {name: " + name + ", namespace: shop, creationTimestamp: '2026-06-01T00:00:00Z'}, spec: " + spec + "}\n"
}

func routes(rules string) string {
	return object("VirtualService", "reviews", "{hosts: [reviews], "+rules+"}")
}

func tlsMode(mode string) string {
	return object("DestinationRule", "tls", "{host: reviews, trafficPolicy: {tls: {mode: "+mode+"}}}")
}

func TestExplainSaysWhatIsServed(t *testing.T) {
	const (
		backend    = "reviews.shop.svc.cluster.local:9080"
		toV1       = "route: [{destination: {host: reviews, subset: v1}}]"
		ambientPod = `---
{apiVersion: v1, kind: Pod, status: {podIP: 10.244.3.3, conditions: [{type: Ready, status: "True"}]},
 metadata: {name: reviews-v2-5d8f-c, namespace: shop, labels: {app: reviews, version: v2}, annotations: {ambient.istio.io/redirection: enabled}}}
`
		ambientNamespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {istio.io/dataplane-mode: ambient}}}\n"
	)
	strict := object("PeerAuthentication", "strict", "{mtls: {mode: STRICT}}")
	routedOnly := object("VirtualService", "front", "{hosts: [front.example.com], http: [{"+toV1+"}]}")
	entry := func(host, protocol string) string {
		return object("ServiceEntry", "db", "{hosts: ['"+host+"'], resolution: STATIC, ports: [{name: a, number: 443, protocol: "+protocol+"}], endpoints: [{address: 192.0.2.1}]}")
	}
	for name, c := range map[string]struct {
		ask, objects string
		code         int
		texts        []string
	}{
		"automatic mTLS": {texts: []string{"10.244.3.1:9080 ready mTLS Pod shop/reviews-v1-5d8f-a", "10.244.3.3:9080 ready plaintext Pod"}},
		"TLS disabled":   {objects: tlsMode("DISABLE"), texts: []string{"10.244.3.1:9080 ready plaintext", "!mTLS"}},
		"TLS originated": {objects: tlsMode("SIMPLE"), texts: []string{"10.244.3.3:9080 ready originated TLS", "!plaintext"}},
		"mTLS forced":    {objects: tlsMode("ISTIO_MUTUAL"), texts: []string{"10.244.3.3:9080 ready mTLS, but the server has no sidecar"}},
		"plaintext to STRICT": {objects: tlsMode("DISABLE") + strict + routes("http: [{"+toV1+"}]"), texts: []string{
			"plaintext, but the server demands mutual TLS", "fails with 503: no ready endpoint accepts",
		}},
		"the policy that decides": {objects: strict + object("PeerAuthentication", "own", "{selector: {matchLabels: {app: reviews}}, mtls: {mode: DISABLE}}"), texts: []string{
			"10.244.3.1:9080 ready plaintext Pod", "shop/own (files) sets the servers' mutual TLS to DISABLE", "!shop/strict",
		}},
		"a policy that no proxy enforces": {
			objects: object("AuthorizationPolicy", "deny", "{selector: {matchLabels: {version: v2}}}"), texts: []string{"!shop/deny"},
		},
		"an ambient server": {objects: ambientPod, texts: []string{"10.244.3.3:9080 ready mTLS (HBONE)"}},
		"an ambient client": {objects: ambientPod + ambientNamespace + routes("http: [{"+toV1+"}]"), texts: []string{
			"from an ambient pod", "10.244.3.3:9080 ready mTLS (HBONE)", "10.244.3.1:9080 ready plaintext", "!subset v1",
			"Without effect VirtualService shop/reviews (files) ztunnel applies no traffic rules",
		}},
		"a gRPC client": {ask: "reviews.shop --client grpc", objects: routes("http: [{match: [{queryParams: {a: {exact: b}}}], redirect: {uri: /}}, {" + toV1 + "}]"), texts: []string{
			"spec.http[1] 100% " + backend + " subset v1 2/2", "!spec.http[0]", "!mTLS", "!subset v2",
		}},
		"a rule for other clients": {objects: routes("http: [{match: [{sourceNamespace: qa}], " + toV1 + "}]"), texts: []string{
			"Without effect VirtualService shop/reviews", "!subset v1",
		}},
		"the same for its own": {ask: "reviews.shop --from qa", objects: routes("http: [{match: [{sourceNamespace: qa}], " + toV1 + "}]"), texts: []string{
			"100% " + backend + " subset v1", "!Without effect", "Not used by this client 10.244.3.3",
		}},
		"a rule for another protocol": {objects: routes("tcp: [{" + toV1 + "}]"), texts: []string{"Without effect VirtualService", "!subset v1"}},
		"a rule that an older one hides": {objects: object("DestinationRule", "late", "{host: reviews, subsets: [{name: v1, labels: {a: b}}]}"), texts: []string{
			"Without effect DestinationRule shop/late",
		}},
		"matches and effects": {
			objects: routes("http: [{match: [{headers: {user: {exact: jo}}, method: {exact: GET}}], timeout: 2s, fault: {abort: {httpStatus: 500, percentage: {value: 0.5}}}, " + toV1 + "}]"),
			texts:   []string{"method = GET, header user = jo", "aborts 0.5% with 500; times out after 2s", "any other request answers 404"},
		},
		"an HTTPRoute": {
			objects: object("HTTPRoute", "split", "{parentRefs: [{group: '', kind: Service, name: reviews}], rules: [{backendRefs: [{name: reviews, port: 9080, weight: 3}, {name: gone, port: 80}]}]}"),
			texts:   []string{"shop/split (files) spec.rules[0]", "75% " + backend, "25%", "fails with 500"},
		},
		"TLS by name": {
			ask: "*.example.com",
			objects: entry("*.example.com", "TLS") +
				object("VirtualService", "db", "{hosts: ['*.example.com'], tls: [{match: [{sniHosts: [a.example.com]}], "+toV1+"}]}"),
			texts: []string{"server name a.example.com: VirtualService shop/db (files) spec.tls[0] 100% " + backend, "any connection 100% *.example.com:443"},
		},
		"TCP": {
			ask: "db.example.com", objects: entry("db.example.com", "TCP") + object("VirtualService", "db", "{hosts: [db.example.com], tcp: [{"+toV1+"}]}"),
			texts: []string{"Port 443, any connection: VirtualService shop/db (files) spec.tcp[0] 100% " + backend + " subset v1"},
		},
		"a protocol that a Sidecar sets": {
			ask: "db.example.com --from shop", objects: entry("db.example.com", "TCP") + object("Sidecar", "own", "{egress: [{port: {number: 443, name: a, protocol: HTTP}, hosts: ['*/*']}]}"),
			texts: []string{"Port 443, any request 100% db.example.com:443"},
		},
		"a name on a port that no listener has": {ask: "front.example.com", objects: routedOnly, code: 1, texts: []string{"Without effect VirtualService shop/front"}},
		"a name that is only routed": {ask: "front.example.com -f " + meshDir, objects: routedOnly, texts: []string{
			"routes it by name", "Port 80, any request", "!pass its traffic",
		}},
		"an invalid VirtualService":  {objects: routes("http: [{timeout: -1s, " + toV1 + "}]"), texts: []string{"shop/reviews (files) it is left out", "spec.http[0].timeout"}},
		"an invalid DestinationRule": {objects: tlsMode("MUTUAL"), texts: []string{"shop/tls (files) it is left out", "10.244.3.1:9080 ready mTLS"}},
		"an invalid HTTPRoute": {
			objects: object("HTTPRoute", "bad", "{parentRefs: [{group: '', kind: Service, name: reviews}], hostnames: ['a b']}"),
			texts:   []string{"Without effect HTTPRoute", "spec.hostnames[0]"},
		},
		"a misspelt field":     {objects: routes("htpp: []"), texts: []string{"htpp"}},
		"an invalid entry":     {ask: "archive.example.com -f " + meshDir, code: 1, texts: []string{"its definition is left out", "needs an IP address"}},
		"another host's fault": {ask: "reviews.shop -f " + meshDir, texts: []string{"!archive"}},
		"no such namespace":    {ask: "reviews.shop --from a_b", code: 2, texts: []string{"not the name of a namespace"}},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, "explain -f testdata/reviews -f "+harness.WriteFile(t, "objects.yaml", c.objects)+" "+cmp.Or(c.ask, "reviews.shop"), c.code, c.texts...)
		})
	}
}

func TestExplainShowsSharesAndAnEmptySubset(t *testing.T) {
	explain := func(file string, texts ...string) {
		t.Helper()
		for i := range texts {
			texts[i] = strings.ReplaceAll(texts[i], "@", "reviews.shop.svc.cluster.local:9080 subset ")
		}
		expect(t, "explain reviews.shop -f testdata/reviews -f "+file, 0, texts...)
	}
	explain(split(t, "v1", 90, "v2", 10), "90% @v1 2/2 endpoints ready 10% @v2 1/1 endpoints ready")
	explain(split(t, "v1", 100, "v2", 0), "100% @v1", "!@v2")
	explain(split(t, "v1", 9999, "v2", 1), "99.99% @v1", "0.01% @v2")
	explain(split(t, "v1", 80, "v3", 20), "20% @v3 fails with 503: it has no endpoint", "Remedy: start pods")
	explain(split(t, "v1", 80, "v9", 20), "20% @v9 fails with 503: the client is served no such subset")
}
