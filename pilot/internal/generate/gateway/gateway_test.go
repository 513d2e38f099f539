package gateway_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/internal/testing/testpki"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/generate/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/view/viewtest"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

func apiObject(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: gateway.networking.k8s.io/v1, kind: %s, metadata: {name: %s, namespace: shop}, spec: {%s}}", kind, name, spec)
}

func apiGateway(listeners ...string) []string {
	return []string{
		"{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: fairway}, spec: {controllerName: fairway.io/gateway-controller}}",
		apiObject("Gateway", "door", "gatewayClassName: fairway, listeners: ["+strings.Join(listeners, ", ")+"]"),
	}
}

func secretOf(pair testpki.Pair) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: cert, namespace: shop}, stringData: {tls.crt: %q, tls.key: %q}}", pair.Cert, pair.Key)
}

func service(i int) string {
	return viewtest.Object("Service", fmt.Sprint("shop/s", i), "ports: [{name: http, port: 80}, {name: http-unused, port: 81}]")
}

// An api has a Gateway with one HTTPS server, whose Secret is shop/cert.
type api struct {
	name    string
	labels  registry.Labels
	gateway []string
	route   func(i int) string // from its own host to its own service
	secret  string
}

var apis = []api{{
	name: "Istio", labels: registry.Labels{"istio": "door"}, secret: "kubernetes://cert",
	gateway: []string{viewtest.Object("Gateway", "shop/door",
		`selector: {istio: door}, servers: [{port: {number: 443, name: web, protocol: HTTPS}, hosts: ["*"], tls: {mode: SIMPLE, credentialName: cert}}]`)},
	route: func(i int) string {
		return viewtest.Object("VirtualService", fmt.Sprint("shop/r", i),
			fmt.Sprintf("gateways: [door], hosts: [h%d.example.com], http: [{route: [{destination: {host: s%[1]d, port: {number: 80}}}]}]", i))
	},
}, {
	name: "Gateway API", labels: registry.Labels{gatewaystate.NameLabel: "door"}, secret: "kubernetes-gateway://shop/cert",
	gateway: apiGateway("{name: web, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: cert}]}}"),
	route: func(i int) string {
		return apiObject("HTTPRoute", fmt.Sprint("r", i), fmt.Sprintf("parentRefs: [{name: door}], hostnames: [h%d.example.com], rules: [{backendRefs: [{name: s%[1]d, port: 80}]}]", i))
	},
}}

func (a api) node() proxy.Node {
	node := meshtest.Sidecar("shop")
	node.Kind, node.Labels, node.ServiceAccount, node.Verified = proxy.Router, a.labels, "door-fairway", true
	return node
}

func follow(v viewtest.Views, node proxy.Node) func() xdstest.Config {
	return v.Watch(gateway.New(v.Views).SnapshotFunc(v.NewProxy(node, nil)))
}

func eachAPI(t *testing.T, test func(*testing.T, api, viewtest.Views)) {
	for _, a := range apis {
		t.Run(a.name, func(t *testing.T) {
			test(t, a, viewtest.New(t, append(slices.Clip(a.gateway), secretOf(testpki.NewAuthority(t).Issue("example.com")))...))
		})
	}
}

func changedTypes(before, after xdstest.Config) (types []string) {
	for _, typeURL := range []string{xds.ClusterType, xds.EndpointType, xds.ListenerType, xds.RouteType, xds.SecretType} {
		if (xdstest.Config{typeURL: before[typeURL]}).Diff(xdstest.Config{typeURL: after[typeURL]}) != nil {
			types = append(types, typeURL)
		}
	}
	return types
}

func TestARouteBringsItsOwnClusterAndLeavesTheListener(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api, v viewtest.Views) {
		v.Apply(service(1), service(2))
		held := follow(v, a.node())
		before := held()
		v.Apply(a.route(1))
		if got, want := changedTypes(before, held()), []string{xds.ClusterType, xds.EndpointType, xds.RouteType}; !slices.Equal(got, want) {
			t.Errorf("changed %q, want %q", got, want)
		}
		if got, want := held().Names(xds.ClusterType), []string{"outbound|80||s1.shop.svc.cluster.local"}; !slices.Equal(got, want) {
			t.Errorf("clusters are %q, want %q", got, want)
		}
		v.Delete(a.route(1))
		if err := held().Diff(before); err != nil {
			t.Errorf("something outlived its route: %v", err)
		}
	})
}

