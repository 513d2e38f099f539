package mesh_test

import (
	"slices"
	"strings"
	"testing"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/generate/nametable"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

// routedTo returns the cluster of the first route of each domain on port 80.
func routedTo(t *testing.T, config xdstest.Config) map[string]string {
	t.Helper()
	var routes routev3.RouteConfiguration
	config.Decode(t, "80", &routes)
	clusters := map[string]string{}
	for _, host := range routes.GetVirtualHosts() {
		for _, domain := range host.GetDomains() {
			if _, repeated := clusters[domain]; repeated {
				t.Errorf("the domain %s is repeated", domain)
			}
			clusters[domain] = host.GetRoutes()[0].GetRoute().GetCluster()
		}
	}
	return clusters
}

func httpEntry(id, host string) string {
	return object("ServiceEntry", id, `hosts: ["`+host+`"], ports: [{name: http, number: 80, protocol: HTTP}]`)
}

func TestOnlyKubernetesNamesGetShortForms(t *testing.T) {
	domains := routedTo(t, held(sidecar, meshOf(t, web, httpEntry("a/lookalike", "web.a.svc.other.io"))))
	for _, name := range []string{"web", "web.a", "web.a.svc", webHost, webHost + ".", "10.96.0.1"} {
		if domains[name] != webCluster {
			t.Errorf("%s goes to %q", name, domains[name])
		}
	}
	if got := domains["web.a.svc.other.io"]; got != "outbound|80||web.a.svc.other.io" {
		t.Errorf("the entry's own name goes to %q", got)
	}
}

func TestAWildcardDoesNotCatchAServiceThatIsOutOfScope(t *testing.T) {
	m := meshOf(t, web, httpEntry("b/greedy", "*.cluster.local"), object("Sidecar", "b/own", `egress: [{hosts: ["./*"]}]`))
	if got := routedTo(t, held(follower{node: podNode("b", "client", nil)}, m))[webHost]; got != "PassthroughCluster" {
		t.Errorf("the Service's name goes to %q", got)
	}
}

func TestARangeOrAWholePortDoesNotCatchAClusterIP(t *testing.T) {
	for _, addresses := range []string{"", "addresses: [10.96.0.0/12],"} {
		config := held(sidecar, meshOf(t, web, object("ServiceEntry", "a/greedy", addresses+`hosts: [x.example.com], ports: [{name: tcp, number: 80, protocol: TCP}]`)))
		if !config.Has(xds.ListenerType, "0.0.0.0_80", "x.example.com") {
			t.Errorf("with %q, the entry gets nothing", addresses)
		}
		if !config.Has(xds.ListenerType, "10.96.0.1_80", "http_connection_manager") || config.Has(xds.ListenerType, "10.96.0.1_80", "x.example.com") {
			t.Errorf("with %q, the ClusterIP has no listener of its own", addresses)
		}
	}
}

func TestAVirtualServiceBringsBackTheServiceAndNotItsRival(t *testing.T) {
	m := meshOf(t, web, webSlice("one", "10.1.0.1"), object("Sidecar", "b/own", `egress: [{hosts: ["./*"]}]`),
		object("ServiceEntry", "b/squat", "hosts: ["+webHost+"], resolution: STATIC, endpoints: [{address: 192.0.2.1}], ports: [{name: http, number: 80, protocol: HTTP}]"),
		httpEntry("b/front", "front.example.com"),
		object("VirtualService", "b/front", "hosts: [front.example.com], http: [{route: [{destination: {host: "+webHost+"}}]}]"))
	config := held(follower{node: podNode("b", "client", nil)}, m)
	if !config.Has(xds.EndpointType, webCluster, "10.1.0.1") || config.Has(xds.EndpointType, webCluster, "192.0.2.1") {
		t.Errorf("the route does not lead to the Service alone")
	}
}

func TestAnIPv6OnlyProxyGetsNoIPv4Listener(t *testing.T) {
	m := meshOf(t, object("Service", "a/web", "clusterIP: None, ports: [{name: tcp, port: 5432}, {name: http, port: 80}]"), webSlice("one", "10.1.0.1"),
		object("Service", "a/old", "clusterIP: 10.96.0.2, ports: [{name: tcp, port: 3306}]"))
	config := held(follower{node: podNode("a", "client", func(n *proxy.Node) { n.IPs = dualStack[1:] })}, m)
	if got, want := config.Names(xds.ListenerType), []string{"[::]_80", "virtualInbound", "virtualOutbound"}; !slices.Equal(got, want) {
		t.Errorf("listeners %q, want %q", got, want)
	}
	for _, name := range config.Names(xds.ListenerType) {
		var l listenerv3.Listener
		if config.Decode(t, name, &l); l.ValidateAll() != nil || !strings.Contains(l.GetAddress().GetSocketAddress().GetAddress(), ":") {
			t.Errorf("%s is at %v: %v", name, l.GetAddress(), l.ValidateAll())
		}
	}
}

func TestAProxyKeepsItsInboundClusterWhileItsPodIsUnknown(t *testing.T) {
	m := meshOf(t, web)
	address, _ := serve(t, m, nil)
	early := follower{node: podNode("a", "web-1", func(n *proxy.Node) { n.Labels = registry.Labels{"app": "web"} })}
	client := xdstest.Connect(t, early.options(address))
	client.AwaitResource(t, xds.ClusterType, "inbound|8080||")

	// The pod's own labels take over, and these select another Service too.
	apply(t, m, strings.Replace(webPod("web-1", "10.1.0.1", true), "app: web", "app: web, admin: open", 1),
		object("Service", "a/admin", "clusterIP: 10.96.0.2, selector: {admin: open}, ports: [{name: http, port: 9090}]"))
	client.AwaitResource(t, xds.ClusterType, "inbound|9090||")
	client.AwaitResource(t, xds.ClusterType, "inbound|8080||")
}

func TestTheNameTableUnitesSlicesAndFamiliesAndLeavesLocalServicesToTheCluster(t *testing.T) {
	m := meshOf(t, object("Service", "a/web", "clusterIP: None, ports: [{name: tcp, port: 5432}]"),
		webSlice("one", "10.1.0.1"), webSlice("two", "10.1.0.2"), webSlice("six", "fd01::1"),
		object("ServiceEntry", "a/greedy", `hosts: ["*.cluster.local"], addresses: [192.0.2.1], ports: [{name: http, number: 80, protocol: HTTP}]`))
	resolver := follower{node: podNode("a", "client", ofKind(proxy.DNS))}
	if names := held(resolver, m).Names(nametable.Type); len(names) > 0 {
		t.Errorf("in the Service's own cluster, the table has %q", names)
	}
	resolver.node.Cluster = "remote"
	var record structpb.ListValue
	held(resolver, m).Decode(t, webHost, &record)
	if got, _ := record.MarshalJSON(); strings.ReplaceAll(string(got), " ", "") != `["10.1.0.1","10.1.0.2","fd01::1"]` {
		t.Errorf("in another cluster, the name has %s", got)
	}
}

func TestAWildcardWithinALabelIsNoServerName(t *testing.T) {
	config := held(sidecar, meshOf(t,
		object("ServiceEntry", "a/all", `hosts: ["*.example.com"], ports: [{name: tls, number: 443, protocol: TLS}]`),
		object("VirtualService", "a/some", `hosts: ["*-test.example.com"], http: [{route: [{destination: {host: "*.example.com"}}]}]`)))
	if !config.Has(xds.ListenerType, "0.0.0.0_443") || config.Has(xds.ListenerType, "0.0.0.0_443", "*-test") {
		t.Error("Envoy would reject the listener")
	}
}

func TestWithoutRedirectionNoServiceIsBoundOnAPortOfTheSidecars(t *testing.T) {
	m := meshOf(t, object("Service", "a/gateway", "clusterIP: 10.96.0.2, ports: [{name: http, port: 80}, {name: status, port: 15021}, {name: tcp, port: 15000}]"))
	direct := follower{node: podNode("a", "client", func(n *proxy.Node) { n.Interception = proxy.None })}
	if got, want := held(direct, m).Names(xds.ListenerType), []string{"127.0.0.1_80"}; !slices.Equal(got, want) {
		t.Errorf("listeners %q, want %q", got, want)
	}
}
