package proxyless_test

import (
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/pilot/internal/generate/proxyless"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/pilot/internal/view/viewtest"
	"github.com/fairway-mesh/fairway/xds"
)

func TestAClientIsSentWhatItAsksForWhileThatExists(t *testing.T) {
	const cartCluster = "outbound|80||cart.shop.svc.cluster.local"
	cart := viewtest.Object("Service", "shop/cart", "clusterIP: 10.96.0.1, ports: [{name: grpc, port: 80}]")
	v := viewtest.New(t, cart, viewtest.Object("Service", "shop/till", "clusterIP: 10.96.0.2, ports: [{name: grpc, port: 80}]"))
	p := v.NewProxy(meshtest.Sidecar("shop"), nil)
	held := v.Watch(proxyless.New(v.Views).SnapshotFunc(p))
	want := func(typeURL string, names ...string) {
		t.Helper()
		if got := held().Names(typeURL); !slices.Equal(got, names) {
			t.Errorf("holds %q, want %q", got, names)
		}
	}
	want(xds.ListenerType)

	p.Subscribe(xds.ListenerType, view.Subscription{}.WithNames("cart:80", "cart:81", "nothing:80", "\xff"))
	want(xds.ListenerType, "cart:80")
	for _, typeURL := range []string{xds.RouteType, xds.ClusterType, xds.EndpointType} {
		want(typeURL)
		p.Subscribe(typeURL, view.Subscription{}.WithNames(cartCluster))
		want(typeURL, cartCluster)
	}
	v.Delete(cart)
	want(xds.ListenerType)
	want(xds.ClusterType)
}

func TestAServersListenerFollowsItsPolicies(t *testing.T) {
	const name = "xds.istio.io/grpc/lds/inbound/0.0.0.0:8080"
	v := viewtest.New(t)
	p := v.NewProxy(meshtest.Sidecar("shop"), view.Subscriptions{xds.ListenerType: view.Subscription{}.WithNames(name)})
	held := v.Watch(proxyless.New(v.Views).SnapshotFunc(p))
	v.Apply(viewtest.Object("AuthorizationPolicy", "data/none", ""))
	if !held().Has(xds.ListenerType, name) || held().Has(xds.ListenerType, name, "rbac") {
		t.Error("the listener is missing, or has another namespace's policy")
	}
	v.Apply(viewtest.Object("AuthorizationPolicy", "shop/none", ""))
	if !held().Has(xds.ListenerType, name, "rbac") {
		t.Error("the listener lacks its namespace's policy")
	}
}
