package mesh_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"github.com/google/go-cmp/cmp"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

const (
	largestRing  = "trafficPolicy: {loadBalancer: {consistentHash: {useSourceIp: true, ringHash: {minimumRingSize: 8388608}}}}"
	threeSubsets = "subsets: [{name: v1}, {name: v2}, {name: v3}]"
)

// repeated returns a list of count items, each with its number in place of any #.
func repeated(item string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i+1))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

var servedAs = regexp.MustCompile(`served as [^:]+|--maxRule\w+`)

// unserved returns, sorted, what a mesh reports as not served: the field, what is served, and the flag to raise.
func unserved(m *mesh.Mesh) (found []string) {
	for ref, problems := range m.Problems() {
		for _, p := range problems {
			if p.Severity != registry.Warning {
				found = append(found, strings.Join(append([]string{ref.Name, p.Field}, servedAs.FindAllString(p.Reason+p.Remedy, -1)...), " "))
			}
		}
	}
	slices.Sort(found)
	return found
}

func TestADestinationRuleIsServedAtTheLimitsAndReported(t *testing.T) {
	const (
		ringField = "spec.trafficPolicy.loadBalancer.consistentHash.ringHash.minimumRingSize"
		wildcard  = `host: "*.a.svc.cluster.local", `
	)
	rule := func(spec string) string { return object("DestinationRule", "a/rule", spec) }
	wide := object("Service", "a/wide", "clusterIP: 10.96.0.2, ports: "+repeated("{name: http-#, port: #}", 127))
	for name, c := range map[string]struct {
		objects  []string
		limits   meshconfig.Limits
		served   string // of the Service a/web, to a client in its namespace
		reported []string
	}{
		"an everyday ring": {
			objects: []string{rule("host: web, trafficPolicy: {loadBalancer: {consistentHash: {useSourceIp: true}}}, " + threeSubsets)},
			served:  "4 clusters, ring 1024 to 65536",
		},
		"the largest ring, times subsets": {
			objects: []string{rule("host: web, " + largestRing + ", " + threeSubsets)},
			served:  "4 clusters, ring 262144 to 262144", reported: []string{"rule " + ringField + " served as 262144 --maxRuleHashEntries"},
		},
		"a raised limit": {
			objects: []string{rule("host: web, " + largestRing + ", " + threeSubsets)}, limits: meshconfig.Limits{HashEntries: 4 << 23},
			served: "4 clusters, ring 8388608 to 8388608",
		},
		"a rule for its own namespace": {
			objects: []string{rule(`host: web, exportTo: ["."], ` + largestRing)}, served: "1 clusters, ring 8388608 to 0",
		},
		"a rule of the root namespace": {
			objects: []string{object("DestinationRule", "istio-system/rule", wildcard+largestRing)}, served: "1 clusters, ring 8388608 to 0",
		},
		"times hosts and ports": {
			objects: []string{wide, rule(wildcard + largestRing)},
			served:  "1 clusters, ring 8192 to 8192", reported: []string{"rule " + ringField + " served as 8192 --maxRuleHashEntries"},
		},
		"times priorities": {
			objects: []string{rule("host: web, trafficPolicy: {loadBalancer: {consistentHash: {useSourceIp: true, ringHash: {minimumRingSize: 1048576}}, " +
				"localityLbSetting: {failoverPriority: [a, b, c]}}}")},
			served: "1 clusters, ring 262144 to 262144", reported: []string{"rule " + ringField + " served as 262144 --maxRuleHashEntries"},
		},
		"times the subsets of another rule": {
			objects: []string{rule("host: web, " + largestRing), object("DestinationRule", "a/more", "host: web, "+threeSubsets)},
			served:  "4 clusters, ring 262144 to 262144", reported: []string{"rule " + ringField + " served as 262144 --maxRuleHashEntries"},
		},
		"a Maglev table": {
			objects:  []string{rule("host: web, trafficPolicy: {loadBalancer: {consistentHash: {useSourceIp: true, maglev: {tableSize: 5000011}}}}")},
			served:   "1 clusters, table 1048573",
			reported: []string{"rule spec.trafficPolicy.loadBalancer.consistentHash.maglev.tableSize served as 1048573 --maxRuleHashEntries"},
		},
		"subsets times ports": {
			objects: []string{wide, rule(wildcard + "subsets: " + repeated("{name: v#, labels: {version: v#}}", 40))},
			served:  "17 clusters", reported: []string{"rule spec.subsets[16].name --maxRuleSubsetClusters"},
		},
		"subsets of the same endpoints": {
			objects: []string{rule("host: web, subsets: " + repeated("{name: v#, labels: {key#: a}}", 40))},
			served:  "33 clusters", reported: []string{"rule spec.subsets[32].name --maxRuleEndpointSubsets"},
		},
		"outlier detection times ports": {
			objects: []string{wide, rule(wildcard + "trafficPolicy: {outlierDetection: {interval: 1ms}}")},
			served:  "1 clusters, interval 64ms", reported: []string{"rule spec.trafficPolicy.outlierDetection.interval served as 64ms --maxRuleSubsetClusters"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := meshtest.New(meshtest.Config(t, "").WithLimits(c.limits))
			apply(t, m, append(c.objects, web)...)
			config, cluster := xdstest.ConfigOf(m.Snapshot(podNode("a", "client", nil), nil)), new(clusterv3.Cluster)
			config.Decode(t, webCluster, cluster)
			served := fmt.Sprint(len(slices.DeleteFunc(config.Names(xds.ClusterType), func(name string) bool { return !strings.HasSuffix(name, webHost) })), " clusters")
			if ring := cluster.GetRingHashLbConfig(); ring != nil {
				served += fmt.Sprint(", ring ", ring.GetMinimumRingSize().GetValue(), " to ", ring.GetMaximumRingSize().GetValue())
			}
			if maglev := cluster.GetMaglevLbConfig(); maglev != nil {
				served += fmt.Sprint(", table ", maglev.GetTableSize().GetValue())
			}
			if outliers := cluster.GetOutlierDetection(); outliers != nil {
				served += fmt.Sprint(", interval ", outliers.GetInterval().AsDuration())
			}
			if served != c.served {
				t.Errorf("served %q, want %q", served, c.served)
			}
			if diff := cmp.Diff(c.reported, unserved(m)); diff != "" {
				t.Errorf("reported (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAVirtualServiceIsServedAtTheLimitAndReported(t *testing.T) {
	routes := "hosts: [web], http: " + repeated("{match: [{uri: {exact: /#}}], route: [{destination: {host: web}}]}", 10)
	twoPorts := object("Service", "a/web", "clusterIP: 10.96.0.1, ports: [{name: http, port: 80}, {name: http-more, port: 81}]")
	cut := func(first int) []string {
		return []string{fmt.Sprintf("rule spec.http[%d] --maxRuleRouteBytes", first)}
	}
	for name, c := range map[string]struct {
		service, spec string
		limit, served int
		reported      []string
	}{
		"within the limit":      {web, routes, 0, 10, nil},
		"over it":               {web, routes, 30_000, 4, cut(4)},
		"times ports":           {twoPorts, routes, 30_000, 2, cut(2)},
		"with no room at all":   {web, routes, 1, 0, cut(0)},
		"for its own namespace": {web, routes + `, exportTo: ["."]`, 1, 10, nil},
	} {
		t.Run(name, func(t *testing.T) {
			m := meshtest.New(meshtest.Config(t, "").WithLimits(meshconfig.Limits{RouteBytes: c.limit}))
			apply(t, m, c.service, object("VirtualService", "a/rule", c.spec))
			config := new(routev3.RouteConfiguration)
			xdstest.ConfigOf(m.Snapshot(podNode("a", "client", nil), nil)).Decode(t, "80", config)
			var got, want []string
			for _, host := range config.GetVirtualHosts() {
				for _, route := range host.GetRoutes() {
					if host.GetName() == webHost+":80" {
						got = append(got, fmt.Sprint(route.GetMatch().GetPath(), " ", route.GetDirectResponse().GetStatus()))
					}
				}
			}
			for i := range c.served {
				want = append(want, fmt.Sprint("/", i+1, " 0"))
			}
			if c.reported != nil {
				want = append(want, " 500")
			}
			if diff := cmp.Diff(want, got) + cmp.Diff(c.reported, unserved(m)); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestNoRuleCostsAnotherNamespacesEnvoyMuch(t *testing.T) {
	const mostGrowth = 128 << 20
	entry := func(weight int) string {
		return object("ServiceEntry", "a/costly", fmt.Sprintf(`hosts: [costly.example.com], ports: [{name: http, number: 80, protocol: HTTP}],
  resolution: STATIC, endpoints: [{address: 192.0.2.1, weight: 1}, {address: 192.0.2.2, weight: %d}]`, weight))
	}
	rule := func(spec string) string {
		return object("DestinationRule", "a/costly", "host: costly.example.com, "+spec)
	}
	routes := func(spec string) string {
		return object("VirtualService", "a/costly", "hosts: [costly.example.com], "+spec)
	}
	const toCostly = "route: [{destination: {host: costly.example.com}}]"
	l := newLiveMesh(t, meshtest.Config(t, ""))
	l.apply(t, web, entry(1))
	envoy := l.startEnvoy(t, podNode("b", "client", nil))
	allocated := func() (bytes int) {
		page, err := envoy.Get("/memory")
		harness.Must(t, err)
		_, err = fmt.Sscanf(strings.Join(strings.Fields(page), ""), `{"allocated":"%d"`, &bytes)
		harness.Must(t, err)
		return bytes
	}
	before := allocated()
	for _, c := range []struct {
		name, object string
		weight       int
	}{
		{"the largest ring", rule(largestRing + ", " + threeSubsets), 1},
		{"uneven weights", rule("trafficPolicy: {loadBalancer: {consistentHash: {useSourceIp: true}}}, " + threeSubsets), 2_000_000_000},
		{"the largest Maglev table", rule("trafficPolicy: {loadBalancer: {consistentHash: {useSourceIp: true, maglev: {tableSize: 5000011}}}}, " + threeSubsets), 1},
		{"many subsets", rule("subsets: " + repeated("{name: v#, labels: {version: v#}}", 10_000)), 1},
		{"many routes", routes("http: [{match: " + repeated("{uri: {exact: /#}}", 30_000) + ", " + toCostly + "}]"), 1},
		{"a large body, times matches", routes("http: [{match: " + repeated("{uri: {exact: /#}}", 1000) +
			", directResponse: {status: 200, body: {string: " + strings.Repeat("b", 1<<20) + "}}}]"), 1},
		{"large expressions", routes("http: [{match: " + repeated("{uri: {regex: '#[a-z]{1000}[0-9]{1000}'}}", 5000) + ", " + toCostly + "}]"), 1},
		{"headers, times matches", routes("http: [{match: " + repeated("{uri: {exact: /#}}", 1000) + ", " + toCostly +
			", headers: {request: {set: {" + strings.Trim(repeated("h#: a", 1000), "[]") + "}}}}]"), 1},
	} {
		costly := l.apply(t, c.object)[0]
		for _, weight := range []int{c.weight, c.weight + 1} { // a change of endpoints builds the tables again
			l.apply(t, entry(weight))
			if status := l.settled(t, envoy)[0]; len(status.Rejections) > 0 {
				t.Fatalf("%s: %+v", c.name, status)
			}
			growth := allocated() - before
			t.Logf("%s: Envoy grew by %d MiB", c.name, growth>>20)
			if growth > mostGrowth {
				t.Errorf("%s: that is more than %d MiB", c.name, mostGrowth>>20)
			}
		}
		l.put(registry.Record{Ref: costly.Ref})
		l.settled(t, envoy)
	}
}

func TestObjectsThatEnvoyWouldRejectAreLeftOut(t *testing.T) {
	l := newLiveMesh(t, meshtest.Config(t, ""))
	l.apply(t, web, webSlice("web", "10.1.0.1"),
		object("DestinationRule", "a/priorities", "host: web, trafficPolicy: {outlierDetection: {}, loadBalancer: {localityLbSetting: {failoverPriority: "+
			repeated("key#=a", 139)+"}}}"),
		object("ServiceEntry", "a/socket", `hosts: [socket.example.com], ports: [{name: http, number: 80, protocol: HTTP}],
  resolution: STATIC, endpoints: [{address: "unix:///a\0b"}]`),
		object("VirtualService", "A/capital", "hosts: [web], http: [{directResponse: {status: 418}}]"))
	want := []string{"capital spec.hosts[0]", "priorities spec.trafficPolicy.loadBalancer.localityLbSetting.failoverPriority", "socket spec.endpoints[0].address"}
	if diff := cmp.Diff(want, unserved(l.Mesh)); diff != "" {
		t.Errorf("reported (-want +got):\n%s", diff)
	}
	envoy := l.startEnvoy(t, podNode("b", "client", nil))
	l.awaitStatus(t, "synced")
	if !strings.Contains(envoy.ConfigDump(t), "10.1.0.1") {
		t.Error("Envoy lacks the Service's endpoint")
	}
}
