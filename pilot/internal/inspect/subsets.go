package inspect

import (
	"fmt"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/destinationrule"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// addEmptySubsets reports a rule's routes that lead to a subset with no endpoint. They are looked for only
// when someone asks, since a control plane that kept track would check rules at every pod's start.
func addEmptySubsets(c *incr.Ctx, s *mesh.State, rule *virtualservice.Object, problems map[registry.Ref][]registry.Problem) {
	if !s.Registry.Selected(c, rule.Ref) {
		return
	}
	namespace := virtualservice.Audience(s.Config, rule)
	check := func(origin routemodel.Origin, backends []routemodel.Backend) {
		for _, backend := range backends {
			problem, empty := emptySubset(c, s, namespace, backend.Destination)
			if problem.Field = origin.Field + ".route"; empty && !slices.Contains(problems[origin.Object], problem) {
				problems[origin.Object] = append(slices.Clip(problems[origin.Object]), problem)
			}
		}
	}
	for _, gateway := range virtualservice.Gateways(rule) {
		routes := virtualservice.Routes(c, s.Store, rule, gateway)
		for _, r := range routes.HTTP {
			if forward := r.Action.Forward; forward != nil {
				check(r.Origin, forward.Backends)
			}
		}
		for _, r := range slices.Concat(routes.TLS, routes.TCP) {
			check(r.Origin, r.Backends)
		}
	}
}

func emptySubset(c *incr.Ctx, s *mesh.State, namespace string, d routemodel.Destination) (problem registry.Problem, empty bool) {
	if d.Subset == "" {
		return problem, false
	}
	service := s.Registry.ResolveTarget(c, d.Host, aggregate.Client{Namespace: namespace})
	if service == nil {
		return problem, false
	}
	rule := destinationrule.For(s.Store.Host(c, service.Hostname), service.Owner.Ref.Namespace, configstore.Client{Namespace: namespace})
	endpoints := s.Registry.Endpoints(c, service)
	// Manifests hold Deployments, not their pods, so a Service that has none there may well have some.
	if rule == nil || len(endpoints) == 0 && service.Owner.Class == registry.ClassFile {
		return problem, false
	}
	upstream := cluster.Upstream{Mesh: s.Config, Service: service, Rule: rule.Spec}
	for _, port := range service.Ports {
		if spec, defined := upstream.Spec(port.Number, d.Subset); defined && (d.Port == 0 || d.Port == port.Number) {
			if empty = spec.SelectsNone(endpoints); !empty {
				break
			}
		}
	}
	return registry.Problem{
		Severity: registry.Warning, Value: d.Subset,
		Reason: fmt.Sprintf("this subset of %s has no endpoint, so the route fails", service.Hostname),
		Remedy: fmt.Sprintf("start pods with the subset's labels, or correct them in %s", rule.Ref),
	}, empty
}
