package mesh_test

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/generate/nametable"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

func podNode(namespace, name string, change func(*proxy.Node)) proxy.Node {
	node := meshtest.Sidecar(namespace)
	node.Name, node.Metrics = name, true
	if change != nil {
		change(&node)
	}
	return node
}

func ofKind(kind proxy.Kind) func(*proxy.Node) {
	return func(n *proxy.Node) { n.Kind, n.NodeName = kind, "node-1" }
}

var (
	loopback  = netip.MustParseAddr("127.0.0.1")
	dualStack = []netip.Addr{netip.MustParseAddr("10.1.0.1"), netip.MustParseAddr("fd01::1")}
)

// A follower is a client of the property tests, with what it asks for.
type follower struct {
	node      proxy.Node
	variant   xds.Variant
	subscribe map[string][]string
}

var (
	sidecar = follower{node: podNode("a", "pod-1", nil)}
	ztunnel = follower{node: podNode("istio-system", "all", ofKind(proxy.Ztunnel)), subscribe: map[string][]string{ambientapi.AddressType: nil, ambientapi.AuthorizationType: nil}}
)

var followers = []follower{
	sidecar,
	tunnelling,
	{node: podNode("a", "pod-1", func(n *proxy.Node) { n.Lazy = true })},
	{node: podNode("b", "pod-2", func(n *proxy.Node) { n.IPs, n.HBONE, n.DNSCapture, n.Lazy = dualStack, true, true, true })},
	{node: podNode("a", "pod-2", func(n *proxy.Node) { n.IPs, n.HBONE, n.Metrics = dualStack, true, true })},
	{node: podNode("a", "pod-2", func(n *proxy.Node) { n.IPs, n.DNSCapture = dualStack, true }), variant: xds.StateOfTheWorld},
	{node: podNode("b", "pod-1", func(n *proxy.Node) { n.Cluster = "remote" })},
	{node: podNode("b", "vm", func(n *proxy.Node) { n.Interception, n.NoSDS, n.Metrics = proxy.None, true, false })},
	{node: podNode("a", "pod-3", ofKind(proxy.DNS)), subscribe: map[string][]string{nametable.Type: nil}},
	ztunnel,
	{node: podNode("istio-system", "few", ofKind(proxy.Ztunnel)), subscribe: map[string][]string{ambientapi.AddressType: {"/10.96.0.1", "/10.1.0.2"}}},
	{node: podNode("a", "pod-1", ofKind(proxy.Proxyless)), subscribe: map[string][]string{
		xds.ListenerType: {"web:80", "x.example.com:80", "xds.istio.io/grpc/lds/inbound/0.0.0.0:8080"},
	}},
}

func (f follower) options(address string) xdstest.Options {
	return xdstest.Options{Address: address, Node: f.node.Proto(), Variant: f.variant, Subscribe: f.subscribe}
}

func (f follower) snapshot(m *mesh.Mesh) xds.Snapshot {
	subscriptions := view.Subscriptions{
		xds.RouteType:    view.Subscription{}.WithNames("outbound|80||web.a.svc.cluster.local", "outbound|80||x.example.com"),
		xds.ClusterType:  view.Subscription{}.WithNames("outbound|80||web.a.svc.cluster.local", "outbound|80|v1|x.example.com"),
		xds.EndpointType: view.Subscription{}.WithNames("outbound|80||web.a.svc.cluster.local", "outbound|80|v1|x.example.com"),
	}
	for typeURL, names := range f.subscribe {
		subscriptions[typeURL] = view.Subscription{Wildcard: names == nil}.WithNames(names...)
	}
	return m.Snapshot(f.node, subscriptions)
}

const withJudge = providers + "- " + judge + "\n"

var meshConfigs = []string{"", withJudge, providers + "discoverySelectors: [{matchExpressions: [{key: mesh, operator: NotIn, values: ['off']}]}]", "defaultServiceExportTo: ['.', b]"}

