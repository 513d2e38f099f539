package mesh_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/xds"
)

func waypointGateway(id, labels string) string {
	namespace, name, _ := strings.Cut(id, "/")
	return fmt.Sprintf(`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: %s, namespace: %s, labels: {%s}},
  spec: {gatewayClassName: fairway-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE, allowedRoutes: {namespaces: {from: All}}}]}}`, name, namespace, labels)
}

const (
	tunnelPort    = "{name: hbone, port: 15008}"
	useWaypoint   = "istio.io/use-waypoint: gate"
	waypointClass = "{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: fairway-waypoint}, spec: {controllerName: fairway.io/gateway-controller}}"
)

// runningWaypoint returns the objects of a waypoint named gate, whose one pod has that name too.
func runningWaypoint(namespace, takes, octets string) []string {
	id := namespace + "/gate"
	return []string{
		waypointGateway(id, "istio.io/waypoint-for: "+takes),
		labelled(object("Service", id, "clusterIP: 10.98."+octets+", ports: ["+tunnelPort+"]"), gatewaystate.NameLabel+": gate"),
		`{apiVersion: v1, kind: Pod, metadata: {name: gate, namespace: ` + namespace + `, labels: {` + gatewaystate.NameLabel + `: gate, networking.istio.io/tunnel: http}},
  spec: {serviceAccountName: gate, containers: [{name: istio-proxy}]}, status: {phase: Running, podIP: 10.3.` + octets + `, conditions: [{type: Ready, status: "True"}]}}`,
		appSlice(id, tunnelPort, "{addresses: [10.3."+octets+"], targetRef: {kind: Pod, name: gate}}"),
	}
}

