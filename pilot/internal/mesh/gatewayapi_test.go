package mesh_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/status"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

var gatewayVocabulary = strings.NewReplacer(
	"$API", "apiVersion: gateway.networking.k8s.io/v1",
	"$FROM", `{from: <All|All|All|Same|Selector, selector: {matchLabels: {mesh: "on"}}>}`,
	"$NAME", `"<x.example.com|y.example.com|*.example.com>"`,
	"$CERT", "certificateRefs: [{name: cert<||, namespace: b>}]",
	"$CA", `caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]`,
	"$PARENT", "{<name: door|name: door|name: door|name: gate|kind: ListenerSet, name: set-<1|2>>, namespace: a<||||, sectionName: web|, port: 443>}",
	"$BACKEND", "{<name: $APP|name: $APP, namespace: <a|b>|group: networking.istio.io, kind: Hostname, name: $HOST>, port: 80}",
)

const listenersTemplate = `
  listeners:
  - {name: web, port: <80|80|81>, protocol: HTTP<||, hostname: $NAME>, allowedRoutes: {namespaces: $FROM}}
  <|- {name: https, port: 443, protocol: HTTPS<|, hostname: $NAME>, tls: {$CERT}, allowedRoutes: {namespaces: $FROM}}>
  <|- {name: tls, port: 443, protocol: TLS, hostname: $NAME, tls: {<mode: Passthrough|$CERT>}}>
  <|- {name: tcp, port: <9000|9000|81>, protocol: <TCP|TCP|UDP>}>`

const (
	classTemplate = `kind: GatewayClass
$API
metadata: {name: fairway}
spec: {controllerName: <fairway.io|fairway.io|fairway.io|istio.io>/gateway-controller}`

	gatewayTemplate = `kind: Gateway
$API
metadata: {name: <door|door|gate>, namespace: a}
spec:
  gatewayClassName: fairway
  allowedListeners: {namespaces: $FROM}
  <||tls: {backend: {clientCertificateRef: {name: cert}}}|tls: {frontend: {default: {validation: {$CA}}}}>` + listenersTemplate

	httpRouteTemplate = `kind: HTTPRoute
$API
metadata: {name: http-<1|2|3>, namespace: <a|a|b>, $AGE}
spec:
  parentRefs: [$PARENT<|, $PARENT>]
  hostnames: [<|$NAME|$NAME, $NAME>]
  rules:
  - {matches: [{path: {<value: /|value: /v2|value: /v2|type: RegularExpression, value: "(">}}], backendRefs: [$BACKEND<|, $BACKEND>]}
  <|- {filters: [{type: RequestMirror, requestMirror: {backendRef: $BACKEND}}], backendRefs: [$BACKEND]}>`
)

// gatewayAPITemplates repeat those without which the others have no effect.
var gatewayAPITemplates = []string{
	classTemplate, classTemplate, gatewayTemplate, gatewayTemplate, httpRouteTemplate, httpRouteTemplate, httpRouteTemplate,

	`kind: ListenerSet
$API
metadata: {name: set-<1|2|3>, namespace: <a|a|b>, $AGE}
spec:
  parentRef: {name: <door|door|gate>, namespace: a}` + listenersTemplate,

	`kind: <GRPCRoute|TLSRoute>
$API
metadata: {name: named-<1|2>, namespace: <a|a|b>, $AGE}
spec: {parentRefs: [$PARENT], hostnames: [$NAME], rules: [{backendRefs: [$BACKEND]}]}`,

	`kind: <TCPRoute|TCPRoute|UDPRoute>
$API
metadata: {name: raw-<1|2>, namespace: a, $AGE}
spec: {parentRefs: [$PARENT], rules: [{backendRefs: [$BACKEND]}]}`,

	`kind: ReferenceGrant
$API
metadata: {name: grant-<1|2>, namespace: <a|b>}
spec:
  from: [{group: gateway.networking.k8s.io, kind: <Gateway|ListenerSet|HTTPRoute|HTTPRoute>, namespace: <a|b>}]
  to: [{group: "", kind: Secret}, {group: "", kind: Service<|, name: $APP>}]`,

	`kind: BackendTLSPolicy
$API
metadata: {name: tls-<1|2>, namespace: <a|a|b>, $AGE}
spec:
  targetRefs: [{<group: "", kind: Service, name: $APP|group: "", kind: Service, name: $APP|group: networking.istio.io, kind: ServiceEntry, name: entry-1><|, sectionName: main>}]
  validation: {hostname: <x|y>.example.com, <$CA|wellKnownCACertificates: System>}`,

	`kind: Service
apiVersion: v1
metadata: {name: $APP, namespace: <a|b>}
spec: {clusterIP: $VIP, selector: {app: $APP}, ports: [{name: main, port: 80, appProtocol: <http|grpc>}]}`,
}

