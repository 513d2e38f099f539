package merge

import (
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/merger"
)

// A Service is a hostname as one client sees it. It belongs to the caller.
type Service struct {
	Hostname string
	Owner    registry.Ref   // the definition that won, whose settings apply
	Members  []registry.Ref // the owner, and then the definitions that merge with it
	Ports    []Port         // by number
}

// A Port is one port of a [Service].
type Port struct {
	Name      string
	Number    uint16
	Protocol  registry.Protocol
	Addresses []netip.Prefix // the declared virtual IPs and ranges that no Kubernetes Service holds against it
	Endpoints []Endpoint     // in every state of health, by address
}

// An Endpoint is one place where a [Port] is served.
type Endpoint struct {
	Address string
	Port    uint16 // zero for a Unix socket
	Health  registry.Health
}

// A Conflict says that a definition lost a hostname, or a part of what it declared for one.
type Conflict struct {
	Hostname      string
	Winner, Loser registry.Ref
	Rule          string // the part of the precedence rule that decided it, such as "kubernetes-first"
	// Partial is set when the loser still serves the hostname: to some clients, or without one address or port.
	Partial        bool
	Reason, Remedy string
}

func serviceOf(merged *merger.Service, endpoints []merger.Endpoint) Service {
	service := Service{Hostname: merged.Hostname, Owner: merged.Owner.Ref}
	for _, member := range merged.Members {
		service.Members = append(service.Members, member.Ref)
	}
	byPort := map[uint16][]Endpoint{}
	for _, e := range endpoints {
		byPort[e.ServicePort] = append(byPort[e.ServicePort], Endpoint{Address: e.Address, Port: e.Port, Health: e.Health})
	}
	for _, p := range merged.Ports {
		service.Ports = append(service.Ports, Port{
			Name: p.Name, Number: p.Number, Protocol: p.Protocol, Addresses: slices.Clone(p.Addresses), Endpoints: byPort[p.Number],
		})
	}
	return service
}
