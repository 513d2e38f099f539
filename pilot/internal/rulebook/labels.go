package rulebook

import (
	"slices"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/registry"
)

// Tested reports whether any traffic rule could treat a client differently for having a label.
// Clients that differ only in other labels can share their outbound config.
func (b *Book) Tested(c *incr.Ctx, key, value string) bool {
	return b.mentions.Get(c, key).Len() > 0 || b.mentions.Get(c, key+"="+value).Len() > 0 ||
		slices.Contains(b.config.LocalityLB.GetFailoverPriority(), key)
}

// A rule mentions "key=value" if it tests for that label, and "key" if any value of it matters.

func destinationLabels(rule *DestinationRule) []string {
	if rule == nil {
		return nil
	}
	mentioned := appendLabels(nil, rule.Spec.GetWorkloadSelector().GetMatchLabels())
	policies := []*networking.TrafficPolicy{rule.Spec.GetTrafficPolicy()}
	for _, subset := range rule.Spec.GetSubsets() {
		policies = append(policies, subset.GetTrafficPolicy())
	}
	for _, policy := range policies {
		mentioned = append(mentioned, policy.GetLoadBalancer().GetLocalityLbSetting().GetFailoverPriority()...)
		for _, port := range policy.GetPortLevelSettings() {
			mentioned = append(mentioned, port.GetLoadBalancer().GetLocalityLbSetting().GetFailoverPriority()...)
		}
	}
	return mentioned
}

func virtualLabels(rule *VirtualService) (mentioned []string) {
	if rule != nil {
		for _, labels := range route.SourceLabels(rule.Spec) {
			mentioned = appendLabels(mentioned, labels)
		}
	}
	return mentioned
}

func appendLabels(mentioned []string, labels registry.Labels) []string {
	for key, value := range labels {
		mentioned = append(mentioned, key+"="+value)
	}
	return mentioned
}