func labelled(manifest, labels string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {labels: {"+labels+"}, ", 1)
}

var waypointProxy = follower{node: podNode("a", "gate", func(n *proxy.Node) { asGateway(gatewaystate.NameLabel, "gate")(n); n.Kind = proxy.Waypoint })}

const anyChoice = `<|istio.io/use-waypoint: <gate|gate|gate|other|none>|istio.io/use-waypoint: gate, istio.io/use-waypoint-namespace: a>`

var waypointTemplates = []string{
	`{kind: Namespace, apiVersion: v1, metadata: {name: <a|a|b>, labels: {` + anyChoice + `}}}`,
	`{kind: Service, apiVersion: v1, metadata: {name: $APP, namespace: <a|a|b>, labels: {` + anyChoice + `}},
  spec: {clusterIP: <$VIP|$VIP|None>, selector: {app: $APP}, ports: [{name: main, port: $PORT, appProtocol: <http|http|tcp|tls|other>}]}}`,
	`{kind: ServiceEntry, apiVersion: networking.istio.io/v1, metadata: {name: entry-<1|2>, namespace: <a|b>, $AGE, labels: {` + anyChoice + `}},
  spec: {hosts: [$HOST], <|addresses: [192.0.2.1],|addresses: [192.0.2.0/<24|25>],> ports: [{name: main, number: $PORT, protocol: <HTTP|TCP>}]}}`,
	`{kind: WorkloadEntry, apiVersion: networking.istio.io/v1, metadata: {name: vm-<1|2>, namespace: <a|b>, labels: {` + anyChoice + `}}, spec: {address: $IP}}`,
	`{kind: Gateway, apiVersion: gateway.networking.k8s.io/v1, metadata: {name: <gate|gate|other>, namespace: <a|a|b>, labels: {istio.io/waypoint-for: <all|all|service|workload>}},
  spec: {gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE, allowedRoutes: {namespaces: {from: <All|Same>}}}]}}`,
	`{kind: AuthorizationPolicy, apiVersion: security.istio.io/v1, metadata: {name: target-<1|2>, namespace: <a|b>},
  spec: {action: <ALLOW|DENY>, targetRefs: [` + anyTarget + `], rules: [{from: [{source: {namespaces: [<a|b>]}}]}]}}`,
	`{kind: VirtualService, apiVersion: networking.istio.io/v1, metadata: {name: own-<1|2>, namespace: <a|a|b>},
  spec: {hosts: [$APP], http: [{match: [{uri: {prefix: /v2}}], route: [{destination: {host: $HOST}}]}]}}`,
	`{kind: RequestAuthentication, apiVersion: security.istio.io/v1, metadata: {name: target, namespace: a},
  spec: {targetRefs: [` + anyTarget + `], jwtRules: [{issuer: "https://id.example"}]}}`,
}

const anyTarget = `{<kind: Service, name: $APP|group: networking.istio.io, kind: ServiceEntry, name: entry-1|group: gateway.networking.k8s.io, kind: Gateway, name: gate>}`

func statusesOf(m *mesh.Mesh) (all []waypoint.Status) {
	m.Read(func(c *incr.Ctx, s *mesh.State) {
		for _, byHostname := range waypoint.Statuses(c, s.Store).All() {
			for _, status := range byHostname.All() {
				all = append(all, status)
			}
		}
	})
	return all
}

func TestWaypointsHoldWhatAColdStartWouldSend(t *testing.T) {
	// What the compared configs must have held at some time, or the comparison says nothing of it.
	covered := map[string]int{"a service": 0, "a workload": 0, "a policy": 0, "a route": 0, "a sidecar's way": 0, "ztunnel's way": 0, "a status": 0}
	seeds(t, 4, func(t *testing.T, w *world) {
		w.templates = slices.Concat(templates, waypointTemplates, waypointTemplates, waypointTemplates, runningWaypoint("a", "all", "0.1"))
		config := meshtest.Config(t, pick(w.random, meshConfigs))
		live := meshtest.New(config)
		onDemand := follower{node: ztunnel.node, subscribe: map[string][]string{ambientapi.AddressType: {"/10.96.0.1", "/10.96.0.2", "/10.1.0.2"}}}
		all := []follower{waypointProxy, tunnelling, ztunnel, onDemand}
		held := make([]xds.Snapshot, len(all))
		for i, f := range all {
			asked := f.subscribe[ambientapi.AddressType]
			live.Watch(f.node, view.Subscriptions{ambientapi.AddressType: view.Subscription{Wildcard: asked == nil}.WithNames(asked...)}, func(s xds.Snapshot) { held[i] = s })
		}
		mesh.Follow(live, func(c *incr.Ctx, s *mesh.State) int { return waypoint.Statuses(c, s.Store).Len() }, func(int) {})
		for step := range 120 {
			live.Apply(feed.Batch{Records: w.batch()})
			if step%2 == 0 {
				continue
			}
			cold := meshtest.New(config, w.shuffled()...)
			for i, f := range all {
				if differing := changed(f.snapshot(cold), held[i]); len(differing) > 0 {
					t.Fatalf("after step %d, %s: %q", step, f.node.ID(), differing)
				}
			}
			if got, want := statusesOf(live), statusesOf(cold); !slices.Equal(got, want) {
				t.Fatalf("after step %d, the statuses are %v, want %v", step, got, want)
			}
			requireSameFindings(t, step, live, cold)
			for what, holds := range map[string]bool{
				"a service":       anyHas(held[0], xds.RouteType, "connect_terminate", "inbound-vip|"),
				"a workload":      anyHas(held[0], xds.RouteType, "connect_terminate", "inbound-pod"),
				"a policy":        anyHas(held[0], xds.ListenerType, "inbound-vip|", "policy[target-"),
				"a route":         anyHas(held[0], xds.RouteType, "inbound-vip|", "/v2"),
				"a sidecar's way": anyHas(held[1], xds.EndpointType, "outbound|", "10.3.0.1:15008/", "/10.96.0."),
				"ztunnel's way":   anyHas(held[2], ambientapi.AddressType, "a/web.", "gate.a.svc"),
				"a status":        slices.ContainsFunc(statusesOf(live), func(s waypoint.Status) bool { return s.Bound }),
			} {
				if holds {
					covered[what]++
				}
			}
		}
	})
	t.Logf("comparisons with: %v", covered)
	for what, count := range covered {
		if count == 0 && *onlySeed == 0 {
			t.Errorf("no comparison had %s", what)
		}
	}
}

// anyHas reports whether a resource whose name has a prefix holds some texts.
func anyHas(snapshot xds.Snapshot, typeURL, prefix string, texts ...string) bool {
	for name, r := range snapshot.Get(typeURL).All() {
		lacks := func(text string) bool { return !bytes.Contains(r.Bytes(), []byte(text)) }
		if strings.HasPrefix(name, prefix) && !slices.ContainsFunc(texts, lacks) {
			return true
		}
	}
	return false
}

// oneRequest returns what a listener has while it drains.
func oneRequest() string {
	encoded, _ := proto.Marshal(&hcmv3.HttpConnectionManager{CommonHttpProtocolOptions: &corev3.HttpProtocolOptions{MaxRequestsPerConnection: wrapperspb.UInt32(1)}})
	return string(encoded)
}

// pacedMesh has handovers, and so needs a synctest bubble.
func pacedMesh(t *testing.T, manifests ...string) *mesh.Mesh {
	options := meshtest.Options()
	options.Handover = mesh.DefaultHandover
	m := mesh.New(meshtest.Config(t, ""), options)
	apply(t, m, manifests...)
	m.Apply(feed.Batch{Ready: true})
	return m
}

func pass(wait time.Duration) {
	<-time.After(wait)
	synctest.Wait()
}

// inUse says what a waypoint and its callers make of Service a/web.
func inUse(m *mesh.Mesh) (state []string) {
	own := xdstest.ConfigOf(waypointProxy.snapshot(m))
	for name, holds := range map[string]bool{
		"served":   own.Has(xds.ListenerType, webAtWaypoint),
		"draining": own.Has(xds.ListenerType, webAtWaypoint, oneRequest()),
		"sidecar":  xdstest.ConfigOf(tunnelling.snapshot(m)).Has(xds.EndpointType, webCluster, "10.3.0.1:15008"),
		"ztunnel":  xdstest.ConfigOf(ztunnel.snapshot(m)).Has(ambientapi.AddressType, "a/web.a.svc.cluster.local", "gate.a.svc.cluster.local"),
	} {
		if holds {
			state = append(state, name)
		}
	}
	slices.Sort(state)
	return state
}

func TestAHandoverConfiguresTheWaypointFirstAndDrainsItLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := pacedMesh(t, append(runningWaypoint("a", "service", "0.1"), web, namespaceWith("a", ""))...)
		before := waypointProxy.snapshot(m)
		after := func(wait time.Duration, want ...string) {
			t.Helper()
			pass(wait)
			if got := inUse(m); !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
		apply(t, m, namespaceWith("a", useWaypoint))
		after(0, "served")
		after(mesh.DefaultHandover.Lead, "served", "sidecar", "ztunnel")
		apply(t, m, labelled(web, "istio.io/use-waypoint: none"))
		after(0, "draining", "served")
		after(mesh.DefaultHandover.Drain, "draining", "served")
		after(mesh.DefaultHandover.Lead)
		if differing := changed(before, waypointProxy.snapshot(m)); len(differing) > 0 {
			t.Errorf("%q outlast the handover", differing)
		}
	})
}

