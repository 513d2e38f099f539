package rules

import (
	"fmt"
	"maps"
	"slices"

	security "istio.io/api/security/v1beta1"
)

func peerAuthentication(rule *PeerAuthentication, f field) bool {
	policy := rule.Spec
	f.at("selector.matchLabels").labels(policy.Selector.GetMatchLabels())
	if len(policy.PortLevelMtls) > 0 && len(policy.Selector.GetMatchLabels()) == 0 {
		f.at("portLevelMtls").invalid("", "needs a selector", "select the workloads that have these ports")
	}
	for _, port := range slices.Sorted(maps.Keys(policy.PortLevelMtls)) {
		f.at("portLevelMtls").at(fmt.Sprint(port)).port(port)
	}
	if len(f.problems) > 0 {
		policy.Mtls = &security.PeerAuthentication_MutualTLS{Mode: security.PeerAuthentication_MutualTLS_STRICT}
		policy.PortLevelMtls = nil
		f.explain(0, "until then the policy is STRICT on every port")
	}
	return true
}
