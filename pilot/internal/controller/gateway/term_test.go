package gateway

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/tools/cache"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
)

// termWithGateways has cached one Gateway in each namespace. change tells it what is wanted, and returns the sorted
// namespaces of the Gateways that it queues for that. It works only in a bubble.
func termWithGateways(t *testing.T, namespaces ...string) (change func(Wanted) []string) {
	kind := kinds.Kind{Group: gatewayv1.GroupName, Name: gatewaystate.KindGateway, Plural: "gateways", Versions: []string{"v1"}}
	gateways := schema.GroupVersionResource{Group: kind.Group, Version: "v1", Resource: kind.Plural}
	client := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{gateways: "GatewayList"})
	for _, namespace := range namespaces {
		harness.Must(t, client.Tracker().Create(gateways, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": gateways.GroupVersion().String(), "kind": kind.Name, "metadata": map[string]any{"namespace": namespace, "name": "edge"},
		}}, namespace))
	}
	reporter := controller.NewReporter("gateway", slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	api := newAPIKind(kind, client, reporter)
	leading := &term{Controller: &Controller{kinds: map[string]*apiKind{kind.Name: api}}, queue: controller.NewQueue[gatewaystate.Object](reporter)}
	leading.wanted.Store(&Wanted{})
	api.objects.Subscribe(func(cache.ObjectName) {})
	go api.objects.Run(t.Context())
	queued := make(chan string, 100)
	go leading.queue.Work(t.Context(), 1, func(_ context.Context, key gatewaystate.Object) error {
		if key.Kind == kind.Name {
			queued <- key.Namespace
		}
		return nil
	})
	synctest.Wait()
	return func(wanted Wanted) (got []string) {
		leading.wantedChanged(wanted)
		for synctest.Wait(); len(queued) > 0; {
			got = append(got, <-queued)
		}
		slices.Sort(got)
		return slices.Compact(got)
	}
}

func TestRelabellingANamespaceQueuesOnlyItsObjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		change := termWithGateways(t, "bank", "shop")
		var wanted Wanted
		expect := func(what string, want ...string) {
			t.Helper()
			if got := change(wanted); !slices.Equal(got, want) {
				t.Errorf("%s queued the Gateways of %q, want %q", what, got, want)
			}
		}
		wanted.Owners.Namespaces = wanted.Owners.Namespaces.With("shop", revision.Default)
		expect("a label for this revision", "shop")
		wanted.Owners.Namespaces = wanted.Owners.Namespaces.With("bank", "typo")
		expect("a label that changes no owner")
		wanted.ServesIstio = true
		expect("istiod's end", "bank", "shop")
	})
}
