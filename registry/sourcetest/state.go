package sourcetest

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/registry"
)

// State is what a source has told its sink.
type State struct {
	Records map[registry.Ref]registry.Record // without those that are gone
	Synced  bool
	Health  error
}

// Service returns the service that has a hostname starting with name and a dot, or nil.
func (s State) Service(name string) (registry.Ref, *registry.Service) {
	named := func(hostname string) bool { return strings.HasPrefix(hostname, name+".") }
	for ref, record := range s.Records {
		if service, ok := record.Value.(*registry.Service); ok && slices.ContainsFunc(service.Hostnames, named) {
			return ref, service
		}
	}
	return registry.Ref{}, nil
}

func (s State) serves(want Service) error {
	ref, service := s.Service(want.Name)
	if service == nil {
		return fmt.Errorf("no service has a hostname that starts with %q", want.Name+".")
	}
	if len(service.Ports) != 1 {
		return fmt.Errorf("%s has the ports %v, want only %d", ref, service.Ports, want.Port)
	}
	got := Service{Name: want.Name, Port: service.Ports[0].Number, Instances: s.instances(ref, service)}
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("%s is %+v, want %+v", ref, got, want)
	}
	return nil
}

// instances joins a service to its endpoints, in whichever of the three ways they are declared.
func (s State) instances(owner registry.Ref, service *registry.Service) []Instance {
	var all []Instance
	add := func(address string, health registry.Health) {
		all = append(all, Instance{Address: address, Healthy: health == registry.Healthy})
	}
	for _, endpoint := range service.Endpoints {
		add(endpoint.Address, endpoint.Health)
	}
	for ref, record := range s.Records {
		if ref.Namespace != owner.Namespace {
			continue
		}
		if set, ok := record.Value.(*registry.EndpointSet); ok && set.Service == owner.Name {
			for _, member := range set.Members {
				add(member.Address, member.Health)
			}
		}
		if workload, ok := record.Value.(*registry.Workload); ok && len(service.Selector) > 0 && workload.Labels.Contains(service.Selector) {
			for _, address := range workload.Addresses {
				add(address, workload.Health)
			}
		}
	}
	slices.SortFunc(all, func(a, b Instance) int { return cmp.Compare(a.Address, b.Address) })
	return all
}

func (s State) lacks(name string) error {
	if ref, service := s.Service(name); service != nil {
		return fmt.Errorf("%s is still there", ref)
	}
	for ref, record := range s.Records {
		if set, ok := record.Value.(*registry.EndpointSet); ok && set.Service == name {
			return fmt.Errorf("%s is still there", ref)
		}
	}
	return nil
}

func (s State) equals(cold State) error {
	for ref := range cold.Records {
		if s.Records[ref].Gone() {
			return fmt.Errorf("only a cold start has %s", ref)
		}
	}
	for ref, record := range s.Records {
		if want := cold.Records[ref]; !record.Equal(want) {
			return fmt.Errorf("%s is %+v %v, but %+v %v after a cold start", ref, record.Value, record.Problems, want.Value, want.Problems)
		}
	}
	return nil
}
