package mesh_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/pilot/internal/jwks"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/registry"
)

// A world is a random series of events over a small set of names, so that they often collide.
//
// Objects come from templates. In those, <a|b|c> stands for one of its choices and $NAME for one
// of the choices that vocabulary lists.
type world struct {
	t         testing.TB
	seed      uint64
	random    *rand.Rand
	records   map[registry.Ref]registry.Record
	templates []string
}

func newWorld(t testing.TB, seed uint64) *world {
	return &world{t, seed, rand.New(rand.NewPCG(seed, 0)), map[registry.Ref]registry.Record{}, templates}
}

var vocabulary = strings.NewReplacer(
	"$NS", "<a|a|b|istio-system>",
	"$APP", "<web|db>",
	"$IP", "10.1.0.<1|2|3|4>",
	"$VIP", "10.96.0.<1|2|3>",
	"$PORT", "<80|80|443|9000>",
	"$AGE", `creationTimestamp: "2026-01-0<1|2|3>T00:00:00Z"`,
	"$HOST", `"<web.a.svc.cluster.local|web.a.svc.cluster.local|db.a.svc.cluster.local|web.b.svc.cluster.local|x.example.com|x.example.com|y.example.com>"`,
	"$ODDHOST", `"<web.a|web|*.example.com|*.cluster.local|*.a|pod.db.a.svc.cluster.local|z.example.com>"`,
	"$EXPORT", `<|||exportTo: ["."]|exportTo: [b]>`,
)

