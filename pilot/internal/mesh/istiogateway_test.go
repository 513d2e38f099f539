package mesh_test

import (
	"slices"
	"strings"
	"testing"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"github.com/google/go-cmp/cmp"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/xds"
)

func TestAVirtualServiceOnAGatewayIsServedAtTheLimitAndReported(t *testing.T) {
	routes := `http: [{match: [{uri: {exact: /small}}], directResponse: {status: 200}}, {directResponse: {status: 201, body: {string: ` + strings.Repeat("x", 900_000) + `}}}]`
	hosts := func(count int) string { return "hosts: " + repeated("h#.example.com", count) + ", " }
	tls := ", tls: " + repeated("{match: [{sniHosts: [h#.example.com]}], route: [{destination: {host: web.a.svc.cluster.local}}]}", 100)
	cut := []string{"rule spec.http[1] --maxRuleRouteBytes"}
	for name, c := range map[string]struct {
		namespace, spec string
		statuses        []uint32
		reported        []string
	}{
		"within the limit":        {"b", hosts(2) + routes, []uint32{200, 201}, nil},
		"times hosts":             {"b", hosts(100) + routes, []uint32{200, 500}, cut},
		"for its own namespace":   {"a", hosts(100) + private + routes, []uint32{200, 500}, cut},
		"of the root namespace":   {meshtest.RootNamespace, hosts(10) + routes, []uint32{200, 201}, nil},
		"tls rules are held once": {"b", hosts(100) + "http: [{directResponse: {status: 200}}]" + tls, []uint32{200}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			m := meshOf(t, web, object("Gateway", "a/door", onDoor+httpServer), object("VirtualService", c.namespace+"/rule", "gateways: [a/door], "+c.spec))
			snapshot := m.Snapshot(podNode("a", "door", asGateway("istio", "door")), nil)
			table := new(routev3.RouteConfiguration)
			for name := range snapshot.Get(xds.RouteType).All() {
				xdstest.ConfigOf(snapshot).Decode(t, name, table)
			}
			if len(table.GetVirtualHosts()) == 0 {
				t.Fatal("no host is served")
			}
			var statuses []uint32
			for _, route := range table.GetVirtualHosts()[0].GetRoutes() {
				statuses = append(statuses, route.GetDirectResponse().GetStatus())
			}
			if diff := cmp.Diff(c.statuses, statuses) + cmp.Diff(c.reported, unserved(m)); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestAnIstioGatewayPastALimitIsRefused(t *testing.T) {
	server := func(hosts int, tls string) string {
		return "{port: {number: 443, name: https-#, protocol: HTTPS}, hosts: " + repeated("h#.example.com", hosts) + ", tls: {mode: SIMPLE, " + tls + "}}"
	}
	names := func(count int) string {
		return "credentialNames: " + strings.ReplaceAll(repeated("cert-#-@", count), "@", "#")
	}
	for name, c := range map[string]struct{ servers, want string }{
		"at the limits":   {repeated(server(4, names(2)), 4096), ""},
		"servers":         {repeated(server(1, names(1)), 4097), "spec.servers has 4097 servers: keep to the limit of 4096"},
		"hosts":           {repeated(server(8193, names(1)), 2), "spec.servers has 16386 hosts in all: keep to the limit of 16384"},
		"Secrets":         {repeated(server(1, names(16)), 513), "spec.servers has 8208 different Secrets in all: keep to the limit of 8192"},
		"credentialNames": {repeated(server(1, names(17)), 1), "spec.servers[0].tls.credentialNames has 17 names: keep to the limit of 16"},
		"tlsCertificates": {
			repeated(server(1, "tlsCertificates: "+repeated("{serverCertificate: /#.crt, privateKey: /#.key}", 17)), 1),
			"spec.servers[0].tls.tlsCertificates has 17 certificates: keep to the limit of 16",
		},
	} {
		t.Run(name, func(t *testing.T) {
			record, got := meshtest.Records(t, object("Gateway", "a/door", "servers: "+c.servers))[0], ""
			for _, p := range record.Problems {
				got += p.Field + " " + p.Reason + ": " + p.Remedy
			}
			if served := record.Value != nil; got != c.want || served != (c.want == "") {
				t.Errorf("served: %t, with the problems %q, want %q", served, got, c.want)
			}
		})
	}
}

// gatewayReasons returns, sorted, what is reported about the Gateways of one name.
func gatewayReasons(m *mesh.Mesh, name string) (reasons []string) {
	for ref, problems := range m.Problems() {
		for _, p := range problems {
			if ref.Name == name {
				reasons = append(reasons, p.Reason)
			}
		}
	}
	slices.Sort(reasons)
	return reasons
}

func TestAnIstioGatewayIsNotCheckedOnOtherPodsOfTheMesh(t *testing.T) {
	annotated := func(id, annotation string) string {
		return strings.Replace(labelledPod(id, "istio: door"), "labels:", "annotations: {"+annotation+"}, labels:", 1)
	}
	m := meshOf(t, object("Gateway", "a/broad", onDoor+httpsServer("x.example.com", "cert")), labelledPod("edge/door", "istio: door"),
		labelledPod("sidecar/app", "istio: door, security.istio.io/tlsMode: istio"),
		annotated("ambient/app", "ambient.istio.io/redirection: enabled"), annotated("proxyless/app", "inject.istio.io/templates: grpc-agent"))
	if reasons := gatewayReasons(m, "broad"); len(reasons) != 1 || !strings.Contains(reasons[0], "edge/cert") {
		t.Errorf("reported %q, want only that edge/cert is missing", reasons)
	}
}

func TestAGatewayWithAnEmptySelectorIsToldOfTheConflictsThatItLoses(t *testing.T) {
	const tcpServer = `servers: [{port: {number: 80, name: tcp, protocol: TCP}, hosts: ["*"]}]`
	m := meshOf(t, object("Gateway", "a/first", "selector: {app: edge, istio: door}, "+httpServer), object("Gateway", "a/second", tcpServer),
		object("Gateway", "a/secure", httpsServer("x.example.com", "cert")), labelledPod("plain/app", "app: web"), labelledPod("partly/app", "istio: door"))
	if reasons := gatewayReasons(m, "second"); len(reasons) != 0 {
		t.Errorf("reported %q while no pod has both Gateways", reasons)
	}
	apply(t, m, labelledPod("edge/door", "app: edge, istio: door"))
	if reasons := gatewayReasons(m, "second"); len(reasons) != 1 || !strings.Contains(reasons[0], "a/first") {
		t.Errorf("reported %q, want the conflict with a/first", reasons)
	}
	if reasons := gatewayReasons(m, "secure"); len(reasons) != 1 || !strings.Contains(reasons[0], "edge/cert") {
		t.Errorf("reported %q, want only that edge/cert is missing", reasons)
	}
}
