package convert

import (
	"cmp"
	"testing"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert/converttest"
)

func TestPod(t *testing.T) {
	const ready = "conditions: [{type: Ready, status: 'True'}]"
	pending := func(w registry.Workload) *registry.Workload {
		w.Health, w.ServiceAccount = registry.Unhealthy, cmp.Or(w.ServiceAccount, "default")
		return &w
	}
	converttest.Run(t, fromYAML(Pod), []converttest.Case{{
		Name: "ready and dual stack",
		YAML: `
metadata: {uid: u1, labels: {app: web}, annotations: {ambient.istio.io/redirection: enabled}}
spec: {serviceAccountName: web, nodeName: n1}
status: {podIP: 10.0.0.1, podIPs: [{ip: 10.0.0.1}, {ip: 'fd00::1'}], ` + ready + "}",
		Want: &registry.Workload{
			UID: "u1", Addresses: []string{"10.0.0.1", "fd00::1"}, Labels: registry.Labels{"app": "web"},
			ServiceAccount: "web", Node: "n1", Ambient: true,
		},
	}, {
		Name: "being deleted, though still ready",
		YAML: "{metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}, status: {podIP: 10.0.0.1, " + ready + "}}",
		Want: &registry.Workload{Addresses: []string{"10.0.0.1"}, Health: registry.Terminating, ServiceAccount: "default"},
	}, {
		Name: "not yet started",
		YAML: "spec: {hostNetwork: true}",
		Want: pending(registry.Workload{HostNetwork: true}),
	}, {
		Name: "what bears on its proxy",
		YAML: `
metadata: {annotations: {sidecar.istio.io/status: '{}', traffic.sidecar.istio.io/includeInboundPorts: '', note: other}}
spec: {securityContext: {runAsGroup: 1337}, initContainers: [{name: istio-proxy}], containers: [{name: app}]}`,
		Want: pending(registry.Workload{Injected: true, ProxyUser: true, ProxyAnnotations: registry.Labels{"traffic.sidecar.istio.io/includeInboundPorts": ""}}),
	}, {
		Name: "succeeded",
		YAML: "status: {phase: Succeeded, podIP: 10.0.0.1}",
	}, {
		Name: "failed",
		YAML: "status: {phase: Failed, podIP: 10.0.0.1}",
	}, {
		Name: "TCP ports of containers and restartable init containers",
		YAML: `spec:
  initContainers:
  - {name: setup, ports: [{name: setup, containerPort: 1}]}
  - {name: sidecar, restartPolicy: Always, ports: [{name: metrics, containerPort: 2}]}
  containers:
  - {name: app, ports: [{name: http, containerPort: 3}, {name: dns, containerPort: 4, protocol: UDP}]}`,
		Want: pending(registry.Workload{Ports: []registry.NamedPort{{Name: "http", Number: 3}, {Name: "metrics", Number: 2}}}),
	}, {
		Name: "locality and network labels",
		YAML: "metadata: {labels: {istio-locality: eu.a.rack, topology.istio.io/network: net1}}",
		Want: pending(registry.Workload{
			Labels:   registry.Labels{"istio-locality": "eu.a.rack", "topology.istio.io/network": "net1"},
			Locality: registry.Locality{Region: "eu", Zone: "a", Subzone: "rack"}, Network: "net1",
		}),
	}, {
		Name:     "asking for a canary waypoint",
		YAML:     "metadata: {labels: {istio.io/use-waypoint-canary: edge}}",
		Want:     pending(registry.Workload{Labels: registry.Labels{"istio.io/use-waypoint-canary": "edge"}}),
		Problems: []string{"unsupported metadata.labels.istio.io/use-waypoint-canary"},
	}, {
		Name: "of a Deployment",
		YAML: "metadata: {labels: {pod-template-hash: 5d8f}, ownerReferences: [{kind: ReplicaSet, name: web-5d8f, controller: true}]}",
		Want: pending(registry.Workload{Labels: registry.Labels{"pod-template-hash": "5d8f"}, Owner: "web"}),
	}, {
		Name: "of a CronJob",
		YAML: "metadata: {ownerReferences: [{kind: Job, name: report-29012345, controller: true}]}",
		Want: pending(registry.Workload{Owner: "report"}),
	}})
}

func TestNode(t *testing.T) {
	converttest.Run(t, fromYAML(Node), []converttest.Case{{
		Name: "beta labels are the fallback",
		YAML: `metadata: {labels: {topology.kubernetes.io/region: eu, failure-domain.beta.kubernetes.io/region: old,
		                           failure-domain.beta.kubernetes.io/zone: a, topology.istio.io/subzone: rack}}`,
		Want: &registry.Node{Locality: registry.Locality{Region: "eu", Zone: "a", Subzone: "rack"}},
	}})
}

func TestNamespace(t *testing.T) {
	converttest.Run(t, fromYAML(Namespace), []converttest.Case{{
		Name: "the name label is implied",
		YAML: "metadata: {name: shop, labels: {team: a}, annotations: {networking.istio.io/traffic-distribution: PreferSameNode}}",
		Want: &registry.Namespace{Labels: registry.Labels{"team": "a", "kubernetes.io/metadata.name": "shop"}, Distribution: registry.PreferSameNode},
	}, {
		Name:     "asking for a canary waypoint",
		YAML:     "metadata: {name: shop, labels: {istio.io/use-waypoint-canary: edge}}",
		Want:     &registry.Namespace{Labels: registry.Labels{"istio.io/use-waypoint-canary": "edge", "kubernetes.io/metadata.name": "shop"}},
		Problems: []string{"unsupported metadata.labels.istio.io/use-waypoint-canary"},
	}})
}
