package merge_test

import (
	"fmt"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/merge"
)

// A Kubernetes Service and a ServiceEntry claim one name. The entry takes over once the Service goes.
func Example() {
	const cart = "cart.shop.svc.cluster.local"
	ports := []registry.Port{{Name: "http", Number: 80, Protocol: registry.ProtocolHTTP}}
	service := registry.Record{
		Ref:   registry.Ref{Source: "Kubernetes", Kind: registry.KindService, Namespace: "shop", Name: "cart"},
		Value: &registry.Service{Class: registry.ClassKubernetes, Hostnames: []string{cart}, Ports: ports},
	}
	entry := registry.Record{
		Ref: registry.Ref{Source: "Kubernetes", Kind: registry.KindServiceEntry, Namespace: "legacy", Name: "old-cart"},
		Value: &registry.Service{
			Class: registry.ClassEntry, Hostnames: []string{cart}, Ports: ports,
			Endpoints: []registry.Endpoint{{Address: "192.0.2.7"}},
		},
	}

	mesh := merge.New(merge.Options{})
	mesh.Put(service, entry)
	if s, found := mesh.Resolve(cart, merge.Client{Namespace: "web"}); found {
		fmt.Println("owner:", s.Owner)
	}
	for _, conflict := range mesh.Conflicts() {
		fmt.Println("loser:", conflict.Loser, "because", conflict.Reason)
	}

	mesh.Put(registry.Record{Ref: service.Ref}) // no value, so the Service is deleted
	if s, found := mesh.Resolve(cart, merge.Client{Namespace: "web"}); found {
		fmt.Println("owner:", s.Owner, "at", s.Ports[0].Endpoints[0].Address)
	}
	fmt.Println("conflicts:", len(mesh.Conflicts()))

	// Output:
	// owner: Service shop/cart (Kubernetes)
	// loser: ServiceEntry legacy/old-cart (Kubernetes) because a Kubernetes Service owns its hostname
	// owner: ServiceEntry legacy/old-cart (Kubernetes) at 192.0.2.7
	// conflicts: 0
}
