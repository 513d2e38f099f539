package meshconfig

import (
	"fmt"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/registry"
)

// CheckFailoverPriority returns the problem of a setting, in the mesh config or in a rule, that could
// rank endpoints in more priorities than Envoy takes. The caller fills in the field.
func CheckFailoverPriority(setting *networking.LocalityLoadBalancerSetting) (problem registry.Problem, found bool) {
	const (
		envoyPriorities = 129
		// An endpoint ranks by the first label that it fails to match, if any, and under failover then
		// by subzone, zone, region, the region to fail over to, and the rest.
		failoverRanks = 5
	)
	limit, when := envoyPriorities-1, ""
	if len(setting.GetFailover()) > 0 {
		limit, when = envoyPriorities/failoverRanks-1, " beside failover"
	}
	return registry.Problem{
		Severity: registry.Invalid,
		Reason: fmt.Sprintf("has %d labels, over the limit of %d%s: Envoy takes at most %d priorities",
			len(setting.GetFailoverPriority()), limit, when, envoyPriorities),
		Remedy: "list fewer",
	}, len(setting.GetFailoverPriority()) > limit
}

func (b *builder) localityLB(setting *networking.LocalityLoadBalancerSetting) {
	const path = "localityLbSetting"
	if len(setting.GetDistribute()) > 0 && len(setting.GetFailover())+len(setting.GetFailoverPriority()) > 0 {
		b.invalid(path+".distribute", "", "cannot be set together with failover or failoverPriority", "keep one of them")
	}
	for i, rule := range setting.GetDistribute() {
		var total uint64
		for _, weight := range rule.GetTo() {
			total += uint64(weight)
		}
		if total != 100 {
			b.invalid(fmt.Sprintf("%s.distribute[%d].to", path, i), "", fmt.Sprintf("the weights add up to %d", total), "make them add up to 100")
		}
	}
	for i, rule := range setting.GetFailover() {
		from, to := rule.GetFrom(), rule.GetTo()
		if from == "" || to == "" || from == to || strings.ContainsAny(from+to, "/*") {
			b.invalid(fmt.Sprintf("%s.failover[%d]", path, i), "", "from and to must be two different regions", "name each region in full, without a zone")
		}
	}
	if problem, found := CheckFailoverPriority(setting); found {
		b.invalid(path+".failoverPriority", "", problem.Reason, problem.Remedy)
	}
	b.LocalityLB = setting
	if enabled := setting.GetEnabled(); enabled != nil && !enabled.GetValue() {
		b.LocalityLB = nil
	}
}
