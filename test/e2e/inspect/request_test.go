package inspect_test

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/internal/testing/golden"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/xds"
)

const bookshop = "testdata/bookshop"

func TestARequestIsFollowedThroughManifests(t *testing.T) {
	for name, c := range map[string]struct {
		command string
		code    int
	}{
		"request-split.txt":    {"http://reviews:9080/drafts/1 --from deploy/web", 1},
		"request-split.json":   {"http://reviews:9080/drafts/1 --from deploy/web --expect mixed -o json", 0},
		"request-gateway.txt":  {"http://shop.example.com/reviews/7 --from gateway/public", 0},
		"request-waypoint.txt": {"-f testdata/ambient.yaml http://reviews:9080/ --from deploy/web", 0},
		"request-plain.txt":    {"reviews --from cronjob/report --expect denied", 0},
	} {
		t.Run(name, func(t *testing.T) {
			out, code, err := fairway(t, strings.Fields("explain -f "+bookshop+" "+c.command)...)
			if code != c.code {
				t.Errorf("exit code %d, want %d: %v", code, c.code, err)
			}
			golden.Compare(t, filepath.Join("testdata", name), out)
		})
	}
}

// What real proxies do with a request is compared in test/e2e/mtls. These are the cases that it cannot make.
func TestWhatARequestsPathSays(t *testing.T) {
	const (
		web     = "reviews:9080 --from deploy/web "
		outside = "http://shop.example.com/reviews --from gateway/public.shop "
		ambient = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio.io/dataplane-mode: ambient}}}\n"
	)
	tokens := object("RequestAuthentication", "id", "{jwtRules: [{issuer: id, jwksUri: 'https://id.example.com/keys'}]}") +
		allow("{when: [{key: 'request.auth.claims[groups]', values: [staff]}]}")
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"none"}`)) + "." + encode([]byte(`{"iss":"id","groups":["staff"]}`)) + ".c2VjcmV0"
	provider := withProvider(t, "envoyExtAuthzHttp", "")
	entryTo := func(name string, port int) string {
		return object("ServiceEntry", "front", fmt.Sprintf(
			"{hosts: [front.example], resolution: DNS, ports: [{name: http, number: 80, protocol: HTTP, targetPort: %d}], endpoints: [{address: %s}]}", port, name))
	}
	service := func(name, spec string) string {
		return "---\n{apiVersion: v1, kind: Service, metadata: {name: " + name + ", namespace: shop}, spec: {selector: {app: reviews}, ports: [{port: 80}], " + spec + "}}\n"
	}
	const passthroughGateway = `---
{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: public, namespace: shop}, spec: {gatewayClassName: fairway,
  listeners: [{name: tls, port: 443, protocol: TLS, hostname: front.example, tls: {mode: Passthrough}}]}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: TLSRoute, metadata: {name: front, namespace: shop}, spec: {parentRefs: [{name: public}],
  hostnames: [front.example], rules: [{backendRefs: [{name: reviews, port: 9080}]}]}}
