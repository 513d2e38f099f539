// Package destinationrule is the kind DestinationRule, which says how to reach a host's endpoints.
package destinationrule

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/incr/selector"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry"
)

// Spec is what a DestinationRule says.
type Spec = *networking.DestinationRule

// An Object is a validated DestinationRule.
type Object = configstore.Object[Spec]

// Kind describes DestinationRule.
var Kind = &configstore.Kind[Spec]{
	Resource: kinds.Kind{
		Group: configstore.NetworkingGroup, Name: "DestinationRule", Plural: "destinationrules", Versions: configstore.NetworkingVersions,
		NewSpec: func() proto.Message { return new(networking.DestinationRule) },
	},
	Validate: checkSpec,
	Equal:    configstore.EqualMessages[Spec],
	Hosts:    hostKeys,
	ClientLabels: func(rule *Object) []string {
		return configstore.AppendLabelTests(FailoverLabels(rule.Spec), selectorOf(rule))
	},
	Attachment: secretsAttachment,
	Check: func(check *configstore.Checker, rule *Object) {
		checkMerger(check, rule)
		checkAllowance(check, rule)
		checkSecrets(check, rule)
	},
}

func selectorOf(rule *Object) registry.Labels {
	return rule.Spec.GetWorkloadSelector().GetMatchLabels()
}

// hostKeys files a rule by its namespace, and by its workload selector if it has one.
func hostKeys(_ *meshconfig.Config, rule *Object) []configstore.HostKey {
	key := configstore.HostKey{Host: rule.Spec.GetHost(), Partition: rule.Namespace}
	if tests := configstore.AppendLabelTests(nil, selectorOf(rule)); len(tests) > 0 {
		key.Label, key.Selector = slices.Max(tests), selector.PathOf(selectorOf(rule))
	}
	return []configstore.HostKey{key}
}

// FailoverLabels returns the client labels by which a rule ranks endpoints.
func FailoverLabels(spec Spec) (labels []string) {
	policies := []*networking.TrafficPolicy{spec.GetTrafficPolicy()}
	for _, subset := range spec.GetSubsets() {
		policies = append(policies, subset.GetTrafficPolicy())
	}
	for _, policy := range policies {
		labels = append(labels, policy.GetLoadBalancer().GetLocalityLbSetting().GetFailoverPriority()...)
		for _, port := range policy.GetPortLevelSettings() {
			labels = append(labels, port.GetLoadBalancer().GetLocalityLbSetting().GetFailoverPriority()...)
		}
	}
	return labels
}

// checkMerger reports what a rule loses to older ones that it is merged with.
func checkMerger(check *configstore.Checker, rule *Object) {
	client := configstore.Client{Namespace: rule.Namespace, Labels: selectorOf(rule)}
	merged := Applying(check.Host(check.Ctx, rule.Spec.GetHost()), rule.Namespace, client)
	const remedy = "join the two rules into one"
	for _, older := range merged[:max(0, slices.Index(merged, rule))] {
		if rule.Spec.GetTrafficPolicy() != nil && older.Spec.GetTrafficPolicy() != nil {
			check.Warn("spec.trafficPolicy", "", fmt.Sprintf("has no effect: the older %s sets one for the same host", older.Ref), remedy)
		}
		for i, subset := range rule.Spec.GetSubsets() {
			if hasSubset(older.Spec, subset.GetName()) {
				check.Warn(fmt.Sprintf("spec.subsets[%d].name", i), subset.GetName(),
					fmt.Sprintf("has no effect: the older %s defines it for the same host", older.Ref), remedy)
			}
		}
	}
}