// nextForGateways is [world.next] with mostly the Gateway API's objects, which only the local cluster and files have.
func (w *world) nextForGateways() (record registry.Record) {
	switch w.random.IntN(10) {
	case 0, 1, 2:
		return w.next()
	case 3:
		kind, name, value := credential.KindSecret, "cert", &credential.Value{Chain: pick(w.random, []string{"one", "two"})}
		if w.random.IntN(3) == 0 {
			kind, name, value = credential.KindConfigMap, "ca", &credential.Value{Roots: value.Chain}
		}
		record.Ref = registry.Ref{Source: "files", Kind: kind, Namespace: pick(w.random, []string{"a", "a", "b"}), Name: name}
		record.Value = pick(w.random, []*credential.Value{value, value, value, credential.Absent("it does not exist")})
	default:
		text := w.expand(gatewayVocabulary.Replace(pick(w.random, gatewayAPITemplates)))
		record = meshtest.Records(w.t, text)[0]
		if record.Value == nil {
			w.t.Fatalf("%v in:\n%s", record.Problems, text)
		}
		record = inSource(record, pick(w.random, []string{meshtest.Cluster, meshtest.Cluster, meshtest.Cluster, "files"}))
	}
	w.records[record.Ref] = record
	return record
}

// followStatus returns where the latest status of every object is kept.
func followStatus(m *mesh.Mesh) *pmap.Map[*gatewaystate.Desired] {
	latest := new(pmap.Map[*gatewaystate.Desired])
	mesh.Follow(m, func(c *incr.Ctx, s *mesh.State) pmap.Map[*gatewaystate.Desired] { return status.Desired(c, s.Store) },
		func(desired pmap.Map[*gatewaystate.Desired]) { *latest = desired })
	return latest
}

func TestGatewayAPIConfigAndStatusAreThoseOfAColdStart(t *testing.T) {
	door := follower{node: podNode("a", "door", asGateway(gatewaystate.NameLabel, "door"))}
	seeds(t, 3, func(t *testing.T, w *world) {
		config := meshtest.Config(t, pick(w.random, meshConfigs))
		live := meshtest.New(config)
		desired, served := followStatus(live), 0
		for step := 1; step <= 300; step++ {
			live.Apply(feed.Batch{Records: []registry.Record{w.nextForGateways()}})
			if w.random.IntN(6) == 0 {
				live.Sweep()
			}
			held := xdstest.ConfigOf(door.snapshot(live))
			if step%3 != 0 {
				continue
			}
			cold := meshtest.New(config, w.shuffled()...)
			if err := held.Diff(xdstest.ConfigOf(door.snapshot(cold))); err != nil {
				t.Fatalf("after step %d: %v", step, err)
			}
			if diff := cmp.Diff(maps.Collect(followStatus(cold).All()), maps.Collect(desired.All())); diff != "" {
				t.Fatalf("after step %d, status differs (-cold +live):\n%s", step, diff)
			}
			if got, want := live.Problems(), cold.Problems(); !maps.EqualFunc(got, want, slices.Equal) {
				t.Fatalf("after step %d, problems differ (-cold +live):\n%s", step, cmp.Diff(want, got))
			}
			served += min(1, len(held.Names(xds.ClusterType)))
		}
		if served == 0 {
			t.Error("the gateway never had a route to a backend")
		}
		t.Logf("the gateway had backends at %d of 100 checks", served)
	})
}