func TestAFormerWaypointDrainsWhateverLeavesIt(t *testing.T) {
	const toOther = useWaypoint + ", istio.io/use-waypoint-namespace: b"
	pod := webPod("web-1", "10.1.0.1", true)
	first, second := serviceEntry("a/first", "api.example", "HTTP", "addresses: [192.0.2.1]"), serviceEntry("a/second", "api.example", "TLS", "addresses: [192.0.2.1]")
	for name, c := range map[string]struct {
		before   []string
		change   string
		listener string   // which has the connections from before
		reasons  []string // at once, after the lead, and after the drain
	}{
		"a Service, for another": {
			[]string{labelled(web, useWaypoint)}, labelled(web, toOther), webAtWaypoint, []string{"Pending", "Draining", "WaypointAccepted"},
		},
		"a namespace's pods": {
			[]string{namespaceWith("a", useWaypoint), web, pod}, namespaceWith("a", ""), "inbound-pod/a", []string{"Draining", "Draining", ""},
		},
		"a namespace's pods, for another": {
			[]string{namespaceWith("a", useWaypoint), web, pod}, namespaceWith("a", toOther), "inbound-pod/a", []string{"Pending", "Draining", "WaypointAccepted"},
		},
		"the second of two merged entries": {
			[]string{first, labelled(second, useWaypoint)}, second, "inbound-vip|80||api.example", []string{"Draining", "Draining", ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := pacedMesh(t, slices.Concat(runningWaypoint("a", "all", "0.1"), runningWaypoint("b", "all", "0.2"), c.before)...)
				if own := xdstest.ConfigOf(waypointProxy.snapshot(m)); !own.Has(xds.RouteType, "connect_terminate", c.listener) || own.Has(xds.ListenerType, c.listener, oneRequest()) {
					t.Fatal("it is not served at first")
				}
				apply(t, m, c.change)
				for i, wait := range []time.Duration{0, mesh.DefaultHandover.Lead, mesh.DefaultHandover.Drain} {
					pass(wait)
					var reason string
					for _, status := range statusesOf(m) {
						reason = status.Reason
					}
					own, want := xdstest.ConfigOf(waypointProxy.snapshot(m)), c.reasons[i]
					served, draining := own.Has(xds.ListenerType, c.listener), own.Has(xds.ListenerType, c.listener, oneRequest())
					if reason != want || draining != (want == "Draining") || served != (draining || want == "Pending") {
						t.Errorf("%v later it is %q, served: %t, draining: %t; want %q", wait, reason, served, draining, want)
					}
				}
			})
		})
	}
}

