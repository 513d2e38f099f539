package istiostats

import "testing"

func TestBaggageNamesACallerOnlyWithinItsIdentity(t *testing.T) {
	const identity, baggage = "spiffe://cluster.local/ns/shop/sa/web", ",k8s.cluster.name=one,k8s.deployment.name=web,service.name=front,service.version=v2"
	for subject, want := range map[string]Workload{
		baggage + ",k8s.namespace.name=shop": {
			Name: "web", Namespace: "shop", App: "front", Version: "v2", CanonicalService: "front", CanonicalRevision: "v2", Cluster: "one",
		},
		baggage + ",k8s.namespace.name=bank":                       {Namespace: "shop"},
		"OU=cart~shop~~~~~" + baggage + ",k8s.namespace.name=shop": {Name: "cart", Namespace: "shop"},
	} {
		if got := PeerOf(identity, subject); got != (Peer{want, identity}) {
			t.Errorf("%s gives %#v, want %#v", subject, got, want)
		}
	}
}
