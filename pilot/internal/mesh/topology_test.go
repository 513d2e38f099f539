package mesh_test

import (
	"testing"

	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

var twoZones = staticEntry("a/zones", "x.example.com", `endpoints: [
  {address: 192.0.2.1, locality: r/one, labels: {topology.example.com/rack: left}},
  {address: 192.0.2.2, locality: r/two, labels: {topology.example.com/rack: right}}]`)

func TestRulesMaySelectByTheLabelsOfAPlace(t *testing.T) {
	m := meshOf(t, twoZones,
		object("DestinationRule", "a/zones", `host: x.example.com,
  subsets: [{name: near, labels: {topology.istio.io/cluster: Kubernetes, topology.kubernetes.io/zone: two}}]`),
		object("VirtualService", "a/zones", `hosts: [x.example.com], http: [{
  match: [{sourceLabels: {topology.istio.io/cluster: Kubernetes}}], route: [{destination: {host: x.example.com, subset: near}}]}]`))
	const near = "outbound|80|near|x.example.com"
	config := held(sidecar, m)
	if !config.Has(xds.EndpointType, near, "192.0.2.2") || config.Has(xds.EndpointType, near, "192.0.2.1") {
		t.Error("the subset is not the one endpoint in its zone")
	}
	if got := routedTo(t, config)["x.example.com"]; got != near {
		t.Errorf("a client in the cluster goes to %s", got)
	}
	remote := follower{node: podNode("a", "client", func(n *proxy.Node) { n.Cluster = "remote" })}
	if got := routedTo(t, held(remote, m))["x.example.com"]; got == near {
		t.Errorf("a client in another cluster goes to %s", got)
	}
}

func TestAFailoverPriorityMayNameAnyTopologyLabel(t *testing.T) {
	m := meshOf(t, twoZones, object("DestinationRule", "a/racks", `host: x.example.com, trafficPolicy: {
  outlierDetection: {consecutive5xxErrors: 3}, loadBalancer: {localityLbSetting: {failoverPriority: [topology.example.com/rack]}}}`))
	client := follower{node: podNode("a", "client", func(n *proxy.Node) { n.Labels = registry.Labels{"topology.example.com/rack": "right"} })}
	var assignment endpointv3.ClusterLoadAssignment
	held(client, m).Decode(t, "outbound|80||x.example.com", &assignment)
	if groups := assignment.GetEndpoints(); groups[0].GetLocality().GetZone() != "two" || groups[1].GetPriority() != 1 {
		t.Errorf("the client's own rack is not preferred: %v", groups)
	}
}