func TestNoRouteLeadsToTheGatewaysOwnProxy(t *testing.T) {
	for _, c := range []struct {
		resolution, address string
		port                int
		sent                bool
	}{
		{"STATIC", "127.0.0.1", 15000, false},
		{"STATIC", "0.0.0.0", 15000, false},
		{"STATIC", "::1", 15020, false},
		{"STATIC", "unix:///run/agent.sock", 80, false},
		{"DNS", "localhost", 15000, false},
		{"DNS_ROUND_ROBIN", "self.example.org", 15000, false},
		{"STATIC", "127.0.0.1", 8080, true},
		{"STATIC", "10.1.2.3", 15000, true},
		{"DNS", "web.example.org", 8080, true},
	} {
		a := apis[0]
		v := viewtest.New(t, append(slices.Clip(a.gateway), secretOf(testpki.NewAuthority(t).Issue("example.com")),
			viewtest.Object("ServiceEntry", "shop/inner", fmt.Sprintf(
				"hosts: [inner.example], resolution: %s, ports: [{name: http, number: 80, protocol: HTTP, targetPort: %d}], endpoints: [{address: %q}]", c.resolution, c.port, c.address)),
			viewtest.Object("VirtualService", "shop/inner", "gateways: [door], hosts: [example.com], http: [{route: [{destination: {host: inner.example}}]}]"))...)
		const name = "outbound|80||inner.example"
		held, address := follow(v, a.node())(), strings.TrimPrefix(c.address, "unix://")
		if !held.Has(xds.ClusterType, name) {
			t.Fatalf("%+v: the route has no cluster", c)
		}
		if sent := held.Has(xds.ClusterType, name, address) || held.Has(xds.EndpointType, name, address); sent != c.sent {
			t.Errorf("%+v: the endpoint is sent: %v", c, sent)
		}
	}
}

func TestAHostOfAnotherRegistryIsABackendUntilAnEntryTakesIt(t *testing.T) {
	const host = "billing.service.consul"
	a := apis[1]
	v := viewtest.New(t, append(slices.Clip(a.gateway), secretOf(testpki.NewAuthority(t).Issue("example.com")), apiObject("HTTPRoute", "billing",
		"parentRefs: [{name: door}], rules: [{backendRefs: [{group: networking.istio.io, kind: Hostname, name: "+host+", port: 80}]}]"))...)
	v.Registry.Put(registry.Ref{Source: "consul", Kind: "Service", Name: "billing"}, &registry.Service{
		Class: registry.ClassOther, Hostnames: []string{host}, ExportTo: registry.ExportTo{"*"},
		Ports:     []registry.Port{{Name: "http", Number: 80, Protocol: registry.ProtocolHTTP}},
		Endpoints: []registry.Endpoint{{Address: "192.0.2.1"}},
	})
	held := follow(v, a.node())
	reaches := func(address string) bool { return held().Has(xds.EndpointType, "outbound|80||"+host, address) }
	if !reaches("192.0.2.1") {
		t.Errorf("it lacks the registry's endpoint, and has the clusters %q", held().Names(xds.ClusterType))
	}
	v.Apply(viewtest.Object("ServiceEntry", "shop/billing",
		"hosts: ["+host+"], resolution: STATIC, ports: [{name: http, number: 80, protocol: HTTP}], endpoints: [{address: 192.0.2.2}]"))
	if reaches("192.0.2.1") || !reaches("192.0.2.2") {
		t.Error("it does not reach the entry's endpoint alone")
	}
}

func TestARotationChangesOnlyTheSecret(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api, v viewtest.Views) {
		held := follow(v, a.node())
		before, rotated := held(), testpki.NewAuthority(t).Issue("example.com")
		v.Apply(secretOf(rotated))
		if got := changedTypes(before, held()); !slices.Equal(got, []string{xds.SecretType}) || !held().Has(xds.SecretType, a.secret, rotated.Key) {
			t.Errorf("changed %q, and has the secrets %q", got, held().Names(xds.SecretType))
		}
	})
}

func TestWhoGetsAKey(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api, v viewtest.Views) {
		for name, c := range map[string]struct {
			change  func(*proxy.Node)
			allowed bool
		}{
			"the gateway itself":   {func(*proxy.Node) {}, true},
			"not authenticated":    {func(n *proxy.Node) { n.Verified = false }, false},
			"of another namespace": {func(n *proxy.Node) { n.Namespace = "other" }, false},
			"of another cluster":   {func(n *proxy.Node) { n.Cluster = "remote" }, false},
			// Without a cluster to ask, Istio's rule has only the namespace to go by.
			"of another account": {func(n *proxy.Node) { n.ServiceAccount = "guest" }, a.name == "Istio"},
		} {
			node := a.node()
			c.change(&node)
			held := follow(v, node)()
			if has, named := held.Has(xds.SecretType, a.secret), held.Has(xds.ListenerType, "0.0.0.0_443", a.secret); has != c.allowed || named != c.allowed {
				t.Errorf("%s: has the key: %t; its listener names it: %t", name, has, named)
			}
		}
	})
}

