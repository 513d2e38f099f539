package gateway

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

const madeByIstiod = `
apiVersion: apps/v1
kind: Deployment
metadata:
  name: edge-fairway
  labels: {gateway.istio.io/managed: istio.io-gateway-controller}
  ownerReferences: [{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, name: edge, uid: %s}]
spec:
  selector: {matchLabels: &pods {gateway.networking.k8s.io/gateway-name: edge}}
  template:
    metadata: {labels: *pods}
    spec:
      containers: [{name: istio-proxy, image: proxyv2, env: [{name: PILOT_CERT_PROVIDER, value: istiod}]}]`

func (f *fixture) takeOver(t *testing.T) {
	namespace := f.Namespace(t)
	gateway := fmt.Sprintf(`
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, %s}
spec: {gatewayClassName: fairway, listeners: [{name: http, port: 80, protocol: HTTP}]}`, clusterIP)
	f.Apply(t, namespace, gateway)
	key := gatewaystate.Object{Kind: gatewaystate.KindGateway, Namespace: namespace, Name: "edge"}
	o := f.await(t, key, "edge", func(o *object) string { return o.Name })
	client := f.Client.AppsV1().Deployments(namespace)
	_, err := client.Patch(t.Context(), made, types.ApplyPatchType, fmt.Appendf(nil, madeByIstiod, o.UID), metav1.PatchOptions{FieldManager: istiodManager})
	harness.Must(t, err)
	f.Apply(t, namespace, fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata:
  name: edge-fairway
  labels: {gateway.istio.io/managed: istio.io-gateway-controller}
  ownerReferences: [{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, name: edge, uid: %s}]
spec: {ports: [{name: listener, port: 80}]}`, o.UID))

	desired := gatewaystate.Desired{
		Object: key, Generation: o.Generation, Controller: gatewaystate.FairwayController,
		Conditions: holding("Accepted", "Programmed"), Deployment: &gatewaystate.Deployment{Ports: []gatewaystate.Port{{Number: 80, Protocol: "HTTP"}}},
	}
	f.want(desired)
	f.await(t, key, "NoResources", programmed)

	desired.Controller = gatewaystate.IstioController
	f.want(desired)
	_, err = f.Dynamic.Resource(gatewayKind.WithVersion("v1").GroupVersion().WithResource("gateways")).Namespace(namespace).
		Patch(t.Context(), "edge", types.MergePatchType, []byte(`{"metadata": {"labels": {"istio.io/rev": "default"}}}`), metav1.PatchOptions{})
	harness.Must(t, err)
	f.await(t, key, "Pending", programmed)
	service, err := f.Client.CoreV1().Services(namespace).Get(t.Context(), made, metav1.GetOptions{})
	harness.Must(t, err)
	if !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == "listener" && p.AppProtocol != nil }) {
		t.Errorf("the port was renamed, or not written: %v", service.Spec.Ports)
	}
	deployment, err := client.Get(t.Context(), made, metav1.GetOptions{})
	harness.Must(t, err)
	proxy := deployment.Spec.Template.Spec.Containers[0]
	for _, variable := range proxy.Env {
		if variable.Name == "PILOT_CERT_PROVIDER" || proxy.Image != "envoy" {
			t.Fatalf("some of istiod's pod is left: %v", proxy)
		}
	}
}
