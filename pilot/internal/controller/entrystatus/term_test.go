package entrystatus

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A world has a mesh that finds no fault, and an API server whose watch shows only what the test
// sends it.
type world struct {
	*dynamicfake.FakeDynamicClient
	watch      *watch.RaceFreeFakeWatcher
	metrics    *prometheus.Registry
	listeners  atomic.Int32
	reconciles atomic.Int32
	written    chan *unstructured.Unstructured

	owners        revision.Owners // at the start of the term
	ownersChanged func(revision.Owners)
}

func (w *world) Findings(registry.Ref) ([]registry.Problem, []aggregate.Conflict, bool) {
	w.reconciles.Add(1)
	return nil, nil, true
}

func (w *world) OnFindings(func(registry.Ref)) func() {
	w.listeners.Add(1)
	return func() { w.listeners.Add(-1) }
}

func (w *world) followOwners(changed func(revision.Owners)) func() {
	w.ownersChanged = changed
	changed(w.owners)
	return func() {}
}

func newWorld(objects ...runtime.Object) *world {
	w := &world{watch: watch.NewRaceFreeFake(), metrics: prometheus.NewRegistry(), written: make(chan *unstructured.Unstructured, 100)}
	lists := map[schema.GroupVersionResource]string{resource: "ServiceEntryList"}
	w.FakeDynamicClient = dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists, objects...)
	w.PrependWatchReactor("*", clienttesting.DefaultWatchReactor(w.watch, nil))
	w.PrependReactor("patch", "*", func(request clienttesting.Action) (bool, runtime.Object, error) {
		_, patched, err := clienttesting.ObjectReaction(w.Tracker())(request)
		object := patched.(*unstructured.Unstructured)
		object.SetResourceVersion(object.GetResourceVersion() + "1")
		w.written <- object.DeepCopy()
		return true, object, err
	})
	return w
}

// lead begins a term that lasts until the test ends.
func (w *world) lead(t *testing.T) {
	c := New(Config{Client: w, Mesh: w, Owners: w.followOwners, Logger: slog.New(slog.DiscardHandler), Registerer: w.metrics})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { c.Run(ctx) })
	running.Go(func() { c.Lead(ctx, controller.Scope{}) })
	t.Cleanup(func() {
		cancel()
		running.Wait()
		if w.listeners.Load() != 0 {
			t.Error("the term still listens to the mesh")
		}
	})
	synctest.Wait()
}

func entryFor(host string) *unstructured.Unstructured {
	object := parse("shop/"+host, "resolution: DNS, hosts: ["+host+"]", "")
	object.SetAPIVersion(resource.GroupVersion().String())
	return object
}

func TestLaggingWatchDoesNotGetOneAddressGivenTwice(t *testing.T) {
	var rivals []runtime.Object // two whose searches start at the same address
	for i, starts := 0, map[netip.Addr]string{}; rivals == nil; i++ {
		host := fmt.Sprintf("h%d.example.com", i)
		start, _ := allocator{lookup: func(string, string) []*entry { return nil }}.unused(claimant{"shop", host}, istioPools[0], nil)
		if other, found := starts[start]; found {
			rivals = []runtime.Object{entryFor(host), entryFor(other)}
		}
		starts[start] = host
	}
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(rivals...)
		w.lead(t)
		first := <-w.written
		time.Sleep(5 * time.Second)
		w.watch.Modify(first.DeepCopy())
		if a, b := readEntry(first).held[0], readEntry(<-w.written).held[0]; a.Hostname == b.Hostname || a.Address == b.Address {
			t.Errorf("wrote %v, and then %v", a, b)
		}
	})
}

func TestCRDThatComesLateIsPickedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, installed := newWorld(entryFor("db.example.com")), time.Now().Add(time.Hour)
		w.PrependReactor("list", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			return time.Now().Before(installed), nil, apierrors.NewNotFound(resource.GroupResource(), "")
		})
		w.lead(t)
		if <-w.written; time.Since(installed) > 10*time.Second {
			t.Errorf("it took %s", time.Since(installed))
		}
	})
}

func TestWarOverAStatusIsSlowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, began := newWorld(entryFor("db.example.com")), time.Now()
		w.lead(t)
		for range 10 {
			wiped := <-w.written
			delete(wiped.Object, "status")
			w.watch.Modify(wiped)
		}
		contested := harness.Gather(w.metrics, "fairway_controller_contested_objects")
		if took := time.Since(began); took != 40*time.Second || contested != 1 {
			t.Errorf("a write and nine repairs took %s, with %v contested; want 40s and 1", took, contested)
		}
	})
}
