package mesh_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/xds"
)

const ztunnelPod = `{apiVersion: v1, kind: Pod, metadata: {name: ztunnel, namespace: istio-system},
  spec: {serviceAccountName: ztunnel, containers: [{name: ztunnel}]}}`

// withHBONE makes a node that of a sidecar as it is injected now.
func withHBONE(n *proxy.Node) {
	n.HBONE, n.Labels = true, registry.Labels{"security.istio.io/tlsMode": "istio", "networking.istio.io/tunnel": "http"}
}

var tunnelling = follower{node: podNode("a", "new", withHBONE)}

func TestHBONEIsSentOnlyWhereItIsNeededAndPossible(t *testing.T) {
	m := meshOf(t, web, webSlice("one", "10.1.0.1"))
	old := tunnelling
	old.node.HBONE = false
	before := old.snapshot(m)
	if differing := changed(before, tunnelling.snapshot(m)); len(differing) > 0 {
		t.Errorf("in a mesh without ambient pods, a sidecar with HBONE differs in %q", differing)
	}
	for _, cause := range []string{ztunnelPod, webPod("idle", "10.1.0.9", true)} {
		apply(t, m, cause)
		if differing := changed(before, old.snapshot(m)); len(differing) > 0 {
			t.Errorf("a sidecar without HBONE is sent %q", differing)
		}
		if !xdstest.ConfigOf(tunnelling.snapshot(m)).Has(xds.ListenerType, "10.244.9.9_15008") {
			t.Errorf("nothing listens for tunnels with %s", cause)
		}
		m.Apply(feed.Batch{Records: []registry.Record{{Ref: inSource(meshtest.Records(t, "---\n"+cause)[0], meshtest.Cluster).Ref}}})
		if differing := changed(before, tunnelling.snapshot(m)); len(differing) > 0 {
			t.Errorf("%q outlast their cause", differing)
		}
	}
}

func TestOnlyALabelledSidecarAcceptsHBONE(t *testing.T) {
	unlabelled := tunnelling
	unlabelled.node.Labels = nil
	config := xdstest.ConfigOf(unlabelled.snapshot(meshOf(t, ztunnelPod)))
	if !config.Has(xds.ListenerType, "connect_originate") || config.Has(xds.ListenerType, "10.244.9.9_15008") {
		t.Errorf("it has the listeners %q", config.Names(xds.ListenerType))
	}
}

func TestAPodThatJoinsTheAmbientMeshChangesOnlyItsEndpoint(t *testing.T) {
	joined := webPod("web-1", "10.1.0.1", true)
	slice := strings.Replace(webSlice("one", "10.1.0.1"), `"]}`, `"], targetRef: {kind: Pod, name: web-1}}`, 1)
	m := meshOf(t, ztunnelPod, web, slice, strings.Replace(joined, "redirection: enabled", "redirection: pending", 1))
	before, withoutHBONE := tunnelling.snapshot(m), sidecar.snapshot(m)
	apply(t, m, joined)
	if differing := changed(withoutHBONE, sidecar.snapshot(m)); len(differing) > 0 {
		t.Errorf("a sidecar without HBONE is sent %q", differing)
	}
	after := tunnelling.snapshot(m)
	if got, want := changed(before, after), []string{"ClusterLoadAssignment " + webCluster}; !slices.Equal(got, want) {
		t.Errorf("changed %q, want %q", got, want)
	}
	if !xdstest.ConfigOf(after).Has(xds.EndpointType, webCluster, "connect_originate", "10.1.0.1:8080", "spiffe://cluster.local/ns/a/sa/web") {
		t.Error("the endpoint has no tunnel to its pod's identity")
	}
}

func ambientPod(id string) string {
	return strings.Replace(appPod(id, ""), "security.istio.io/tlsMode: istio, }", "}, annotations: {ambient.istio.io/redirection: enabled}", 1)
}

var tunnelShapes = []shape{
	{
		name: "sidecars that call ambient pods", hbone: true, once: scoped, proxies: sidecars("ns-$i/client"),
		each: []string{appService(apart, httpPort), ambientPod(apart), appSlice(apart, httpPort, podEndpoint)},
		changes: []edit{
			toOne("an endpoint", newEndpoint(apart, httpPort)), toOne("a pod leaves the ambient mesh", appPod(apart, "")),
			toNone("another ambient pod", ambientPod("other-$v/app-$i")),
		},
	},
	{
		name: "headless Services of ambient pods", hbone: true, once: scoped, proxies: sidecars("ns-$i/client"),
		each:    []string{object("Service", apart, "clusterIP: None, ports: ["+tcpPort+"]"), ambientPod(apart), appSlice(apart, tcpPort, podEndpoint)},
		changes: []edit{toOne("an endpoint", newEndpoint(apart, tcpPort))},
	},
	{
		name: "sidecars that accept HBONE", hbone: true, once: append([]string{ztunnelPod}, scoped...), proxies: sidecars(apart),
		each: []string{appService(apart, httpPort), appPod(apart, "networking.istio.io/tunnel: http"), appSlice(apart, httpPort, podEndpoint)},
		changes: []edit{
			toOne("a policy", object("AuthorizationPolicy", apart, selector+"rules: [{from: [{source: {namespaces: [n$v]}}]}]")),
			toNone("an ambient pod", ambientPod("other-$v/app-$i")),
		},
	},
}