func TestABindingWithAFaultFailsClosed(t *testing.T) {
	bound := labelled(web, useWaypoint)
	for want, manifests := range map[waypoint.Fault][]string{
		waypoint.Missing:   {bound},
		waypoint.NotReady:  {bound, waypointGateway("a/gate", "")},
		waypoint.WrongType: append(runningWaypoint("a", "workload", "0.1"), bound),
		waypoint.Invalid:   append(runningWaypoint("a", "everything", "0.1"), bound),
		waypoint.NotAllowed: {
			labelled(web, useWaypoint+", istio.io/use-waypoint-namespace: b"), strings.Replace(waypointGateway("b/gate", ""), "All", "Same", 1),
		},
		waypoint.NotExported: append(runningWaypoint("b", "service", "0.1"), namespaceWith("a", useWaypoint+", istio.io/use-waypoint-namespace: b"),
			strings.Replace(web, "metadata: {", "metadata: {annotations: {networking.istio.io/exportTo: .}, ", 1)),
	} {
		t.Run(string(want), func(t *testing.T) {
			m := meshOf(t, append(manifests, webSlice("one", "10.1.0.1"))...)
			if got := statusesOf(m); len(got) != 1 || got[0].Reason != string(want) || got[0].Bound {
				t.Errorf("the status is %+v", got)
			}
			sidecar := xdstest.ConfigOf(tunnelling.snapshot(m))
			if !sidecar.Has(xds.EndpointType, webCluster) || sidecar.Has(xds.EndpointType, webCluster, "10.") {
				t.Error("a sidecar has somewhere to send the calls")
			}
			if !xdstest.ConfigOf(ztunnel.snapshot(m)).Has(ambientapi.AddressType, "a/web.a.svc.cluster.local", "gate.") {
				t.Error("ztunnel sends them straight to the pods")
			}
			if slices.Contains(inUse(m), "ztunnel") != (want == waypoint.NotReady) {
				t.Errorf("it is in use by %q", inUse(m))
			}
		})
	}
}

