package configstore

import (
	"fmt"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// ProviderService returns the service that a provider is for the proxies of a namespace, or nil. What
// their Sidecar imports has no say: it is the mesh's operator who names a provider.
func (s *Store) ProviderService(c *incr.Ctx, named meshconfig.ProviderService, namespace, cluster string) *aggregate.Service {
	client := aggregate.Client{Namespace: namespace, Cluster: cluster}
	if named.Namespace != "" {
		client.Imports = func(owner, _ string) bool { return owner == named.Namespace }
		if s.Registry.Resolve(c, named.Hostname, client) == nil {
			return nil
		}
	}
	return s.Registry.ResolveTarget(c, named.Hostname, client)
}

// ProviderFault says why the proxies of a namespace cannot reach a provider, if they cannot. The empty
// namespace stands for those that no export names.
func (s *Store) ProviderFault(c *incr.Ctx, p *meshconfig.Provider, namespace string) (reason, remedy string) {
	named := p.Service
	if named.Hostname == "" || named.ByDNS {
		return "", ""
	}
	if service := s.ProviderService(c, named, namespace, ""); service != nil {
		if service.Port(named.Port) == nil {
			return fmt.Sprintf("%s has no port %d", named.Hostname, named.Port), "add the port to the service, or correct the provider"
		}
		return "", ""
	}
	defined := slices.ContainsFunc(s.Registry.Definitions(c, named.Hostname), func(d *aggregate.Definition) bool {
		return named.Namespace == "" || d.Ref.Namespace == named.Namespace
	})
	switch {
	case !defined:
		return "no Service or ServiceEntry has the host " + named.Hostname, "create one, or give the provider a service's full hostname"
	case namespace == "":
		return named.Hostname + " is not exported to every namespace", "export it to all whose proxies use the provider"
	}
	return named.Hostname + " is not exported to namespace " + namespace, "add the namespace to its exportTo"
}

// ProviderProblems returns those of the mesh config's providers that show only beside the services.
func (s *Store) ProviderProblems(c *incr.Ctx) (problems []registry.Problem) {
	for _, p := range s.Config.Providers {
		if reason, remedy := s.ProviderFault(c, p, ""); reason != "" {
			problems = append(problems, registry.Problem{Severity: registry.Warning, Field: p.Field, Value: p.Name, Reason: reason, Remedy: remedy})
		}
	}
	return problems
}
