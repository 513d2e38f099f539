package rulebook

import (
	"slices"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/registry"
)

// A Client is the workload on whose behalf a rule is looked up.
type Client struct {
	Namespace string
	Labels    registry.Labels
	Scope     *Scope
}

func (h HostRules) destinationFit(rule *DestinationRule) int {
	return specificity(rule.Spec.GetHost(), h.hostname)
}

// DestinationRule returns the client's rule for the host, whose service is in namespace owner, or
// nil. Where several apply together it is their merger, under the name of the oldest.
func (h HostRules) DestinationRule(c *incr.Ctx, owner string, client Client) *DestinationRule {
	switch applying := h.DestinationRules(owner, client); len(applying) {
	case 0:
		return nil
	case 1:
		return applying[0]
	default:
		return h.book.merged.Get(c, intern.Of(applying))
	}
}

// DestinationRules returns the rules behind [HostRules.DestinationRule], the oldest first. They
// come from the first of the client's, the service's and the root namespace that has any.
func (h HostRules) DestinationRules(owner string, client Client) []*DestinationRule {
	if len(h.destinations) == 0 {
		return nil
	}
	config := h.book.config
	for step, namespace := range []string{client.Namespace, owner, config.RootNamespace} {
		var applying []*DestinationRule
		for _, rule := range h.destinations {
			export := exportOr(rule.Spec.GetExportTo(), config.DefaultDestinationRuleExportTo)
			switch {
			case rule.Namespace != namespace:
			case len(applying) > 0 && h.destinationFit(rule) < h.destinationFit(applying[0]):
			case isSelective(rule):
				if namespace == client.Namespace && client.Labels.Contains(rule.Spec.GetWorkloadSelector().GetMatchLabels()) {
					applying = append(applying, rule)
				}
			case step == 0 && namespace == config.RootNamespace && export.Public():
				// A mesh-wide default yields to the service's own rule, for its neighbours too.
			case export.Reaches(namespace, client.Namespace):
				applying = append(applying, rule)
			}
		}
		if slices.ContainsFunc(applying, isSelective) {
			applying = slices.DeleteFunc(applying, func(rule *DestinationRule) bool { return !isSelective(rule) })
		}
		if len(applying) > 0 {
			return applying
		}
	}
	return nil
}

func isSelective(rule *DestinationRule) bool {
	return len(rule.Spec.GetWorkloadSelector().GetMatchLabels()) > 0
}

// mergeDestinations keeps the first traffic policy, and the first subset of each name.
func mergeDestinations(_ *incr.Ctx, list intern.List[*DestinationRule]) *DestinationRule {
	all := list.Slice()
	merged := *all[0].Rule
	merged.Spec = &networking.DestinationRule{Host: all[0].Spec.GetHost()}
	for _, rule := range all {
		if merged.Spec.TrafficPolicy == nil {
			merged.Spec.TrafficPolicy = rule.Spec.GetTrafficPolicy()
		}
		for _, subset := range rule.Spec.GetSubsets() {
			if !hasSubset(merged.Spec, subset.GetName()) {
				merged.Spec.Subsets = append(merged.Spec.Subsets, subset)
			}
		}
	}
	return &DestinationRule{all[0].Ref, &merged}
}

func hasSubset(spec *networking.DestinationRule, name string) bool {
	return slices.ContainsFunc(spec.GetSubsets(), func(s *networking.Subset) bool { return s.GetName() == name })
}