func waypoints(id string) []simulated { return []simulated{{kind: proxy.Waypoint, id: id}} }

const appPolicy = "targetRefs: [{kind: Service, name: app-$i}], rules: [{to: [{operation: {paths: [/$v]}}]}]"

var waypointShapes = []shape{
	{
		name: "a waypoint in each namespace", hbone: true, once: []string{waypointClass}, proxies: waypoints("ns-$i/gate"),
		each: slices.Concat(app(apart, httpPort, namespaceWith("ns-$i", useWaypoint)), runningWaypoint("ns-$i", "all", "$ip")),
		changes: []edit{
			toOne("an endpoint", newEndpoint(apart, httpPort)), toOne("a route", appRoute), toOne("add a Service", newService(httpPort)),
			toOne("a policy", object("AuthorizationPolicy", apart, appPolicy)), toNone("a Service elsewhere", object("Service", "other/new-$v", "clusterIP: 10.97.1.$v, ports: ["+httpPort+"]")),
			toOne("the namespace leaves", namespaceWith("ns-$i", "")),
		},
	},
	{
		name: "one waypoint for many Services", hbone: true, proxies: waypoints("a/gate"),
		once: append(runningWaypoint("a", "all", "0.1"), waypointClass, namespaceWith("a", useWaypoint)), each: app(together, httpPort),
		changes: []edit{
			toOne("an endpoint", newEndpoint(together, httpPort)), toOne("a policy", object("AuthorizationPolicy", together, appPolicy)),
			toOne("a route", object("VirtualService", together, "hosts: [app-$i], http: [{timeout: $vs, route: [{destination: {host: app-$i}}]}]")),
			toNone("the namespace's label", namespaceWith("a", useWaypoint+", note: n$v")),
			toAll("add a Service", object("Service", "a/new-$v", "clusterIP: 10.97.0.$v, ports: ["+httpPort+"]")),
		},
	},
	{
		name: "one waypoint for many namespaces", hbone: true, proxies: waypoints("a/gate"), once: append(runningWaypoint("a", "all", "0.1"), waypointClass),
		each: app(apart, httpPort, namespaceWith("ns-$i", useWaypoint+", istio.io/use-waypoint-namespace: a")),
		changes: []edit{
			toOne("an endpoint", newEndpoint(apart, httpPort)), toOne("a policy", object("AuthorizationPolicy", apart, appPolicy)),
			toOne("add a namespace", namespaceWith("new-$v", useWaypoint+", istio.io/use-waypoint-namespace: a")),
		},
	},
	{
		name:    "a RequestAuthentication for every waypoint",
		once:    []string{waypointClass, object("RequestAuthentication", "istio-system/all", "targetRefs: [{group: gateway.networking.k8s.io, kind: GatewayClass, name: fairway-waypoint}], "+jwtRule)},
		each:    slices.Concat(app(apart, tcpPort, namespaceWith("ns-$i", useWaypoint)), runningWaypoint("ns-$i", "service", "$ip")),
		changes: []edit{toNone("add a Service", newService(tcpPort))},
	},
	{
		name: "a waypoint for one of many Services", hbone: true, proxies: waypoints("a/gate"),
		once: append(runningWaypoint("a", "service", "0.1"), waypointClass, labelled(strings.Replace(web, "10.96", "10.97", 1), useWaypoint)), each: app(together, httpPort),
		changes: []edit{toNone("another's endpoint", newEndpoint(together, httpPort)), toOne("its endpoint", webSlice("one", "10.2.0.$v"))},
	},
	{
		name: "sidecars that call through waypoints", hbone: true, once: append([]string{waypointClass}, scoped...), proxies: sidecars("ns-$i/client"),
		each: slices.Concat(app(apart, httpPort, namespaceWith("ns-$i", useWaypoint)), runningWaypoint("ns-$i", "service", "$ip")),
		changes: []edit{
			toNone("an endpoint", newEndpoint(apart, httpPort)), toNone("a route", appRoute),
			toOne("a waypoint's endpoint", appSlice("ns-$i/gate", tunnelPort, "{addresses: [10.1$v.$ip]}")),
		},
	},
	{
		name: "a ztunnel and waypoints", once: []string{waypointClass}, proxies: ztunnels,
		each:    slices.Concat(app(apart, httpPort, namespaceWith("ns-$i", useWaypoint)), runningWaypoint("ns-$i", "all", "$ip")),
		changes: []edit{toOne("an endpoint", newEndpoint(apart, httpPort)), toOne("another waypoint", namespaceWith("ns-$i", "istio.io/use-waypoint: other-$v"))},
	},
}