`
	for name, c := range map[string]struct {
		ask, objects string
		code         int
		texts        []string
	}{
		"a method":                      {ask: web + "-X post --expect denied", texts: []string{"denied with 403: no ALLOW rule matches: AuthorizationPolicy shop/readers"}},
		"a denial that does not happen": {ask: web + "--expect denied", code: 1, texts: []string{`the verdict is "allowed", not "denied"`}},
		"a header":                      {ask: web + "-H X-User:tester", texts: []string{"route header x-user = tester", "!subset v1"}},
		"any pod of a namespace":        {ask: "reviews:9080 --from shop", code: 1, texts: []string{"ns/shop/sa/default"}},
		"one pod":                       {ask: "reviews --from pod/web-0.shop", texts: []string{"from Pod shop/web-0"}},
		"an empty subset": {
			objects: object("DestinationRule", "reviews", "{host: reviews, subsets: [{name: v1, labels: {version: v0}}]}"), code: 1,
			texts: []string{"90% fails with 503: the backend has no endpoint", "10% fails with 503: the client is served no such subset"},
		},
		"claims":           {ask: web + `--claim iss=id --claim groups:=["staff"]`, objects: tokens, texts: []string{"verified, from issuer id: RequestAuthentication shop/id", "signature is good"}},
		"a whole token":    {ask: "reviews:9080/?access_token=" + signed + " --from deploy/web -o json", objects: tokens, texts: []string{"verified", "!c2VjcmV0"}},
		"an expired token": {ask: web + "--claim iss=id --claim exp:=1000 --expect denied", objects: tokens, texts: []string{"denied with 401"}},
		"a time as text":   {ask: web + `--claim iss=id --claim exp:="9999999999" --expect denied`, objects: tokens, texts: []string{"denied with 401"}},
		"a provider": {ask: web + provider, objects: custom, code: 1, texts: []string{
			"Verdict: unknown", "is asked: AuthorizationPolicy shop/ask (files) spec.rules[0]",
		}},
		"a provider before a denial": {ask: web + "-X POST --expect denied" + provider, objects: custom},
		"an address that is not known": {
			ask: outside, objects: deny("{from: [{source: {remoteIpBlocks: [192.0.2.0/24]}}]}"), code: 1, texts: []string{"Verdict: unknown", "the caller's IP address"},
		},
		"an address that is":                  {ask: outside + "--sourceIP 192.0.2.7 --expect denied", objects: deny("{from: [{source: {remoteIpBlocks: [192.0.2.0/24]}}]}")},
		"an address that does not matter":     {objects: deny("{from: [{source: {ipBlocks: [10.0.0.0/8]}}], to: [{operation: {methods: [PUT]}}]}")},
		"a header that Envoy makes up":        {objects: deny("{when: [{key: 'request.headers[x-request-id]', values: [a*]}]}"), ask: web + "--expect unknown"},
		"a port that a gateway does not have": {ask: "shop.example.com:81 --from gateway/public --expect fails", texts: []string{"nothing listens on port 81"}},
		"a host that it does not have":        {ask: "other.example.com --from gateway/public --expect fails", texts: []string{"fails with 404"}},
		"a mistyped name":                     {ask: "revews:9080 --from deploy/web", code: 1, texts: []string{"resolves to no address", "Did you mean"}},
		"a prefix that only Unicode folds": {
			objects: routes("http: [{match: [{uri: {prefix: /\u212a}, ignoreUriCase: true}], rewrite: {uri: /b}, route: [{destination: {host: reviews}}]}]"),
			ask:     "reviews:9080/k --from deploy/web --expect fails", texts: []string{"fails with 404"},
		},
		"thirds that add up": {
			objects: routes("http: [{route: [{destination: {host: reviews, subset: v1}, weight: 1}, {destination: {host: reviews, subset: v2}, weight: 1}, {destination: {host: reviews, subset: v0}, weight: 1}]}]") +
				object("DestinationRule", "reviews", "{host: reviews, subsets: [{name: v0}, {name: v1, labels: {version: v1}}, {name: v2, labels: {version: v2}}]}"),
			texts: []string{"Verdict: allowed 100% allowed"},
		},
		"an entry that leads to a Service's name": {
			objects: entryTo("reviews.shop.svc.cluster.local", 9080), ask: "front.example --from deploy/web --expect denied", texts: []string{"kube-proxy", "demands mutual TLS"},
		},
		"an entry that leads to a headless Service's name": {
			objects: entryTo("each.shop", 80) + service("each", "clusterIP: None"), ask: "front.example --from deploy/web --expect unknown", texts: []string{"has no ClusterIP"},
		},
		"a server name that the request decides": {
			objects: entryTo("public-fairway.shop", 443) + object("DestinationRule", "front", "{host: front.example, trafficPolicy: {tls: {mode: SIMPLE, insecureSkipVerify: true}}}") +
				passthroughGateway, ask: "front.example --from deploy/web -o json", code: 1, texts: []string{"TLSRoute"},
		},
		"a Service that keeps its traffic on the node": {
			objects: service("near", "internalTrafficPolicy: Local"), ask: "near --from cronjob/report --expect unknown", texts: []string{"the caller's node"},
		},
		"a name outside": {ask: "https://example.com --from deploy/web", texts: []string{"PassthroughCluster", "example.com resolves"}},
		"ztunnel": {objects: ambient + allow("{from: [{source: {namespaces: [shop]}}]}"), code: 1, texts: []string{
			"Caller's ztunnel", "mTLS (HBONE)", "66.7% allowed", "33.3% denied: a DENY rule matches: AuthorizationPolicy shop/no-drafts",
		}},
		"ztunnel and a rule for requests": {objects: ambient, ask: web + "--expect denied", texts: []string{"no ALLOW rule matches: AuthorizationPolicy shop/readers"}},
		"a waypoint's policy":             {ask: web + "-f testdata/ambient.yaml -X PUT --expect denied", texts: []string{"no ALLOW rule matches: AuthorizationPolicy shop/readers"}},
		"a waypoint's routes": {ask: "reviews --from shop -f testdata/ambient.yaml", texts: []string{
			"Waypoint Gateway shop/waypoint", "spec.http[1] times out after 2s 90%", "2/2 endpoints ready", "mTLS (HBONE)", "enforced at the waypoint (DENY)", "!Without effect", "!has no waypoint",
		}},
		"a waypoint for the pods too": {
			ask: web + "-f testdata/ambient.yaml -f " + harness.WriteFile(t, "all.yaml", `{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway,
  metadata: {name: waypoint, namespace: shop, labels: {istio.io/waypoint-for: all}}, spec: {gatewayClassName: fairway-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}}`),
			objects: object("AuthorizationPolicy", "gate", "{targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}], rules: [{from: [{source: {serviceAccounts: [web]}}]}]}"),
			texts:   []string{"Verdict: allowed", "Waypoint", "Server's ztunnel"},
		},
		"a waypoint that does not exist": {
			objects: strings.Replace(ambient, "ambient}", "ambient, istio.io/use-waypoint: gone}", 1), ask: web + "--expect fails", texts: []string{"there is no waypoint shop/gone"},
		},
		"a gRPC client": {ask: "grpc://reviews:9080/a/b --from shop --client grpc --expect unknown", texts: []string{"not followed"}},

		"no such workload":   {ask: "reviews --from deploy/wbe --expect denied", code: 2, texts: []string{"did you mean deploy/web?"}},
		"two of one name":    {objects: deployment("web.qa", "", ""), code: 2, texts: []string{"deploy/web.qa, deploy/web.shop"}},
		"no such kind":       {ask: "reviews --from svc/web", code: 2, texts: []string{"names no caller"}},
		"no such scheme":     {ask: "ftp://reviews", code: 2, texts: []string{"use http, https"}},
		"no such port":       {ask: "reviews:70000", code: 2, texts: []string{"from 1 to 65535"}},
		"a header over TCP":  {ask: "tcp://reviews:9080 -H a:b", code: 2, texts: []string{"has no path"}},
		"a bad header":       {ask: web + "-H x-user", code: 2, texts: []string{"not a header"}},
		"a bad claim":        {ask: web + "--claim groups:=[", code: 2, texts: []string{"name:=JSON"}},
		"a time without :=":  {ask: web + "--claim exp=1000", code: 2, texts: []string{"write exp:="}},
		"a bad expectation":  {ask: web + "--expect deny", code: 2, texts: []string{"use one of"}},
		"nothing to expect":  {ask: "reviews.shop --expect denied", code: 2, texts: []string{"is for a request"}},
		"a pod's own source": {ask: web + "--sourceIP 192.0.2.7", code: 2, texts: []string{"only with a gateway"}},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, "explain -f "+bookshop+" -f "+harness.WriteFile(t, "objects.yaml", c.objects)+" "+cmp.Or(c.ask, web), c.code, c.texts...)
		})
	}
}

func TestAControlPlaneFollowsRequests(t *testing.T) {
	dir := t.TempDir()
	harness.Must(t, os.CopyFS(dir, os.DirFS("testdata/reviews")))
	replica := harness.StartDiscovery(t, "--configDir="+dir)
	server := " --server=" + replica.Address(t, "monitoringAddr")
	lazy := &corev3.Node{
		Id:       "sidecar~10.244.3.1~reviews-v1-5d8f-a.shop~shop.svc.cluster.local",
		Metadata: &structpb.Struct{Fields: map[string]*structpb.Value{"FAIRWAY_LAZY": structpb.NewStringValue("true")}},
	}
	xdstest.Connect(t, xdstest.Options{Address: replica.Address(t, "grpcAddr"), Node: lazy, Subscribe: map[string][]string{xds.ClusterType: nil}})
	harness.Eventually(t, "the caller's sidecar", func() error {
		_, _, err := fairway(t, strings.Fields("config deploy/reviews-v1"+server)...)
		return err
	})
	expect(t, "explain reviews:9080 --from deploy/reviews-v1"+server, 0, "10.244.3.2:9080, mTLS", "10.244.3.3:9080, plaintext")
	expect(t, "explain reviews:9080 --from deploy/gone"+server, 2, "the mesh has no deploy/gone")
	harness.ReplaceFile(t, filepath.Join(dir, "deny.yaml"), object("AuthorizationPolicy", "nobody", "{}"))
	awaitOutput(t, strings.Fields("explain reviews:9080 --from deploy/reviews-v1"+server), "66.7%  denied with 403", "33.3%  allowed")
}
