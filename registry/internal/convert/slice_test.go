package convert

import (
	"testing"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert/converttest"
)

func TestEndpointSlice(t *testing.T) {
	const ofWeb = "metadata: {labels: {kubernetes.io/service-name: web}}\n"
	members := func(all ...registry.Member) *registry.EndpointSet {
		return &registry.EndpointSet{Service: "web", Members: all}
	}
	converttest.Run(t, fromYAML(EndpointSlice), []converttest.Case{{
		Name: "conditions",
		YAML: ofWeb + `endpoints:
- {addresses: [10.0.0.1]}
- {addresses: [10.0.0.2], conditions: {ready: true, serving: false, terminating: true}}
- {addresses: [10.0.0.3], conditions: {ready: false, serving: false, terminating: false}}
- {addresses: [10.0.0.4], conditions: {ready: false, serving: true, terminating: true}}
- {addresses: [10.0.0.5], conditions: {ready: false, serving: false, terminating: true}}`,
		Want: members(
			registry.Member{Address: "10.0.0.1"}, registry.Member{Address: "10.0.0.2"},
			registry.Member{Address: "10.0.0.3", Health: registry.Unhealthy},
			registry.Member{Address: "10.0.0.4", Health: registry.Draining},
			registry.Member{Address: "10.0.0.5", Health: registry.Terminating}),
	}, {
		Name: "order and spelling of addresses do not matter",
		YAML: ofWeb + "addressType: IPv6\nendpoints: [{addresses: ['FD00:0::3', 'fd00::1']}, {addresses: ['fd00::2']}]",
		Want: members(registry.Member{Address: "fd00::1"}, registry.Member{Address: "fd00::2"}, registry.Member{Address: "fd00::3"}),
	}, {
		Name: "only a pod of the slice's namespace lends its identity",
		YAML: ofWeb + `endpoints:
- {addresses: [10.0.0.1], hostname: web-0, nodeName: n1, targetRef: {kind: Pod, namespace: shop, name: a}}
- {addresses: [10.0.0.2], targetRef: {kind: Pod, namespace: bank, name: b}}
- {addresses: [10.0.0.3], targetRef: {kind: Node, name: c}}`,
		Want: members(
			registry.Member{Address: "10.0.0.1", Pod: "a", Hostname: "web-0", Node: "n1"},
			registry.Member{Address: "10.0.0.2"}, registry.Member{Address: "10.0.0.3"}),
	}, {
		Name:     "ports",
		YAML:     ofWeb + "ports: [{name: b, port: 2}, {name: dns, port: 53, protocol: UDP}, {name: all}, {name: a, port: 1}]",
		Want:     &registry.EndpointSet{Service: "web", Ports: []registry.NamedPort{{Name: "a", Number: 1}, {Name: "b", Number: 2}}},
		Problems: []string{"warning ports[2].port"},
	}, {
		Name: "imported from another cluster",
		YAML: "metadata: {labels: {kubernetes.io/service-name: web, multicluster.kubernetes.io/service-name: web}}",
	}, {
		Name:     "of no Service",
		YAML:     "endpoints: [{addresses: [10.0.0.1]}]",
		Problems: []string{"warning metadata.labels"},
	}, {
		Name:     "of DNS names",
		YAML:     ofWeb + "addressType: FQDN",
		Problems: []string{"unsupported addressType"},
	}, {
		Name:     "malformed address",
		YAML:     ofWeb + "endpoints: [{addresses: [10.0.0.1, '10.0.0.2:80']}]",
		Problems: []string{"invalid endpoints[0].addresses[1]"},
	}})
}