func TestAConsumersRouteAppliesAtTheWaypointOnlyOnThePortThatItKeepsTo(t *testing.T) {
	m := meshOf(t, append(runningWaypoint("a", "service", "0.1"),
		labelled(object("Service", "a/web", "clusterIP: 10.96.0.1, ports: [{name: http, port: 80}, {name: http-other, port: 81}]"), useWaypoint),
		`{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: own, namespace: b}, spec: {parentRefs: [{group: "", kind: Service, name: web, namespace: a}],
  rules: [{filters: [{type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: x-consumer, value: b}]}}], backendRefs: [{name: web, namespace: a, port: 80}]}]}}`)...)
	own, caller := xdstest.ConfigOf(waypointProxy.snapshot(m)), xdstest.ConfigOf(m.Snapshot(podNode("b", "client", withHBONE), nil))
	for port, atWaypoint := range map[string]bool{"80": true, "81": false} {
		if got := own.Has(xds.RouteType, "inbound-vip|"+port+"||web.a.svc.cluster.local", "x-consumer", "/ns/b/sa/"); got != atWaypoint {
			t.Errorf("on port %s the waypoint has it: %v", port, got)
		}
		if got := caller.Has(xds.RouteType, port, "x-consumer"); got == atWaypoint {
			t.Errorf("on port %s the sidecar has it: %v", port, got)
		}
	}
}

const webAtWaypoint = "inbound-vip|80||web.a.svc.cluster.local"

func boundMesh(t *testing.T, more ...string) *mesh.Mesh {
	return meshOf(t, slices.Concat(runningWaypoint("a", "all", "0.1"), []string{namespaceWith("a", useWaypoint), web}, more)...)
}

func TestAnotherNamespacesRuleRunsBeforeTheWaypointAndNotAtIt(t *testing.T) {
	m := boundMesh(t, object("VirtualService", "b/own", "hosts: ["+webHost+"], http: [{rewrite: {uri: /admin}, route: [{destination: {host: "+webHost+"}}]}]"))
	if own := xdstest.ConfigOf(waypointProxy.snapshot(m)); !own.Has(xds.RouteType, webAtWaypoint) || own.Has(xds.RouteType, webAtWaypoint, "/admin") {
		t.Error("the waypoint applies it after its policies")
	}
	if !xdstest.ConfigOf(tunnelling.snapshot(m)).Has(xds.RouteType, "80", "/admin") {
		t.Error("a sidecar does not apply it")
	}
}

func TestAnEntryDoesNotTakeAPodsAddress(t *testing.T) {
	m := boundMesh(t, webPod("web-1", "10.1.0.1", true), serviceEntry("a/rival", "rival.example", "HTTP", "addresses: [10.1.0.1]"))
	var routes routev3.RouteConfiguration
	xdstest.ConfigOf(waypointProxy.snapshot(m)).Decode(t, "connect_terminate", &routes)
	var domains []string
	for _, host := range routes.GetVirtualHosts() {
		domains = append(domains, host.GetDomains()...)
	}
	if want := []string{"*", "10.1.0.1:*", "10.96.0.1:80"}; !slices.Equal(slices.Sorted(slices.Values(domains)), want) {
		t.Errorf("the domains are %q, want %q", domains, want)
	}
}

