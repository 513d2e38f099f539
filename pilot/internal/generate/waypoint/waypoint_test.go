package waypoint_test

import (
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/pilot/internal/generate/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/view/viewtest"
	"github.com/fairway-mesh/fairway/xds"
)

var gate = []string{
	"{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: fairway-waypoint}, spec: {controllerName: fairway.io/gateway-controller}}",
	`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: gate, namespace: shop},
  spec: {gatewayClassName: fairway-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE, allowedRoutes: {namespaces: {from: All}}}]}}`,
	viewtest.Object("Service", "shop/cart", "clusterIP: 10.96.0.1, ports: [{name: http, port: 80}]"),
	viewtest.Object("Service", "bank/ledger", "clusterIP: 10.96.0.2, ports: [{name: http, port: 80}]"),
}

func namespace(name, labels string) string {
	return "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + ", labels: {" + labels + "}}}"
}

const useGate = "istio.io/use-waypoint: gate, istio.io/use-waypoint-namespace: shop"

func watchGate(v viewtest.Views, hbone bool) func() xdstest.Config {
	node := meshtest.Sidecar("shop")
	node.Kind, node.HBONE, node.Labels = proxy.Waypoint, hbone, map[string]string{"gateway.networking.k8s.io/gateway-name": "gate"}
	return v.Watch(waypoint.New(v.Views).SnapshotFunc(v.NewProxy(node, nil)))
}

func TestItServesTheServicesOfTheNamespacesThatNameIt(t *testing.T) {
	v := viewtest.New(t, gate...)
	held := watchGate(v, true)
	for _, step := range []struct {
		namespace    string
		cart, ledger bool
	}{
		{namespace("shop", useGate), true, false},
		{namespace("bank", useGate), true, true},
		{namespace("shop", ""), false, true},
	} {
		v.Apply(step.namespace)
		for hostname, want := range map[string]bool{"cart.shop.svc.cluster.local": step.cart, "ledger.bank.svc.cluster.local": step.ledger} {
			if got := held().Has(xds.ClusterType, "outbound|80||"+hostname); got != want {
				t.Errorf("after %s: has %s: %t, among %q", step.namespace, hostname, got, held().Names(xds.ClusterType))
			}
		}
	}
}

func TestWithoutCertificatesItGetsNoListener(t *testing.T) {
	v := viewtest.New(t, gate...)
	if with, without := watchGate(v, true)().Names(xds.ListenerType), watchGate(v, false)().Names(xds.ListenerType); len(with) == 0 || len(without) > 0 {
		t.Errorf("it has %q with certificates, and %q without", with, without)
	}
}
