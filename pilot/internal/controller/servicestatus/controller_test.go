package servicestatus

import (
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"

	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
)

func TestRelabellingANamespaceReconcilesOnlyItsServices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wanted := Wanted{HasWaypoint: true}
		service := func(namespace, name string) *unstructured.Unstructured {
			return &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "v1", "kind": "Service", "metadata": map[string]any{"namespace": namespace, "name": name},
			}}
		}
		bound := func(namespace, name string) *unstructured.Unstructured {
			ref := registry.Ref{Kind: registry.KindService, Namespace: namespace, Name: name}
			wanted.Statuses = wanted.Statuses.With(ref.String(), pmap.Map[waypoint.Status]{}.With(name, waypoint.Status{Object: ref, Bound: true, Reason: "Bound"}))
			return service(namespace, name)
		}
		unbound := service("shop", "unbound")
		unbound.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": conditionType, "status": "True", "reason": "Bound"}}}
		lists := map[schema.GroupVersionResource]string{}
		for kind, resource := range resources {
			lists[resource] = kind + "List"
		}

		var changed func(Wanted)
		outdated := make(chan string, 100)
		c := New(Config{
			Client: dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists,
				bound("shop", "cart"), bound("bank", "vault"), service("shop", "plain"), unbound),
			Follow: func(f func(Wanted)) func() {
				changed = f
				f(wanted)
				return func() {}
			},
			// Nothing is written, so each reconcile of an outdated service gets here.
			Selected: func(ref registry.Ref) bool {
				outdated <- ref.Name
				return false
			},
			Logger: slog.New(slog.DiscardHandler), Registerer: prometheus.NewRegistry(),
		})
		go c.Run(t.Context())
		go c.Lead(t.Context(), controller.Scope{})
		expect := func(when string, want ...string) {
			t.Helper()
			var got []string
			for synctest.Wait(); len(outdated) > 0; {
				got = append(got, <-outdated)
			}
			if slices.Sort(got); !slices.Equal(slices.Compact(got), want) {
				t.Errorf("%s it reconciled %q, want %q", when, got, want)
			}
		}
		expect("at first", "cart", "unbound", "vault")
		wanted.Owners.Namespaces = wanted.Owners.Namespaces.With("shop", revision.Default)
		changed(wanted)
		expect("after the label", "cart", "unbound")
		wanted.Owners.Installed = &revision.Installed{Fairways: []revision.Identity{{}}}
		changed(wanted)
		expect("after an install", "cart", "unbound", "vault")
	})
}