func TestStreamsHoldWhatAColdStartWouldSend(t *testing.T) {
	seeds(t, 4, func(t *testing.T, w *world) {
		config := meshtest.Config(t, pick(w.random, meshConfigs))
		live := meshtest.New(config)
		address, _ := serve(t, live, nil)
		var clients []*xdstest.Client
		agents := map[int]*lazyAgent{} // by follower
		for _, f := range followers {
			if f.node.Lazy {
				agents[len(clients)] = startLazyAgent(t, f, address)
				clients = append(clients, agents[len(clients)].envoy)
			} else {
				clients = append(clients, xdstest.Connect(t, f.options(address)))
			}
		}
		for step := 1; step <= 120; step++ {
			live.Apply(feed.Batch{Records: w.batch()})
			switch w.random.IntN(30) {
			case 0:
				config = meshtest.Config(t, pick(w.random, meshConfigs))
				live.Reconfigure(config)
			case 1, 2, 3:
				pick(w.random, clients).Reconnect("")
			case 4, 5, 6, 7, 8:
				live.Sweep()
			}
			for i := range followers {
				if agent := agents[i]; agent != nil {
					agent.stir(w.random, live)
				}
			}
			if step%2 != 0 {
				continue
			}
			cold := meshtest.New(config, w.shuffled()...)
			requireSameState(t, step, live, cold)
			if step%60 == 0 {
				coldAddress, _ := serve(t, cold, nil)
				for i, f := range followers {
					if f.node.Lazy {
						agents[i].awaitColdStart(t, cold)
					} else {
						clients[i].AwaitEqual(t, xdstest.Fetch(t, f.options(coldAddress)))
					}
				}
			}
		}
	})
}

func requireSameState(t *testing.T, step int, live, cold *mesh.Mesh) {
	t.Helper()
	for _, f := range followers {
		if err := xdstest.ConfigOf(f.snapshot(live)).Diff(xdstest.ConfigOf(f.snapshot(cold))); err != nil {
			t.Fatalf("after step %d, %s %s: %v", step, f.node.Kind, f.node.ID(), err)
		}
	}
	if step%10 == 0 {
		requireLazyAsEager(t, step, live)
	}
	if diff := cmp.Diff(proxyLevels(cold, "a", "web"), proxyLevels(live, "a", "web")); diff != "" {
		t.Fatalf("after step %d, a new pod's settings differ (-cold +live):\n%s", step, diff)
	}
	requireSameFindings(t, step, live, cold)
}

func requireSameFindings(t *testing.T, step int, live, cold *mesh.Mesh) {
	t.Helper()
	if got, want := live.Conflicts(), cold.Conflicts(); !slices.Equal(got, want) {
		t.Fatalf("after step %d, conflicts differ (-cold +live):\n%s", step, cmp.Diff(want, got))
	}
	if diff := cmp.Diff(cold.Problems(), live.Problems()); diff != "" {
		t.Fatalf("after step %d, problems differ (-cold +live):\n%s", step, diff)
	}
}

// A view derives only the hostnames in which its namespace or labels may matter, and takes the rest from its base.
func TestSharingBetweenViewsChangesNothing(t *testing.T) {
	seeds(t, 6, func(t *testing.T, w *world) {
		m := meshtest.New(meshtest.Config(t, pick(w.random, meshConfigs)))
		for step := range 200 {
			m.Apply(feed.Batch{Records: []registry.Record{w.next()}})
			for _, namespace := range []string{"a", "b", "c", meshtest.RootNamespace} {
				node := podNode(namespace, pick(w.random, []string{"pod-1", "pod-2", "pod-3"}), nil)
				if differing := changed(m.Snapshot(node, nil), m.SnapshotWithoutBase(node)); len(differing) > 0 {
					t.Fatalf("after step %d, %s: %q", step, node.ID(), differing)
				}
			}
		}
	})
}
