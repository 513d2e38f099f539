package traffic

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

const detectOutliers = "outlierDetection: {consecutive5xxErrors: 1, baseEjectionTime: 1h, maxEjectionPercent: 100}"

func TestLocalityFailover(t *testing.T) {
	for name, c := range map[string]struct {
		setting string
		down    int // how many backends, from the nearest on, refuse connections
		want    string
	}{
		"own zone":        {"", 0, "v1"},
		"own region":      {"", 1, "v2"},
		"anywhere":        {"", 2, "v3"},
		"by their labels": {"failoverPriority: [version=v3]", 0, "v3"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newService(t)
			for i := range c.down {
				s.backends[i].ip = harness.NewIP(t)
			}
			s.apply(t, trafficPolicy(detectOutliers+", loadBalancer: {localityLbSetting: {"+c.setting+"}}"))
			s.withEachClient(t, func(t *testing.T, call client) { settlesOn(t, call(), c.want) })
		})
	}
}

func TestFailoverToANamedRegion(t *testing.T) {
	s := newService(t)
	s.backends[0].locality, s.backends[1].locality = "north/a", "south/a"
	s.apply(t, trafficPolicy(detectOutliers+", loadBalancer: {localityLbSetting: {failover: [{from: west, to: south}]}}"))
	s.withEachClient(t, func(t *testing.T, call client) { settlesOn(t, call(), "v2") })
}

func TestLocalityCountsOnlyWhenAskedFor(t *testing.T) {
	for _, settings := range []string{"", detectOutliers + ", loadBalancer: {localityLbSetting: {enabled: false}}"} {
		serve(t, trafficPolicy(settings)).withEachClient(t, func(t *testing.T, call client) { awaitAll(t, call(), "v1", "v2", "v3") })
	}
}

func TestLocalityDistribution(t *testing.T) {
	serve(t, trafficPolicy(`loadBalancer: {localityLbSetting: {distribute: [
		{from: "east/*", to: {"west/a/*": 100}}, {from: "west/a/*", to: {"west/b/*": 25, "east/*": 75}}]}}`),
	).withEachClient(t, func(t *testing.T, call client) {
		awaitAll(t, call(), "v2", "v3")
		splits(t, call(), map[string]float64{"v2": 25, "v3": 75})
	})
}

func TestServicePrefersNearEndpoints(t *testing.T) {
	nodes := []string{"own", "neighbour", "remote"} // of v1, v2 and v3; the first two share a zone
	for _, c := range []struct {
		setting string
		down    int // how many backends, from the nearest on, are not ready
		want    []string
	}{
		{"trafficDistribution: PreferSameZone", 0, []string{"v1", "v2"}},
		{"trafficDistribution: PreferClose", 2, []string{"v3"}},
		{"trafficDistribution: PreferSameNode", 0, []string{"v1"}},
		{"trafficDistribution: PreferSameNode", 1, []string{"v2"}},
		{"internalTrafficPolicy: Local", 0, []string{"v1"}},
		{"internalTrafficPolicy: Local", 1, nil},
	} {
		t.Run(fmt.Sprint(c.setting, ", down: ", c.down), func(t *testing.T) {
			s := newService(t)
			ports := fmt.Sprintf("ports: [{name: http, port: %d}, {name: grpc, port: %d}]", httpPort, grpcPort)
			objects := []object{{kind: "Service", name: "near", spec: "{" + c.setting + ", " + ports + "}"}}
			for i, b := range s.backends {
				objects = append(objects, object{whole: fmt.Sprintf(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, %s,
					metadata: {namespace: $NS, name: %s, labels: {kubernetes.io/service-name: near}},
					endpoints: [{addresses: [%s], nodeName: %s, conditions: {ready: %t}}]}`, ports, b.version, b.ip, nodes[i], i >= c.down)})
			}
			s.host = "near." + s.namespace + ".svc.cluster.local"
			s.apply(t, objects...)
			s.withEachClient(t, func(t *testing.T, call client) {
				if c.want == nil {
					fails(t, call())
					return
				}
				awaitAll(t, call(), c.want...)
				for range 30 {
					if got := reply(t, call()).Name; !slices.Contains(c.want, got) {
						t.Fatalf("reached %s, want only %v", got, c.want)
					}
				}
			})
		})
	}
}

func TestFailoverByNodeOnADNSCluster(t *testing.T) {
	s := newService(t)
	s.host = "by-node." + s.namespace + ".example"
	objects := []object{
		serviceEntry(fmt.Sprintf("{hosts: [%s], resolution: DNS, ports: [{name: http, number: %d, protocol: HTTP}], workloadSelector: {labels: {app: by-node}}}", s.host, httpPort)),
		destinationRule("{host: " + s.host + ", trafficPolicy: {" + detectOutliers + ", loadBalancer: {localityLbSetting: {failoverPriority: [kubernetes.io/hostname]}}}}"),
	}
	for i, node := range []string{"neighbour", "own", "remote"} {
		objects = append(objects, object{whole: fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: $NS, name: %[1]s, labels: {app: by-node}},
			spec: {nodeName: %[1]s, containers: [{name: app, image: app}]},
			status: {phase: Running, podIP: %[2]s, podIPs: [{ip: %[2]s}], conditions: [{type: Ready, status: "True"}]}}`, node, s.backends[i].ip)})
	}
	s.apply(t, objects...)
	settlesOn(t, s.get("/"), "v2")
}
