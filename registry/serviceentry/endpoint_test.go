package serviceentry

import (
	"testing"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert/converttest"
)

func TestWorkloadEntry(t *testing.T) {
	const checked = "metadata: {annotations: {proxy.istio.io/health-checks-enabled: 'true'}}\nspec: {address: 10.0.0.1}\n"
	converttest.Run(t, workloadFromYAML, []converttest.Case{{
		Name: "metadata labels overlay those of the spec",
		YAML: `
metadata: {uid: u1, labels: {version: v2}}
spec: {address: VM.test, labels: {app: a, version: v1}, ports: {b: 2, a: 1}, serviceAccount: vm, locality: eu/a/rack, weight: 2}`,
		Want: &registry.Workload{
			UID: "u1", Addresses: []string{"vm.test"}, Weight: 2, ServiceAccount: "vm",
			Ports:    []registry.NamedPort{{Name: "a", Number: 1}, {Name: "b", Number: 2}},
			Labels:   registry.Labels{"app": "a", "version": "v2", capture.TLSModeLabel: "istio"},
			Locality: registry.Locality{Region: "eu", Zone: "a", Subzone: "rack"},
		},
	}, {
		Name: "unhealthy until its check passes",
		YAML: checked,
		Want: &registry.Workload{Addresses: []string{"10.0.0.1"}, Health: registry.Unhealthy},
	}, {
		Name: "healthy once it does",
		YAML: checked + "status: {conditions: [{type: Healthy, status: 'True'}]}",
		Want: &registry.Workload{Addresses: []string{"10.0.0.1"}},
	}, {
		Name:     "behind another network's gateway",
		YAML:     "spec: {network: far}",
		Problems: []string{"unsupported spec.address"},
	}, {
		Name:     "every fault is reported at once",
		YAML:     "{metadata: {labels: {istio.io/use-waypoint-canary: edge}}, spec: {address: 'a b', labels: {'a b': c}, ports: {http: 0}}}",
		Problems: []string{"unsupported metadata.labels.istio.io/use-waypoint-canary", "invalid spec.labels", "invalid spec.address", "invalid spec.ports.http"},
	}})
}
