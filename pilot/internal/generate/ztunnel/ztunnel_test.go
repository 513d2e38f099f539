package ztunnel_test

import (
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/pilot/internal/generate/ztunnel"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/pilot/internal/view/viewtest"
)

func pod(name, node, address string) string {
	return `{apiVersion: v1, kind: Pod, metadata: {name: ` + name + `, namespace: shop, labels: {app: ` + name + `}},
  spec: {nodeName: ` + node + `, containers: [{name: app}]}, status: {phase: Running, podIP: ` + address + `}}`
}

func TestOnDemandAZtunnelGetsItsNodesPodsAndWhatItAsksFor(t *testing.T) {
	const near, far, cart = "Kubernetes//Pod/shop/near", "Kubernetes//Pod/shop/far", "shop/cart.shop.svc.cluster.local"
	v := viewtest.New(t, pod("near", "here", "10.1.0.1"), pod("far", "there", "10.1.0.2"),
		viewtest.Object("Service", "shop/cart", "clusterIP: 10.96.0.1, ports: [{name: http, port: 80}]"))
	node := meshtest.Sidecar(meshtest.RootNamespace)
	node.NodeName = "here"
	p := v.NewProxy(node, nil)
	held := v.Watch(ztunnel.New(v.Views).SnapshotFunc(p))
	if got := held().Names(ambientapi.AddressType); len(got) > 0 {
		t.Errorf("before it is known to be on demand, the mesh is indexed for it, and it holds %q", got)
	}
	for _, step := range []struct {
		asked view.Subscription
		want  []string
	}{
		{view.Subscription{}, []string{near}},
		{view.Subscription{}.WithNames("/10.1.0.2", "/10.9.9.9"), []string{far, near}},
		{view.Subscription{}.WithNames(cart), []string{near, cart}},
		{view.Subscription{Wildcard: true}, []string{far, near, cart}},
	} {
		p.Subscribe(ambientapi.AddressType, step.asked)
		if got := held().Names(ambientapi.AddressType); !slices.Equal(got, step.want) {
			t.Errorf("holds %q, want %q", got, step.want)
		}
	}
}

func TestAWorkloadNamesThePoliciesThatSelectIt(t *testing.T) {
	v := viewtest.New(t, pod("web", "here", "10.1.0.1"), pod("db", "here", "10.1.0.2"))
	p := v.NewProxy(meshtest.Sidecar(meshtest.RootNamespace), view.Subscriptions{ambientapi.AddressType: {Wildcard: true}})
	held := v.Watch(ztunnel.New(v.Views).SnapshotFunc(p))
	v.Apply(viewtest.Object("AuthorizationPolicy", "shop/closed", "selector: {matchLabels: {app: db}}"))
	if !held().Has(ambientapi.AuthorizationType, "shop/closed") {
		t.Errorf("policies are %q", held().Names(ambientapi.AuthorizationType))
	}
	for name, want := range map[string]bool{"db": true, "web": false} {
		if got := held().Has(ambientapi.AddressType, "Kubernetes//Pod/shop/"+name, "shop/closed"); got != want {
			t.Errorf("%s names the policy: %t", name, got)
		}
	}
}
