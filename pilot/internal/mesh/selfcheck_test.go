package mesh_test

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

func TestTheSelfCheckRepairsDriftAndCountsIt(t *testing.T) {
	options, metrics := meshtest.Options(), prometheus.NewRegistry()
	options.Metrics = metrics
	m := mesh.New(meshtest.Config(t, ""), options)
	slice := inSource(meshtest.Records(t, "---\n"+webSlice("one", "10.1.0.1"))[0], meshtest.Cluster)
	m.Apply(feed.Batch{Records: []registry.Record{slice}, Ready: true})
	apply(t, m, web)
	address, _ := serve(t, m, nil)
	client := xdstest.Connect(t, sidecar.options(address))
	client.AwaitResource(t, xds.EndpointType, webCluster, "10.1.0.1")

	check := func(checks, repairs float64) {
		t.Helper()
		m.SelfCheck()
		if c, r := harness.Gather(metrics, "fairway_self_checks_total"), harness.Gather(metrics, "fairway_drift_repairs_total"); c != checks || r != repairs {
			t.Fatalf("%v checks and %v repairs, want %v and %v", c, r, checks, repairs)
		}
	}
	check(1, 0)

	// A source that edits a value it has delivered makes a change that nothing is told of.
	slice.Value.(*registry.EndpointSet).Members[0].Address = "10.1.0.2"
	check(2, 1)
	client.AwaitResource(t, xds.EndpointType, webCluster, "10.1.0.2")
	check(3, 1)
}