func TestANewRouteCostsTheSameAmongMany(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api, v viewtest.Views) {
		follow(v, a.node())
		var costs []int
		for _, size := range []int{10, 300} {
			var many []string
			for i := range size {
				many = append(many, service(size+i), a.route(size+i))
			}
			v.Apply(append(many, service(2*size))...)
			before := v.Graph.Work()
			v.Apply(a.route(2 * size))
			after := v.Graph.Work()
			costs = append(costs, after.Derivations+after.Reads-before.Derivations-before.Reads)
		}
		if costs[0] == 0 || costs[1] > costs[0] {
			t.Errorf("it cost %d among 10 routes, and %d among 310", costs[0], costs[1])
		}
	})
}

func TestManyHTTPSListenersDoNotAllListEachOther(t *testing.T) {
	listener := func(name, hostname string) string {
		return fmt.Sprintf("{name: %s, port: 443, protocol: HTTPS, hostname: %q, tls: {certificateRefs: [{name: cert}]}}", name, hostname)
	}
	manifests := apiGateway(listener("wild", "*.a.example.com"), listener("within", "x.a.example.com"))
	manifests[1] = strings.Replace(manifests[1], "listeners:", "allowedListeners: {namespaces: {from: Same}}, listeners:", 1)
	for i := range 70 {
		manifests = append(manifests, apiObject("ListenerSet", fmt.Sprint("set", i), "parentRef: {name: door}, listeners: ["+listener("web", fmt.Sprintf("h%d.example.com", i))+"]"))
	}
	v := viewtest.New(t, append(manifests, secretOf(testpki.NewAuthority(t).Issue("example.com")))...)
	held := follow(v, apis[1].node())()
	for table, want := range map[string][]string{
		"https.443.Gateway/shop/door/wild":    {"* 421", "*.a.example.com 0", "x.a.example.com 421"},
		"https.443.ListenerSet/shop/set3/web": {"* 421", "h3.example.com 0"},
	} {
		routes := new(routev3.RouteConfiguration)
		held.Decode(t, table, routes)
		var got []string
		for _, host := range routes.GetVirtualHosts() {
			got = append(got, fmt.Sprint(host.GetDomains()[0], " ", append(host.GetRoutes(), nil)[0].GetDirectResponse().GetStatus()))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s has %q, want %q", table, got, want)
		}
	}
}

// Envoy would wait for the endpoints of such a cluster for ever, and take no later cluster meanwhile.
func TestASubsetOverTheLimitGetsNoCluster(t *testing.T) {
	a := apis[0]
	v := viewtest.New(t, append(slices.Clip(a.gateway), secretOf(testpki.NewAuthority(t).Issue("example.com")), service(1))...)
	var subsets []string
	for i := range v.Config.Limits.EndpointSubsets + 1 {
		subsets = append(subsets, fmt.Sprintf("{name: v%d}", i))
	}
	v.Apply(viewtest.Object("DestinationRule", "shop/s1", "host: s1, subsets: ["+strings.Join(subsets, ", ")+"]"),
		viewtest.Object("VirtualService", "shop/s1", fmt.Sprintf(`gateways: [door], hosts: [example.com], http: [{route: [
			{destination: {host: s1, port: {number: 80}, subset: v0}, weight: 1}, {destination: {host: s1, port: {number: 80}, subset: v%d}, weight: 1}]}]`, len(subsets)-1)))
	held, want := follow(v, a.node())(), []string{"outbound|80|v0|s1.shop.svc.cluster.local"}
	if clusters, assignments := held.Names(xds.ClusterType), held.Names(xds.EndpointType); !slices.Equal(clusters, want) || !slices.Equal(assignments, want) {
		t.Errorf("it has the clusters %q and the assignments %q, want %q of each", clusters, assignments, want)
	}
}

func TestCatchAllsOfMergedVirtualServicesGoLast(t *testing.T) {
	a := apis[0]
	v := viewtest.New(t, append(slices.Clip(a.gateway), secretOf(testpki.NewAuthority(t).Issue("example.com")))...)
	rule := func(name, uri string) string {
		return fmt.Sprintf("{name: %s, match: [{uri: {%s}}], directResponse: {status: 200}}", name, uri)
	}
	for name, rules := range map[string][]string{ // they are of one age, so their names decide
		"a": {rule("a1", "prefix: /a"), rule("a-all", "prefix: /"), rule("unreachable", "prefix: /z")},
		"b": {rule("b1", "prefix: /a/b"), rule("b-all", `regex: ".*"`)},
		"c": {rule("c1", "prefix: /c")},
	} {
		v.Apply(viewtest.Object("VirtualService", "shop/"+name, "gateways: [door], hosts: [example.com], http: ["+strings.Join(rules, ", ")+"]"))
	}
	table := new(routev3.RouteConfiguration)
	follow(v, a.node())().Decode(t, "https.443.web.door.shop", table)
	var got []string
	for _, r := range table.GetVirtualHosts()[0].GetRoutes() {
		got = append(got, r.GetName())
	}
	if want := []string{"a1", "b1", "c1", "a-all", "b-all"}; !slices.Equal(got, want) {
		t.Errorf("the routes are %q, want %q", got, want)
	}
}
