package ca

import (
	"testing"

	"github.com/fairway-mesh/fairway/pilot/internal/istiostats"
	"github.com/fairway-mesh/fairway/registry"
)

func TestSubjectNamesTheTokensPod(t *testing.T) {
	inWorld(t, func(w world) {
		w.put(PluggedInSecret, cacerts(newCA("intermediate", newCA("root", nil, year), year)))
		service := w.start().service(pods{"shop/cart-1": {UID: "uid", Owner: "cart-v1", Labels: registry.Labels{"app": "cart", "version": "a, b~c"}}})
		for uid, want := range map[string]istiostats.Workload{
			"uid": {
				Name: "cart-v1", Namespace: "shop", Cluster: "east",
				App: "cart", Version: "a__b_c", CanonicalService: "cart", CanonicalRevision: "a__b_c",
			},
			"of an earlier pod": {Namespace: "shop", Cluster: "east"},
		} {
			caller := cart
			caller.Pod, caller.PodUID = "cart-1", uid
			leaf := parseChain(must(service.issue(caller, &request{Csr: newCSR(newKey())})))[0]
			if got := istiostats.PeerOf(cartID, leaf.Subject.String()).Workload; got != want {
				w.Errorf("the subject %s names %+v, want %+v", leaf.Subject, got, want)
			}
		}
	})
}
