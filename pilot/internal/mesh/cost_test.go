package mesh_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/xds"
)

func TestAChangeTouchesOnlyItsOwnResources(t *testing.T) {
	headless := func(port string) string { return object("Service", "a/web", "clusterIP: None, ports: [{"+port+"}]") }
	alias := func(target string) string {
		return object("Service", "a/alias", "type: ExternalName, externalName: "+target)
	}
	db := object("Service", "b/db", "clusterIP: 10.96.0.2, ports: [{name: http, port: 81}]")
	for name, c := range map[string]struct {
		client         follower
		before, change string
		want           []string
	}{
		"an endpoint":                  {sidecar, web, webSlice("one", "10.1.0.1", "10.1.0.2"), []string{"ClusterLoadAssignment " + webCluster}},
		"a pod that no endpoint names": {sidecar, web, webPod("idle", "10.1.0.9", true), nil},
		"a route": {
			sidecar, web, object("VirtualService", "a/web", "hosts: [web], http: [{timeout: 1s, route: [{destination: {host: web}}]}]"),
			[]string{"RouteConfiguration 80"},
		},
		"a load balancer": {
			sidecar, web, object("DestinationRule", "a/web", "host: web, trafficPolicy: {loadBalancer: {simple: RANDOM}}"), []string{"Cluster " + webCluster},
		},
		"another namespace's policy": {sidecar, web, object("AuthorizationPolicy", "b/deny", ""), nil},
		"a Service outside the scope": {
			sidecar, object("Sidecar", "a/own", `egress: [{hosts: ["./*"]}]`), object("Service", "b/new", "clusterIP: 10.96.0.3, ports: [{name: http, port: 80}]"), nil,
		},
		"scaling a headless TCP Service adds a listener": {
			sidecar, headless("name: tcp, port: 5432"), webSlice("two", "10.1.0.2"), []string{"Listener 10.1.0.2_5432"},
		},
		"scaling a headless HTTP Service adds nothing": {sidecar, headless("name: http, port: 80"), webSlice("two", "10.1.0.2"), nil},
		"an alias's target": {
			sidecar, alias(webHost), alias("db.b.svc.cluster.local"), []string{"RouteConfiguration 80", "RouteConfiguration 81"},
		},
		"one pod, for ztunnel":      {ztunnel, web, webPod("web-1", "10.1.0.1", false), []string{"Address Kubernetes//Pod/a/web-1"}},
		"one endpoint, for ztunnel": {ztunnel, webPod("web-2", "10.1.0.2", true), webSlice("one", "10.1.0.1", "10.1.0.2"), []string{"Address Kubernetes//Pod/a/web-2"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := meshOf(t, web, db, webSlice("one", "10.1.0.1"), webPod("web-1", "10.1.0.1", true))
			apply(t, m, c.before)
			before := c.client.snapshot(m)
			apply(t, m, c.change)
			if got := changed(before, c.client.snapshot(m)); !slices.Equal(got, c.want) {
				t.Errorf("changed %q, want %q", got, c.want)
			}
		})
	}
}

func TestViewsShareEncodedResources(t *testing.T) {
	m := meshOf(t, web, webSlice("one", "10.1.0.1"))
	one, other := m.Snapshot(meshtest.Sidecar("b"), nil), m.Snapshot(meshtest.Sidecar("c"), nil)
	for _, typeURL := range []string{xds.ClusterType, xds.EndpointType} {
		mine, _ := one.Get(typeURL).Get(webCluster)
		if theirs, _ := other.Get(typeURL).Get(webCluster); mine == nil || mine != theirs {
			t.Errorf("two namespaces hold %p and %p for one %s", mine, theirs, typeURL)
		}
	}
}

// BenchmarkEndpointChange has one proxy that sees every Service. Its cost should not grow with them.
func BenchmarkEndpointChange(b *testing.B) {
	for _, services := range []int{100, 1000, 10000} {
		b.Run(fmt.Sprint(services, " services"), func(b *testing.B) {
			m := meshOf(b, web)
			for start := 0; start < services; start += 100 {
				var batch []string
				for i := start; i < start+100; i++ {
					batch = append(batch, object("Service", fmt.Sprint("b/s", i), fmt.Sprintf("clusterIP: 10.97.%d.%d, ports: [{name: http, port: 80}]", i/256, i%256)))
				}
				apply(b, m, batch...)
			}
			address, _ := serve(b, m, nil)
			xdstest.Connect(b, sidecar.options(address)).AwaitComplete(b)
			var versions [2]feed.Batch
			for i := range versions {
				versions[i].Records = append(versions[i].Records, inSource(meshtest.Records(b, "---\n"+webSlice("one", fmt.Sprint("10.1.0.", i+1)))[0], meshtest.Cluster))
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				m.Apply(versions[i%2])
			}
		})
	}
}
