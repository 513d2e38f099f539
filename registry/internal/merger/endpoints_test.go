package merger_test

import (
	"testing"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/merger"
)

func TestDeletingAnEntryRemovesExactlyItsEndpoints(t *testing.T) {
	one, two := entry("a/one", extHost, "192.0.2.1"), entry("a/two", extHost, "192.0.2.2")
	f := newFixture(merger.Options{}, one, two, entry("a/twin", extHost, "192.0.2.2"))
	f.put(gone(one), gone(two))
	f.expect(t, extHost, "a", "a/twin 80=192.0.2.2")
}

func TestSelectionFollowsLabelsInBothDirections(t *testing.T) {
	f := newFixture(merger.Options{}, web(selecting("web")), entry("a/pods", extHost, "", selecting("web")),
		workload(registry.KindPod, "pod", "10.1.0.1", "web"), workload(registry.KindWorkloadEntry, "vm", "192.0.2.1", "web"))
	f.expect(t, webHost, "a", "a/web 80@10.96.0.1=192.0.2.1") // its pods come from slices
	f.expect(t, extHost, "a", "a/pods 80=10.1.0.1=192.0.2.1")

	f.put(workload(registry.KindPod, "pod", "10.1.0.1", "other"), workload(registry.KindWorkloadEntry, "vm", "192.0.2.1", "other"))
	f.expect(t, webHost, "a", "a/web 80@10.96.0.1")
	f.expect(t, extHost, "a", "a/pods 80")
}

func TestAnEmptySelectorPicksNothing(t *testing.T) {
	empty := func(_ *registry.Ref, s *registry.Service) { s.Selector, s.Endpoints = registry.Labels{}, nil }
	f := newFixture(merger.Options{}, entry("a/none", extHost, "", empty), workload(registry.KindPod, "pod", "10.1.0.1", "web"))
	f.expect(t, extHost, "a", "a/none 80")
}

func TestEveryOrderOfServiceSlicePodAndNodeGivesTheSameEndpoint(t *testing.T) {
	objects := []object{
		web(), slice(local, "web-1", registry.Member{Address: "10.1.0.1", Pod: "pod"}), workload(registry.KindPod, "pod", "10.1.0.1", "web"),
		{registry.Ref{Source: local, Kind: registry.KindNode, Name: "node"}, &registry.Node{Locality: registry.Locality{Zone: "z1"}}},
	}
	permute(objects, 0, func() {
		f := newFixture(merger.Options{}, objects...)
		f.graph.Query(func(c *incr.Ctx) {
			got := f.Endpoints(c, f.Resolve(c, webHost, merger.Client{}))
			if len(got) != 1 || got[0].Port != 8080 || got[0].Labels["app"] != "web" || got[0].Locality.Zone != "z1" {
				t.Errorf("in the order %v: %+v", objects, got)
			}
		})
	})
}

func permute(objects []object, from int, visit func()) {
	if from == len(objects) {
		visit()
	}
	for i := from; i < len(objects); i++ {
		objects[from], objects[i] = objects[i], objects[from]
		permute(objects, from+1, visit)
		objects[from], objects[i] = objects[i], objects[from]
	}
}

func TestAnAddressInTwoSlicesIsOneEndpointAndTheReadyCopyWins(t *testing.T) {
	stuck := slice(local, "old", registry.Member{Address: "10.1.0.1", Health: registry.Terminating})
	f := newFixture(merger.Options{}, web(), stuck, webEndpoints)
	f.expect(t, webHost, "a", theService)
	f.put(gone(webEndpoints))
	f.expect(t, webHost, "a", theService+"(unready)")
}

func TestDeletingOneOfTwoPodsOnAnAddressKeepsTheOther(t *testing.T) {
	old := workload(registry.KindPod, "a-old", "10.1.0.1", "web")
	f := newFixture(merger.Options{}, web(), webEndpoints, old, workload(registry.KindPod, "b-new", "10.1.0.1", "web"), gone(old))
	f.graph.Query(func(c *incr.Ctx) {
		if got := f.Endpoints(c, f.Resolve(c, webHost, merger.Client{})); len(got) != 1 || got[0].ServiceAccount != "b-new" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAClusterLocalHostKeepsToTheClientsCluster(t *testing.T) {
	f := newFixture(merger.Options{ClusterLocal: func(string) bool { return true }},
		web(), webEndpoints, web(in("east"), at("10.97.0.1")), slice("east", "web-1", registry.Member{Address: "10.2.0.1"}))
	for cluster, want := range map[string]string{local: "a/web+a/web 80@10.96.0.1=10.1.0.1", "east": "a/web+a/web 80@10.97.0.1=10.2.0.1"} {
		if got := f.served(webHost, merger.Client{Cluster: cluster}); got != want {
			t.Errorf("in %s: got %q, want %q", cluster, got, want)
		}
	}
}

func TestAPortClashesOnlyWithTheMemberThatServesIt(t *testing.T) {
	f := newFixture(merger.Options{}, entry("a/first", extHost, "192.0.2.1"),
		entry("a/second", extHost, "192.0.2.2", port(80, registry.ProtocolTCP)), entry("a/third", extHost, "192.0.2.3"))
	if got := f.conflicts(); len(got) != 1 || got[0] != "second port-clash*" {
		t.Errorf("conflicts: %q", got)
	}
}