var templates = []string{
	`kind: Service
apiVersion: v1
metadata: {name: $APP, namespace: <a|a|b>, annotations: {<|||networking.istio.io/exportTo: "."|networking.istio.io/exportTo: b>}}
spec:
  <clusterIP: $VIP|clusterIP: $VIP|clusterIPs: [$VIP, "fd00::<1|2>"]|clusterIP: None>
  selector: {app: $APP}
  <|||trafficDistribution: PreferSameZone|trafficDistribution: PreferSameNode|internalTrafficPolicy: Local>
  ports:
  - {name: main, port: $PORT, targetPort: <8080|http>, appProtocol: <http|http|grpc|tcp|tls|other>}
  <|- {name: tcp-more, port: 5432}>`,

	`kind: Service
apiVersion: v1
metadata: {name: <alias|db>, namespace: <a|b>}
spec: {type: ExternalName, externalName: <$HOST|alias.a.svc.cluster.local>}`,

	`kind: EndpointSlice
apiVersion: discovery.k8s.io/v1
metadata: {name: slice-<1|2|3>, namespace: <a|a|b>, labels: {kubernetes.io/service-name: $APP}}
addressType: IPv4
ports: [{name: main, port: <8080|8081>}, {name: tcp-more, port: 5432}]
endpoints:
- {addresses: [$IP], conditions: {ready: <true|true|false>}, targetRef: {kind: Pod, name: pod-<1|2|3>}}
- {addresses: [$IP], hostname: pod, nodeName: node-<1|2>, conditions: {ready: <true|false>, terminating: <false|true>}}`,

	`kind: Pod
apiVersion: v1
metadata:
  name: pod-<1|2|3>
  namespace: <a|a|b>
  labels: {app: $APP, version: v<1|2><|, security.istio.io/tlsMode: istio><|, networking.istio.io/tunnel: http>}
  annotations: {<|ambient.istio.io/redirection: enabled>}
spec: {nodeName: node-<1|2>, serviceAccountName: $APP, containers: [{name: app, ports: [{name: http, containerPort: 8081}]}]}
status: {phase: Running, podIP: $IP, conditions: [{type: Ready, status: "<True|True|False>"}]}`,

	`kind: Node
apiVersion: v1
metadata: {name: node-<1|2>, labels: {topology.kubernetes.io/region: r<1|2>, topology.kubernetes.io/zone: z<1|2>}}`,

	`kind: Namespace
apiVersion: v1
metadata: {name: $NS, labels: {mesh: "<on|on|on|off>"}, annotations: {<|networking.istio.io/traffic-distribution: PreferClose>}}`,

	`kind: ServiceEntry
apiVersion: networking.istio.io/v1
metadata: {name: entry-<1|2|3>, namespace: $NS, $AGE}
spec:
  hosts: [<$HOST|$HOST|$ODDHOST>]
  <||addresses: [$VIP]|addresses: [192.0.2.1]|addresses: [<10.96.0.0/16|10.0.0.0/8|0.0.0.0/0|"::"|$IP>]>
  ports: [{name: main, number: $PORT, protocol: <HTTP|HTTP|TCP|TLS|GRPC|"">}]
  location: <MESH_INTERNAL|MESH_EXTERNAL>
  $EXPORT
  <resolution: NONE|resolution: STATIC
  workloadSelector: {labels: {app: $APP}}|resolution: STATIC
  endpoints: [{address: $IP, locality: r1/z<1|2>, labels: {version: v1}}, {address: 192.0.2.9, weight: 3}]|resolution: <DNS|DNS_ROUND_ROBIN>
  endpoints: [{address: 127.0.0.<1|2>}]>
<|status: {addresses: [{host: x.example.com, value: 240.240.0.<1|2>}]}>`,

	`kind: ServiceEntry
apiVersion: networking.istio.io/v1
metadata: {name: entry-<1|2|3>, namespace: $NS, $AGE}
spec: {hosts: [x.example.com, <y.example.com|$ODDHOST>], <|addresses: [192.0.2.1],> ports: [{name: main, number: $PORT, protocol: <HTTP|TLS>}]}`,

	`kind: WorkloadEntry
apiVersion: networking.istio.io/v1
metadata: {name: vm-<1|2>, namespace: <a|b>}
spec: {address: $IP, labels: {app: $APP, version: v<1|2>}<|, serviceAccount: vm><|, ports: {http: 8082}>}`,

	`kind: DestinationRule
apiVersion: networking.istio.io/v1
metadata: {name: rule-<1|2>, namespace: $NS, $AGE}
spec:
  host: <$HOST|$HOST|"*.local">
  <$EXPORT|workloadSelector: {matchLabels: {app: web}}>
  subsets: [{name: v<1|2>, labels: {version: v1}}<|, {name: v3, labels: {version: v2}, trafficPolicy: {tls: {mode: DISABLE}}}>]
  trafficPolicy:
    <|outlierDetection: {consecutive5xxErrors: 3}>
    <|connectionPool: {tcp: {maxConnections: 5}, http: {h2UpgradePolicy: UPGRADE}}>
    <||tls: {mode: <ISTIO_MUTUAL|SIMPLE>}|tls: {mode: SIMPLE, insecureSkipVerify: true}>
    loadBalancer:
      <simple: <ROUND_ROBIN|RANDOM|PASSTHROUGH>|consistentHash: {<useSourceIp: true|httpHeaderName: user>}>
      <|localityLbSetting: {<failoverPriority: [version, kubernetes.io/hostname]|distribute: [{from: "r1/*", to: {"r1/*": 80, "r2/*": 20}}]>}>`,

	`kind: VirtualService
apiVersion: networking.istio.io/v1
metadata: {name: routes-<1|2>, namespace: $NS, $AGE}
spec:
  hosts: [<$HOST|$HOST|$ODDHOST>]
  $EXPORT
  http:
  - match: [{<uri: {prefix: /v2}|sourceLabels: {app: web}|sourceNamespace: b|port: 80>}]
    route: [{destination: {host: $HOST, subset: v<1|2>}}]
  - route: [{destination: {host: $HOST}, weight: 70}, {destination: {host: $HOST}, weight: 30}]
    <|mirror: {host: $HOST}>
  <|tcp: [{<|match: [{destinationSubnets: [10.96.0.0/24]}],> route: [{destination: {host: $HOST, port: {number: 9000}}}]}]>`,

	`kind: VirtualService
apiVersion: networking.istio.io/v1
metadata: {name: routes-<1|2>, namespace: $NS, $AGE}
spec: {hosts: [<x.example.com|"*.example.com">], tls: [{match: [{sniHosts: [x.example.com]}], route: [{destination: {host: $HOST}}]}]}`,

	`kind: VirtualService
apiVersion: networking.istio.io/v1
metadata: {name: routes-<1|2>, namespace: $NS, $AGE}
spec:
  hosts: [$HOST]
  <|gateways: [mesh, a/edge]|gateways: [a/edge]>
  http:
  - {match: [{uri: {prefix: /v2}<||, gateways: [a/edge]|, sourceNamespace: b>}], delegate: {name: team, namespace: <a|a|b>}<|, timeout: 1s>}
  <|- route: [{destination: {host: $HOST}}]>`,

	`kind: VirtualService
apiVersion: networking.istio.io/v1
metadata: {name: team, namespace: <a|a|b>, $AGE}
spec:
  $EXPORT
  http: [{match: [{<uri: {prefix: /v2/x}|uri: {prefix: /v3}|sourceLabels: {app: web}>}], route: [{destination: {host: $HOST}}]}]`,

	`kind: HTTPRoute
apiVersion: gateway.networking.k8s.io/v1
metadata: {name: mesh-<1|2>, namespace: <a|a|b>, $AGE}
spec:
  parentRefs: [{group: "", kind: Service, name: $APP, namespace: <a|a|b><||, port: $PORT|, sectionName: main>}]
  rules:
  - matches: [{path: {<value: /|value: /v2|type: RegularExpression, value: "<(|/a+>">}}]
    backendRefs: [{name: $APP, namespace: <a|b>, port: $PORT}<|, {group: networking.istio.io, kind: Hostname, name: $HOST, port: 80}>]
    <|filters: [{type: RequestMirror, requestMirror: {backendRef: {name: $APP, port: $PORT}}}]>`,

	`kind: <GRPCRoute|TCPRoute|TLSRoute>
apiVersion: gateway.networking.k8s.io/v1
metadata: {name: mesh-<1|2>, namespace: <a|a|b>, $AGE}
spec:
  parentRefs: [{group: "", kind: Service, name: $APP, namespace: <a|a|b><|, port: $PORT>}]
  rules: [{backendRefs: [{name: $APP, port: <$PORT|5432>}<|, {name: alias, port: 80}>]}]`,

	`kind: Sidecar
apiVersion: networking.istio.io/v1
metadata: {name: scope-<1|2>, namespace: $NS, $AGE}
spec:
  <||workloadSelector: {labels: {app: web}}>
  <|outboundTrafficPolicy: {mode: REGISTRY_ONLY}>
  <||ingress: [{port: {number: 7070, protocol: <HTTP|TCP>, name: in}, defaultEndpoint: "<127.0.0.1|0.0.0.0>:7071"}]>
  egress:
  <||- {port: {number: $PORT, protocol: <HTTP|TCP>, name: out}, <|bind: 127.0.0.9,> hosts: ["*/*"]}>
  - hosts: [<"./*"|"*/*"|"b/*"|"*/x.example.com">, <"a/web.a.svc.cluster.local"|"~b/*"|"istio-system/*">]`,

	telemetryTemplate, proxyConfigTemplate,

	`kind: PeerAuthentication
apiVersion: security.istio.io/v1
metadata: {name: peers-<1|2>, namespace: $NS, $AGE}
spec:
  mtls: {mode: <STRICT|PERMISSIVE|DISABLE|UNSET>}
  <|selector: {matchLabels: {app: $APP}}
  portLevelMtls: {<8080|6060>: {mode: <STRICT|DISABLE>}}>`,

	`kind: AuthorizationPolicy
apiVersion: security.istio.io/v1
metadata: {name: access-<1|2>, namespace: $NS}
spec:
  action: <ALLOW|DENY|ALLOW|DENY|AUDIT|CUSTOM
  provider: {name: judge}>
  <|selector: {matchLabels: {app: $APP}}>
  rules: [{from: [{source: {namespaces: [<a|b>]<||, requestPrincipals: ["*"]>}}]<|, to: [{operation: {paths: [/admin]}}]>}]`,

	`kind: RequestAuthentication
apiVersion: security.istio.io/v1
metadata: {name: tokens-<1|2>, namespace: $NS, $AGE}
spec:
  <|selector: {matchLabels: {app: $APP}}>
  jwtRules: [<|{issuer: "https://id.example"}|{issuer: <a|b>, jwks: '{"keys": [{"kty": "oct", "k": "<AA|AQ|>"}]}'<|, outputPayloadToHeader: claims>}>]`,
}

