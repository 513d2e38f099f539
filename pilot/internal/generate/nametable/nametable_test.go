package nametable_test

import (
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/pilot/internal/generate/nametable"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/view/viewtest"
)

func TestTheTableHasOnlyNamesThatTheClustersDNSCannotAnswer(t *testing.T) {
	entry := func(name, more string) string {
		return viewtest.Object("ServiceEntry", "data/"+name, "hosts: ["+name+".example.com], ports: [{name: tcp, number: 5432, protocol: TCP}], "+more)
	}
	v := viewtest.New(t, viewtest.Object("Service", "shop/cart", "clusterIP: 10.96.0.1, ports: [{name: http, port: 80}]"),
		entry("public", "addresses: [192.0.2.1]"), entry("private", `addresses: [192.0.2.2], exportTo: ["."]`), entry("range", "addresses: [198.51.100.0/24]"))
	g := nametable.New(v.Views)
	for namespace, want := range map[string][]string{"shop": {"public.example.com"}, "data": {"private.example.com", "public.example.com"}} {
		held := v.Watch(g.SnapshotFunc(v.NewProxy(meshtest.Sidecar(namespace), nil)))()
		if got := held.Names(nametable.Type); !slices.Equal(got, want) || !held.Has(nametable.Type, "public.example.com", "192.0.2.1") {
			t.Errorf("namespace %s has %q, want %q with their addresses", namespace, got, want)
		}
	}
}
