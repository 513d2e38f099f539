package sidecar_test

import (
	"slices"
	"testing"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/generate/sidecar"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/view/viewtest"
	"github.com/fairway-mesh/fairway/xds"
)

const cartCluster = "outbound|80||cart.shop.svc.cluster.local"

var (
	cart = viewtest.Object("Service", "shop/cart", "clusterIP: 10.96.0.1, ports: [{name: http, port: 80}]")
	db   = viewtest.Object("Service", "data/db", "clusterIP: 10.96.0.2, ports: [{name: tcp, port: 5432}]")
)

func TestHTTPServicesShareAListenerAndTCPServicesHaveTheirOwn(t *testing.T) {
	v := viewtest.New(t)
	held := v.Watch(sidecar.New(v.Views).SnapshotFunc(v.NewProxy(meshtest.Sidecar("shop"), nil)))
	empty := held()

	v.Apply(cart, db)
	if got, want := held().Names(xds.ListenerType), []string{"0.0.0.0_80", "10.96.0.2_5432", "virtualInbound", "virtualOutbound"}; !slices.Equal(got, want) {
		t.Errorf("listeners are %q, want %q", got, want)
	}
	if !held().Has(xds.RouteType, "80", cartCluster) || !held().Has(xds.EndpointType, cartCluster) {
		t.Error("cart has no route or no assignment")
	}
	v.Delete(cart, db)
	if err := held().Diff(empty); err != nil {
		t.Errorf("something outlived its Service: %v", err)
	}
}

func TestOnlyItsOwnNamespaceCallsAServiceByItsShortName(t *testing.T) {
	v := viewtest.New(t, cart)
	g := sidecar.New(v.Views)
	for namespace, want := range map[string]bool{"shop": true, "data": false} {
		routes := new(routev3.RouteConfiguration)
		v.Watch(g.SnapshotFunc(v.NewProxy(meshtest.Sidecar(namespace), nil)))().Decode(t, "80", routes)
		got := slices.ContainsFunc(routes.GetVirtualHosts(), func(h *routev3.VirtualHost) bool { return slices.Contains(h.GetDomains(), "cart") })
		if got != want {
			t.Errorf("in namespace %s, the short name is routed: %t", namespace, got)
		}
	}
}

func TestRulesWithSourceLabelsReachOnlyThoseClients(t *testing.T) {
	v := viewtest.New(t, cart, viewtest.Object("VirtualService", "shop/cart", `hosts: [cart], http: [
		{match: [{sourceLabels: {app: probe}}], redirect: {uri: /elsewhere}}, {route: [{destination: {host: cart}}]}]`))
	g := sidecar.New(v.Views)
	for app, want := range map[string]bool{"probe": true, "web": false} {
		node := meshtest.Sidecar("shop")
		node.Labels = map[string]string{"app": app}
		if got := v.Watch(g.SnapshotFunc(v.NewProxy(node, nil)))().Has(xds.RouteType, "80", "/elsewhere"); got != want {
			t.Errorf("app %s has the rule: %t", app, got)
		}
	}
}

func TestASidecarObjectNarrowsTheScopeWhileItExists(t *testing.T) {
	v, own := viewtest.New(t, cart, db), viewtest.Object("Sidecar", "data/own", `egress: [{hosts: ["./*"]}]`)
	held := v.Watch(sidecar.New(v.Views).SnapshotFunc(v.NewProxy(meshtest.Sidecar("data"), nil)))
	whole := held()
	v.Apply(own)
	if held().Has(xds.ClusterType, cartCluster) || !held().Has(xds.ListenerType, "10.96.0.2_5432") {
		t.Errorf("clusters are %q, want db's and not cart's", held().Names(xds.ClusterType))
	}
	v.Delete(own)
	if err := held().Diff(whole); err != nil {
		t.Error(err)
	}
}

func TestAnEntryWithARangeAndNoProtocolIsRoutedByNameOnAnyAddress(t *testing.T) {
	v := viewtest.New(t, viewtest.Object("ServiceEntry", "shop/office",
		"hosts: [office.example.com], addresses: [203.0.113.0/24], ports: [{name: any, number: 7001}]"))
	held := v.Watch(sidecar.New(v.Views).SnapshotFunc(v.NewProxy(meshtest.Sidecar("shop"), nil)))
	if !held().Has(xds.RouteType, "7001", "outbound|7001||office.example.com") {
		t.Errorf("the port's routes lack it; there are %q", held().Names(xds.RouteType))
	}
}
