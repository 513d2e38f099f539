package sidecar_test

import (
	"cmp"
	"testing"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/generate/sidecar"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/view/viewtest"
	"github.com/fairway-mesh/fairway/xds"
)

func TestOnlyAnAgentThatReportsMetricsGetsTheirConfig(t *testing.T) {
	v := viewtest.New(t, cart, db, viewtest.Object("ServiceEntry", "shop/pay",
		"hosts: [pay.example], resolution: STATIC, ports: [{name: http, number: 80, protocol: HTTP}], endpoints: [{address: 10.0.0.9, labels: {app: pay}}]"))
	g := sidecar.New(v.Views)
	const pay, logger = "outbound|80||pay.example", "envoy.access_loggers.stats"
	for _, reports := range []bool{true, false} {
		node := meshtest.Sidecar("shop")
		node.Metrics = reports
		held := v.Watch(g.SnapshotFunc(v.NewProxy(node, nil)))()
		for _, part := range [][3]string{
			{xds.ListenerType, "virtualInbound", logger}, {xds.ListenerType, "0.0.0.0_80", logger}, {xds.ListenerType, "10.96.0.2_5432", logger},
			{xds.ClusterType, pay, "shop/pay.example"}, {xds.EndpointType, pay, "~shop~pay~"},
		} {
			if held.Has(part[0], part[1], part[2]) != reports {
				t.Errorf("%s should have %s: %t", part[1], part[2], reports)
			}
		}
	}
}

func TestWorkloadsOfDifferentServicesShareTheirListeners(t *testing.T) {
	v := viewtest.New(t,
		viewtest.Object("Service", "shop/a", "clusterIP: 10.96.0.1, selector: {app: a}, ports: [{name: http, port: 80}]"),
		viewtest.Object("Service", "shop/b", "clusterIP: 10.96.0.2, selector: {app: b}, ports: [{name: http, port: 80}]"))
	g := sidecar.New(v.Views)
	var first *xds.Resource
	for _, app := range []string{"a", "b"} {
		node := meshtest.Sidecar("shop")
		node.Metrics, node.Labels = true, map[string]string{"app": app}
		snapshotOf := g.SnapshotFunc(v.NewProxy(node, nil))
		held := v.Watch(func(c *incr.Ctx) xds.Snapshot {
			snapshot := snapshotOf(c)
			inbound, _ := snapshot.Get(xds.ListenerType).Get("virtualInbound")
			if first = cmp.Or(first, inbound); inbound != first {
				t.Error("the inbound listener was built twice")
			}
			return snapshot
		})
		if !held().Has(xds.ClusterType, "inbound|80||", "shop/"+app+".shop.svc.cluster.local") {
			t.Errorf("the inbound cluster of %s does not name its Service", app)
		}
	}
}
