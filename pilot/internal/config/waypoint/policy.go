package waypoint

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// IsService reports whether a policy's target is a Service or a ServiceEntry.
func IsService(target configstore.Target) bool {
	return target.Kind == registry.KindService || target.Kind == registry.KindServiceEntry
}

// Policies returns those that a waypoint applies to a service, or with nil to workloads: those that target
// its class, then it, then the service. One without a target is for the pods behind it, and would apply twice.
func Policies[S any](c *incr.Ctx, s *configstore.Store, w *Waypoint, service *aggregate.Service) intern.List[*configstore.Object[S]] {
	var all []*configstore.Object[S]
	add := func(namespace, kind, name string) {
		for _, policy := range configstore.Targeting[S](c, s, namespace, configstore.Target{Kind: kind, Name: name}) {
			if !slices.Contains(all, policy) {
				all = append(all, policy)
			}
		}
	}
	add(s.Config.RootNamespace, gatewaystate.KindGatewayClass, w.Class)
	add(w.Name.Namespace, gatewaystate.KindGatewayClass, w.Class)
	add(w.Name.Namespace, gatewaystate.KindGateway, gatewaystate.LabelValue(w.Name.Name))
	if service != nil {
		for _, member := range service.Members {
			add(member.Ref.Namespace, member.Ref.Kind, member.Ref.Name)
		}
	}
	return intern.Of(all)
}

// PoliciesOfWorkload is [configstore.Attached] without the policies that a waypoint applies for the workload.
// One that targets a service with no waypoint falls to that service's workloads, in the form that fallback
// gives it. That may be nil to leave it as it is.
func PoliciesOfWorkload[S any](
	c *incr.Ctx, s *configstore.Store, w *aggregate.Workload, fallback func(*configstore.Object[S]) *configstore.Object[S],
) intern.List[*configstore.Object[S]] {
	attached := configstore.Attached[S](c, s, w)
	var targetsService bool
	for policy := range attached.All() {
		targetsService = targetsService || slices.ContainsFunc(policy.Attachment().Targets, IsService)
	}
	if !targetsService {
		return attached
	}
	var kept []*configstore.Object[S]
	for policy := range attached.All() {
		to := policy.Attachment()
		unserved := func(t configstore.Target) bool {
			return IsService(t) && slices.Contains(s.Registry.ServedObjects(c, w, t.Kind), t.Name) && !Guards(c, s, policy.Namespace, t)
		}
		switch {
		case !slices.ContainsFunc(to.Targets, IsService), len(to.Selector) > 0, slices.ContainsFunc(to.Targets, func(t configstore.Target) bool { return t.IsGatewayOf(w) }):
			kept = append(kept, policy)
		case !slices.ContainsFunc(to.Targets, unserved):
		case fallback != nil:
			kept = append(kept, fallback(policy))
		default:
			kept = append(kept, policy)
		}
	}
	return intern.Of(kept)
}

// ServicesOf returns the services that a policy of a namespace means by a target.
func ServicesOf(c *incr.Ctx, s *configstore.Store, namespace string, target configstore.Target) (services []*aggregate.Service) {
	var definitions []*aggregate.Definition
	if target.Kind == registry.KindService {
		definitions = s.Registry.DefinitionsIn(c, aggregate.Declaration{Namespace: namespace, Hostname: s.Registry.ServiceHostname(target.Name, namespace)})
	} else {
		definitions = s.Registry.EntriesNamed(c, namespace, target.Name)
	}
	for _, d := range definitions {
		for _, hostname := range d.Hostnames {
			if service := ServiceOf(c, s, d, hostname); service != nil && d.Ref.Kind == target.Kind && !slices.Contains(services, service) {
				services = append(services, service)
			}
		}
	}
	return services
}

// ServiceOf returns the service that a definition is a part of under one of its hostnames, or nil if it loses that.
func ServiceOf(c *incr.Ctx, s *configstore.Store, d *aggregate.Definition, hostname string) *aggregate.Service {
	service := s.Registry.Resolve(c, hostname, aggregate.Client{Namespace: d.Exported().Audience(d.Ref.Namespace)})
	if service == nil || !slices.Contains(service.Members, d) {
		return nil
	}
	return service
}

// Guards reports whether all the traffic to a target has to pass a waypoint.
func Guards(c *incr.Ctx, s *configstore.Store, namespace string, target configstore.Target) bool {
	services := ServicesOf(c, s, namespace, target)
	return len(services) > 0 && !slices.ContainsFunc(services, func(service *aggregate.Service) bool { return !ForService(c, s, service).Exists() })
}

// VirtualService returns the one that a waypoint of a namespace applies for a service, or nil. Its routes run after
// the policies and with the waypoint's identity, so only the service's, the waypoint's and the root namespace have a say.
func VirtualService(host configstore.Host, service *aggregate.Service, namespace string) *virtualservice.Object {
	trusted := []string{service.Owner.Ref.Namespace, namespace, host.Store.Config.RootNamespace}
	return virtualservice.For(host, configstore.Client{Namespace: namespace, Imports: func(from, _ string) bool { return slices.Contains(trusted, from) }})
}
