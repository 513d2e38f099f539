package ambient_test

import (
	"testing"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/ambient"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

func TestAWorkloadLeavesOutOnlyWhatZtunnelAssumes(t *testing.T) {
	for site, want := range map[ambient.Site][2]string{
		{Cluster: "Kubernetes", TrustDomain: "cluster.local"}: {"", ""},
		{Cluster: "east", TrustDomain: "example.org"}:         {"east", "example.org"},
	} {
		pod := &aggregate.Workload{Ref: registry.Ref{Source: site.Cluster, Kind: registry.KindPod}, Workload: new(registry.Workload)}
		w := site.Workload(ambient.Workload{Workload: pod}).GetWorkload()
		if got := [2]string{w.GetClusterId(), w.GetTrustDomain()}; got != want {
			t.Errorf("in %v a workload has the cluster and trust domain %q, want %q", site, got, want)
		}
	}
}