// judge is the provider of the CUSTOM policies, as an item of extensionProviders.
const judge = "{name: judge, envoyExtAuthzGrpc: {service: web.a.svc.cluster.local, port: 80}}"

var innermostChoice = regexp.MustCompile(`<[^<>]*>`)

func (w *world) expand(template string) string {
	text := vocabulary.Replace(template)
	for strings.Contains(text, "<") {
		text = innermostChoice.ReplaceAllStringFunc(text, func(choice string) string {
			return pick(w.random, strings.Split(choice[1:len(choice)-1], "|"))
		})
	}
	return text
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// next returns one event, and applies it to the world's own records.
func (w *world) next() registry.Record {
	if len(w.records) > 0 && w.random.IntN(4) == 0 {
		ref := pick(w.random, slices.SortedFunc(maps.Keys(w.records), registry.Ref.Compare))
		delete(w.records, ref)
		return registry.Record{Ref: ref}
	}
	if w.random.IntN(40) == 0 {
		return w.fetchedKeys()
	}
	text := w.expand(pick(w.random, w.templates))
	record := meshtest.Records(w.t, text)[0]
	if record.Ref.Kind == "File" {
		w.t.Fatalf("%v in:\n%s", record.Problems, text)
	}
	record = inSource(record, pick(w.random, []string{meshtest.Cluster, meshtest.Cluster, meshtest.Cluster, "remote", "files"}))
	if record.Ref.Kind == "Secret" {
		record.Ref.Source = "files" // only they deliver one unasked
	}
	if record.Ref.Source == "remote" && strings.Contains(text, "apiVersion: gateway.networking.k8s.io/") {
		record.Ref.Source = meshtest.Cluster // status is kept by name, and no other cluster's objects of this API are read
	}
	w.records[record.Ref] = record
	return record
}

// fetchedKeys returns the outcome of a fetch for the issuer of the RequestAuthentications.
func (w *world) fetchedKeys() registry.Record {
	keys, down := jwks.Set(w.expand(`{"keys":[{"kty":"oct","k":"<AA|AQ>"}]}`)), jwks.Fault{Reason: "the server is down"}
	result := pick(w.random, []jwks.Result{{Keys: keys}, {Keys: keys, Fault: down}, {Fault: down}})
	record := jwks.Record(jwks.Origin{Namespace: w.expand("$NS"), URL: "https://id.example", Discover: true}, result)
	w.records[record.Ref] = record
	return record
}

func (w *world) batch() (records []registry.Record) {
	for range 1 + w.random.IntN(3) {
		records = append(records, w.next())
	}
	return records
}

// shuffled returns the world's present records in a random order.
func (w *world) shuffled() []registry.Record {
	all := slices.SortedFunc(maps.Values(w.records), func(a, b registry.Record) int { return a.Ref.Compare(b.Ref) })
	w.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

// inSource makes a record that was read from a file look as if a source had delivered it.
func inSource(record registry.Record, source string) registry.Record {
	record.Ref.Source = source
	if service, ok := record.Value.(*registry.Service); ok && service.Class == registry.ClassFile && source != "files" {
		service.Class = registry.ClassKubernetes
	}
	return record
}

func seeds(t *testing.T, count int, run func(t *testing.T, w *world)) {
	first := uint64(1)
	if *onlySeed != 0 {
		first, count = *onlySeed, 1
	}
	for seed := first; seed < first+uint64(count**rounds); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { run(t, newWorld(t, seed)) })
	}
}
