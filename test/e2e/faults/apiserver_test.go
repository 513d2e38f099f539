package faults

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
	"github.com/fairway-mesh/fairway/test/internal/fleet"
	"github.com/fairway-mesh/fairway/xds"
)

func TestAPIServerFaultsLoseNothing(t *testing.T) {
	mesh := sharedMesh(t)
	relay, kubeconfig := mesh.API.Relay(t)
	replica, changes := startReplica(t, kubeconfig), newChanger(t, mesh)
	startWeb(t, mesh)
	envoys := []envoy{startEnvoy(t, replica, xds.Delta), startEnvoy(t, replica, xds.StateOfTheWorld)}
	loads := []*harness.Load{envoys[0].loadWeb(t), envoys[1].loadWeb(t)}
	options := plaintext(t, replica)
	options.Inspect = neverEmptied(t)
	proxies := fleet.Connect(t, mixVariants(mesh.Sidecars(8, options)))

	// Each fault deletes the passing Services at a time when the control plane cannot see it.
	for _, fault := range []struct {
		name string
		do   func(*testing.T)
	}{
		{"cut off", func(t *testing.T) {
			relay.Cut()
			changes.setAllPassing(t, false)
			relay.Restore()
		}},
		{"restart", func(t *testing.T) {
			stop := changes.keep(t, changes.anything)
			changes.awaitMore(t, 3)
			mesh.API.Restart(t)
			stop()
			changes.setAllPassing(t, false)
		}},
		{"expired watch", func(t *testing.T) {
			relay.Cut()
			before, err := mesh.API.Client.CoreV1().Services("").List(t.Context(), metav1.ListOptions{})
			harness.Must(t, err)
			changes.setAllPassing(t, false)
			mesh.API.Restart(t) // a new server has no events from before its start to resume a watch with
			wantExpired(t, mesh, before.ResourceVersion)
			relay.Restore()
		}},
	} {
		for range *rounds {
			t.Log(fault.name)
			changes.setAllPassing(t, true)
			proxies.Await(t, holdsPassing(passingServices))
			fault.do(t)
			proxies.Await(t, holdsPassing(0))
			changes.reach(t, proxies)
		}
	}

	cold := wantColdStart(t, mesh, proxies)
	for i, e := range envoys {
		loads[i].StopWithoutLoss(t)
		e.wantConfigOf(t, cold)
	}
}

func wantExpired(t *testing.T, mesh *fleet.Mesh, version string) {
	mesh.API.Await(t, "the watch to be refused", func() error {
		w, err := mesh.API.Client.CoreV1().Services("").Watch(t.Context(), metav1.ListOptions{ResourceVersion: version})
		if err != nil {
			return err
		}
		defer w.Stop()
		if event := <-w.ResultChan(); event.Object == nil || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
			return fmt.Errorf("it begins with %v", event)
		}
		return nil
	})
}

func holdsPassing(want int) func(xdstest.Config) bool {
	return func(held xdstest.Config) bool {
		count := 0
		for name := range held[xds.ClusterType] {
			if strings.Contains(name, passingPrefix) {
				count++
			}
		}
		return count == want
	}
}

// neverEmptied fails the test if a response lacks a generated Service or its pods.
func neverEmptied(t *testing.T) func(xdstest.Response, xdstest.Config) error {
	return func(r xdstest.Response, _ xdstest.Config) error {
		names, listsAll := r.Names(), r.TypeURL == xds.ClusterType && r.Version != ""
		for service := range fleet.Service(services) {
			i, ip := slices.Index(names, service.Cluster()), fleet.Pod(service*fleet.PodsPerService).IP()
			emptied := r.TypeURL == xds.EndpointType && i >= 0 && !strings.Contains(r.Resources[i].Body(), ip)
			if emptied || listsAll && i < 0 || slices.Contains(r.Removed, service.Cluster()) {
				t.Errorf("a response of %s takes away %s", r.TypeURL, service.Name())
				break
			}
		}
		return nil
	}
}
