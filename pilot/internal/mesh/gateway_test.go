package mesh_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// asGateway makes a node an authenticated gateway with one label.
func asGateway(label, value string) func(*proxy.Node) {
	return func(n *proxy.Node) {
		n.Kind, n.Labels, n.ServiceAccount, n.Verified = proxy.Router, registry.Labels{label: value}, "door-fairway", true
		n.HBONE = true
	}
}

var gatewayFollowers = []follower{
	{node: podNode("a", "pod-1", ofKind(proxy.Router))},
	{node: podNode("a", "door", asGateway("app", "web"))},
	{node: podNode("a", "door-api", asGateway(gatewaystate.NameLabel, "door"))},
}

const (
	outerHost   = `"<x.example.com|y.example.com|*.example.com|*.com>"`
	istioServer = `{hosts: ["<|./|b/><x.example.com|*.example.com|*>"], <
port: {number: <80|8080>, name: http-<1|2|3>, protocol: HTTP}<|, tls: {httpsRedirect: true}>|
port: {number: 443, name: https-<1|2|3>, protocol: <HTTPS|TLS>}, tls: {mode: <SIMPLE|MUTUAL>, credentialName: cert-<1|2>}|
port: {number: 443, name: tls-<1|2>, protocol: TLS}, tls: {mode: PASSTHROUGH}|
port: {number: <80|9000>, name: tcp-<1|2>, protocol: TCP}>}`
	apiListener = `<|hostname: ` + outerHost + `,> <port: 80, protocol: HTTP|port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: cert-<1|2>}]}|` +
		`port: 443, protocol: TLS, tls: {mode: Passthrough}>, allowedRoutes: {namespaces: {from: All}}`
	apiHead = "apiVersion: gateway.networking.k8s.io/v1\nmetadata: {namespace: a, $AGE, name: "
	parent  = "parentRefs: [<{name: door}|{name: door, sectionName: one}|{kind: ListenerSet, name: set}>]"
	backend = "backendRefs: [{name: $APP, port: $PORT}]"
)

var bothAPIs = []string{
	`{kind: Gateway, apiVersion: networking.istio.io/v1, metadata: {name: door-<1|2>, namespace: a, $AGE},
  spec: {<|selector: {app: web},|selector: {app: web, version: v1},> servers: [` + istioServer + `, ` + istioServer + `]}}`,

	`kind: VirtualService
apiVersion: networking.istio.io/v1
metadata: {name: outer-<1|2|3>, namespace: <a|a|b>, $AGE}
spec:
  gateways: [a/door-1, a/door-2]
  hosts: [` + outerHost + `]
  $EXPORT
  <http: [{<|match: [{uri: {prefix: /v<1|2>}}],> route: [{destination: {host: $HOST}}]}]|tcp: [{route: [{destination: {host: $HOST}}]}]|` +
		`tls: [{match: [{sniHosts: [x.example.com]}], route: [{destination: {host: $HOST}}]}]>`,

	`{kind: DestinationRule, apiVersion: networking.istio.io/v1, metadata: {name: secret, namespace: a},
  spec: {host: $HOST, trafficPolicy: {tls: {mode: <SIMPLE|MUTUAL>, credentialName: cert-<1|2>}}}}`,

	"kind: GatewayClass\napiVersion: gateway.networking.k8s.io/v1\nmetadata: {name: fairway}\nspec: {controllerName: fairway.io/gateway-controller}",
	"kind: Gateway\n" + apiHead + "door}\nspec: {gatewayClassName: fairway, allowedListeners: {namespaces: {from: All}}, listeners: [" +
		"{name: one, " + apiListener + "}, {name: two, " + apiListener + "}, {name: tcp, port: 9000, protocol: TCP}]}",
	"kind: ListenerSet\n" + apiHead + "set}\nspec: {parentRef: {name: door}, listeners: [{name: one, " + apiListener + "}]}",
	"kind: HTTPRoute\n" + apiHead + "web-<1|2|3>}\nspec: {" + parent + ", <|hostnames: [" + outerHost + "],> rules: [{matches: [{path: {value: /<|a|a/b>}}], " + backend + "}]}",
	"kind: TLSRoute\n" + apiHead + "tls-<1|2>}\nspec: {" + parent + ", hostnames: [" + outerHost + "], rules: [{" + backend + "}]}",
	"kind: TCPRoute\n" + apiHead + "tcp-<1|2>}\nspec: {" + parent + ", rules: [{" + backend + "}]}",
	"kind: BackendTLSPolicy\n" + apiHead + `tls}
spec: {targetRefs: [{group: "", kind: Service, name: $APP}], validation: {hostname: web.example.com, caCertificateRefs: [{group: "", kind: Secret, name: cert-1}]}}`,
}

var backendServices = []string{
	object("Service", "a/web", "clusterIP: 10.96.0.1, selector: {app: web}, ports: [{name: http, port: 80}]"),
	object("Service", "a/db", "clusterIP: 10.96.0.2, selector: {app: db}, ports: [{name: http, port: 80}]"),
}

// oneOfEach returns an object of each template, in the local cluster, and applies them to the world's own records.
func (w *world) oneOfEach(templates []string) (records []registry.Record) {
	for _, template := range templates {
		record := inSource(meshtest.Records(w.t, w.expand(template))[0], meshtest.Cluster)
		w.records[record.Ref] = record
		records = append(records, record)
	}
	return records
}

func TestGatewaysHoldWhatAColdStartWouldSend(t *testing.T) {
	ca := testpki.NewAuthority(t)
	one, two := ca.Issue("x.example.com"), ca.Issue("x.example.com")
	secret := fmt.Sprintf("{kind: Secret, apiVersion: v1, metadata: {name: cert-<1|2>, namespace: a}, stringData: {ca.crt: %q, <tls.crt: %q, tls.key: %q|tls.crt: %q, tls.key: <%q|%[5]q|bad>>}}",
		ca.Cert, one.Cert, one.Key, two.Cert, two.Key)
	seeds(t, 4, func(t *testing.T, w *world) {
		w.templates = slices.Concat(templates, bothAPIs, bothAPIs, bothAPIs, slices.Repeat([]string{secret}, 3), slices.Repeat(templates[:1], 3))
		config := meshtest.Config(t, "extensionProviders: ["+judge+"]")
		live, held, sizes := meshtest.New(config), make([]xds.Snapshot, len(gatewayFollowers)), map[string]int{}
		for i, f := range gatewayFollowers {
			// Followed, so that each step edits what the last one left.
			live.Watch(f.node, nil, func(snapshot xds.Snapshot) { held[i] = snapshot })
		}
		for step := range 200 {
			if step%40 == 0 {
				// Left to chance, a route's whole chain from class to Service is seldom there at once.
				live.Apply(feed.Batch{Records: w.oneOfEach(slices.Concat(backendServices, bothAPIs))})
			}
			live.Apply(feed.Batch{Records: w.batch()})
			if w.random.IntN(5) == 0 {
				live.Sweep()
			}
			if step%2 == 0 {
				continue
			}
			cold := meshtest.New(config, w.shuffled()...)
			for i, f := range gatewayFollowers {
				if err := xdstest.ConfigOf(held[i]).Diff(xdstest.ConfigOf(f.snapshot(cold))); err != nil {
					t.Fatalf("after step %d, %s: %v", step, f.node.ID(), err)
				}
				for typeURL, set := range held[i].All() {
					sizes[typeURL] += set.Len()
				}
			}
			requireSameFindings(t, step, live, cold)
		}
		for typeURL, size := range sizes {
			if size == 0 {
				t.Errorf("no gateway ever had a %s", typeURL)
			}
		}
	})
}
