package merger

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
)

// A slice is a stored EndpointSlice.
type slice struct {
	ref registry.Ref
	*registry.EndpointSet
	target *sliceTarget
}

// A sliceTarget is what a slice says about each of its addresses. It stays the same pointer while
// members come and go, so that the other members' proxies are not disturbed.
type sliceTarget struct {
	source, service string
	ports           []registry.NamedPort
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
	var target *sliceTarget
	if set == nil {
		delete(r.slices, ref)
	} else {
		target = &sliceTarget{ref.Source, set.Service, set.Ports}
		if old != nil && old.Service == set.Service && slices.Equal(old.Ports, set.Ports) {
			target = old.target
		}
		s = &slice{ref, set, target}
		r.slices[ref] = s
	}
	id := objectID(ref)
	oldService, oldAddresses := old.keys()
	service, addresses := s.keys()
	r.slicesOf.Move(id, s, oldService, service)
	r.slicesAt.Move(id, target, oldAddresses, addresses)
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