func TestAnyOfSomeMergedEntriesCanNameTheWaypoint(t *testing.T) {
	m := meshOf(t, append(runningWaypoint("a", "service", "0.1"), serviceEntry("a/first", "api.example", "HTTP", "addresses: [192.0.2.1]"),
		labelled(serviceEntry("a/second", "api.example", "TLS", "addresses: [192.0.2.1]"), useWaypoint))...)
	if !xdstest.ConfigOf(waypointProxy.snapshot(m)).Has(xds.ListenerType, "inbound-vip|443||api.example") {
		t.Error("the waypoint does not serve it")
	}
}

func TestADenyThatFallsToThePodsHoldsOnTheirOwnPorts(t *testing.T) {
	m := meshOf(t, web, strings.Replace(webPod("pod-1", "10.1.0.1", true), "enabled", "pending", 1),
		object("AuthorizationPolicy", "a/admin", "targetRefs: [{kind: Service, name: web}], action: DENY, rules: [{to: [{operation: {ports: ['80'], paths: [/admin]}}]}]"))
	var inbound listenerv3.Listener
	xdstest.ConfigOf(sidecar.snapshot(m)).Decode(t, "virtualInbound", &inbound)
	if !slices.ContainsFunc(inbound.GetFilterChains(), func(chain *listenerv3.FilterChain) bool {
		return chain.GetFilterChainMatch().GetDestinationPort().GetValue() == 8080 && bytes.Contains(chain.GetFilters()[0].GetTypedConfig().GetValue(), []byte("/admin"))
	}) {
		t.Error("port 8080 has no rule for /admin")
	}
}

func TestEveryKindOfRouteAndAClassesPolicyApplyAtAWaypoint(t *testing.T) {
	route := func(kind, port, more string) string {
		return fmt.Sprintf(`{apiVersion: gateway.networking.k8s.io/v1, kind: %s, metadata: {name: own, namespace: a},
  spec: {parentRefs: [{group: "", kind: Service, name: many, port: %s}], %s rules: [{backendRefs: [{name: web, port: 80}]}]}}`, kind, port, more)
	}
	own := xdstest.ConfigOf(waypointProxy.snapshot(boundMesh(t,
		object("Service", "a/many", "clusterIP: 10.96.0.2, ports: [{name: grpc, port: 7070}, "+tlsPort+", "+tcpPort+"]"),
		route("GRPCRoute", "7070", ""), route("TLSRoute", "443", "hostnames: [a.example],"), route("TCPRoute", "5432", ""),
		object("AuthorizationPolicy", "istio-system/class", "targetRefs: [{group: gateway.networking.k8s.io, kind: GatewayClass, name: fairway-waypoint}], rules: [{}]"))))
	for port, typeURL := range map[string]string{"7070": xds.RouteType, "443": xds.ListenerType, "5432": xds.ListenerType} {
		name := "inbound-vip|" + port + "||many.a.svc.cluster.local"
		if !own.Has(typeURL, name, webCluster) || !own.Has(xds.ListenerType, name, "policy[class]") {
			t.Errorf("port %s lacks its route or the policy", port)
		}
	}
}

func TestAnOnDemandZtunnelIsSentTheWaypointOfWhatItAsksFor(t *testing.T) {
	m := boundMesh(t, strings.Replace(webPod("web-1", "10.1.0.1", true), "node-1", "node-2", 1))
	for _, asked := range []string{"/10.96.0.1", "/10.1.0.1"} {
		few := follower{node: ztunnel.node, subscribe: map[string][]string{ambientapi.AddressType: {asked}}}
		names := strings.Join(xdstest.ConfigOf(few.snapshot(m)).Names(ambientapi.AddressType), " ")
		if !strings.Contains(names, "a/gate.a.svc.cluster.local") || !strings.Contains(names, "Pod/a/gate") {
			t.Errorf("for %s it has %s", asked, names)
		}
	}
}
