package istiod

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

const rootNamespace = "istio-system"

// A mesh is Services and rules over the cluster's pods. An object is in "shop" unless it says otherwise.
type mesh struct{ name, objects, config string }

// A pod is one of those that every mesh has.
type pod struct {
	namespace, name, ip, node string
	labels                    map[string]string
	unready, terminating      bool
}

func meshed(app, version string) map[string]string {
	return map[string]string{"app": app, "version": version, "security.istio.io/tlsMode": "istio"}
}

var (
	web   = pod{namespace: "shop", name: "web", ip: "10.9.0.1", node: "west-a", labels: meshed("web", "v1")}
	cart  = pod{namespace: "shop", name: "cart-1", ip: "10.9.1.1", node: "west-a", labels: meshed("cart", "v1")}
	tool  = pod{namespace: "ops", name: "tool", ip: "10.9.4.1", node: "east-a", labels: meshed("tool", "v2")}
	batch = pod{namespace: "ops", name: "batch", ip: "10.9.4.2", node: "west-b", labels: meshed("batch", "v1")}

	pods = []pod{
		web, cart, tool, batch,
		{namespace: "shop", name: "cart-2", ip: "10.9.1.2", node: "west-b", labels: meshed("cart", "v2")},
		{namespace: "shop", name: "cart-3", ip: "10.9.1.3", node: "east-a", labels: meshed("cart", "v2")},
		{namespace: "shop", name: "cart-4", ip: "10.9.1.4", node: "west-a", labels: meshed("cart", "v1"), unready: true},
		{namespace: "shop", name: "db-0", ip: "10.9.2.1", node: "west-a", labels: meshed("db", "v1")},
		{namespace: "shop", name: "db-1", ip: "10.9.2.2", node: "west-b", labels: meshed("db", "v2")},
		{namespace: "shop", name: "queue-0", ip: "10.9.2.3", node: "west-a", labels: meshed("queue", "v1"), terminating: true},
		{namespace: "shop", name: "legacy", ip: "10.9.3.1", node: "west-b", labels: map[string]string{"app": "legacy", "version": "v1"}},
	}
)

// A cluster is an API server with nodes and pods. It runs no controllers.
type cluster struct{ *harness.APIServer }

var sharedCluster = harness.Shared(func(t testing.TB) cluster {
	c := cluster{harness.StartAPIServer(t, harness.APIServerOptions{})}
	c.Apply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+rootNamespace+"}}")
	// istiod never gets this lock, so it leaves the automatic addresses as Fairway wrote them.
	c.Apply(t, rootNamespace, `{apiVersion: v1, kind: ConfigMap, metadata: {name: istio-ip-autoallocate, annotations: {
  control-plane.alpha.kubernetes.io/leader: '{"holderIdentity": "test", "holderKey": "default", "leaseDurationSeconds": 86400}'}}}`)
	for _, node := range []string{"west-a", "west-b", "east-a"} {
		region, zone, _ := strings.Cut(node, "-")
		c.Apply(t, "", fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s,
  labels: {topology.kubernetes.io/region: %s, topology.kubernetes.io/zone: %s}}}`, node, region, zone))
	}
	for _, p := range pods {
		ready := corev1.ConditionTrue
		if p.unready {
			ready = corev1.ConditionFalse
		}
		c.Apply(t, p.namespace, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s, labels: {%s}}
spec: {nodeName: %s, serviceAccountName: %s, containers: [{name: app, image: app}]}
status: {phase: Running, podIP: %[5]s, podIPs: [{ip: %[5]s}], conditions: [{type: Ready, status: "%s"}]}`,
			p.name, strings.ReplaceAll(labels.FormatLabels(p.labels), "=", ": "), p.node, p.labels["app"], p.ip, ready))
	}
	return c
})

// apply stores a mesh until the test ends, with the EndpointSlices that Kubernetes would make.
func (c cluster) apply(t *testing.T, m mesh) {
	t.Helper()
	t.Cleanup(func() { c.Delete(t, "shop", m.objects) })
	c.Apply(t, "shop", m.objects)
	services, err := c.Client.CoreV1().Services("").List(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	for _, service := range services.Items {
		if len(service.Spec.Selector) == 0 {
			continue
		}
		client := c.Client.DiscoveryV1().EndpointSlices(service.Namespace)
		_, err := client.Create(t.Context(), sliceOf(&service), metav1.CreateOptions{})
		harness.Must(t, err)
		t.Cleanup(func() { harness.Must(t, client.Delete(context.Background(), service.Name, metav1.DeleteOptions{})) })
	}
}

func sliceOf(service *corev1.Service) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: service.Name, Labels: map[string]string{discoveryv1.LabelServiceName: service.Name}},
		AddressType: discoveryv1.AddressTypeIPv4,
	}
	for _, port := range service.Spec.Ports {
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{
			Name: &port.Name, Port: new(cmp.Or(port.TargetPort.IntVal, port.Port)), Protocol: &port.Protocol, AppProtocol: port.AppProtocol,
		})
	}
	for _, p := range pods {
		if p.namespace != service.Namespace || !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(p.labels)) {
			continue
		}
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{p.ip},
			TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: p.namespace, Name: p.name},
			NodeName:  &p.node,
			Conditions: discoveryv1.EndpointConditions{
				Ready:   new(service.Spec.PublishNotReadyAddresses || !p.unready && !p.terminating),
				Serving: new(!p.unready), Terminating: &p.terminating,
			},
		})
	}
	return slice
}
