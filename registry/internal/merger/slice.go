package merger

import (
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
)

// A slice is a stored EndpointSlice.
type slice struct {
	ref registry.Ref
	*registry.EndpointSet
}

// keys returns the Service that the slice belongs to, and its members' addresses.
func (s *slice) keys() (service, addresses []place) {
	if s == nil {
		return nil, nil
	}
	for _, m := range s.Members {
		addresses = append(addresses, place{namespace: s.ref.Namespace, name: m.Address})
	}
	return []place{{s.ref.Source, s.ref.Namespace, s.Service}}, addresses
}

func (r *Registry) putSlice(ref registry.Ref, set *registry.EndpointSet) {
	old := r.slices[ref]
	if old == nil && set == nil {
		return
	}
	var s *slice
	var hostname string
	if set == nil {
		delete(r.slices, ref)
	} else {
		s, hostname = &slice{ref, set}, r.hostnameOf(set.Service, ref.Namespace)
		r.slices[ref] = s
	}
	id := objectID(ref)
	oldService, oldAddresses := old.keys()
	service, addresses := s.keys()
	r.slicesOf.Move(id, s, oldService, service)
	r.hostsAt.Move(id, hostname, oldAddresses, addresses)
}

func (r *Registry) slicesFor(c *incr.Ctx, service *Definition) pmap.Map[*slice] {
	return r.slicesOf.Get(c, place{service.Ref.Source, service.Ref.Namespace, service.Ref.Name})
}

func portNamed(ports []registry.NamedPort, name string) uint16 {
	for _, port := range ports {
		if port.Name == name {
			return port.Number
		}
	}
	return 0
}
