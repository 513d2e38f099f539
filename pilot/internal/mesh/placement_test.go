package mesh_test

import (
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
)

func TestAnAccountRunsOnANodeUntilItsLastPodThereGoes(t *testing.T) {
	first, second := webPod("web-1", "10.1.0.1", true), webPod("web-2", "10.1.0.2", true)
	elsewhere := func(pod string) string { return strings.Replace(pod, "node-1", "node-2", 1) }
	m := meshOf(t, first, second)
	for _, step := range []struct {
		name, change string
		one, two     bool
	}{
		{"at first", web, true, false},
		{"a pod is no longer ready", webPod("web-1", "10.1.0.1", false), true, false},
		{"one is replaced", elsewhere(first), true, true},
		{"both are", elsewhere(second), false, true},
	} {
		apply(t, m, step.change)
		one, two := m.RunsOnNode(meshtest.Cluster, "node-1", "a", "web"), m.RunsOnNode(meshtest.Cluster, "node-2", "a", "web")
		if one != step.one || two != step.two {
			t.Errorf("%s: on the two nodes %t and %t, want %t and %t", step.name, one, two, step.one, step.two)
		}
	}
	if m.RunsOnNode("other", "node-2", "a", "web") || m.RunsOnNode(meshtest.Cluster, "node-2", "b", "web") || m.RunsOnNode(meshtest.Cluster, "node-2", "a", "db") {
		t.Error("another cluster, namespace or account counts too")
	}
}
