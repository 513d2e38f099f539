package destinationrule

import (
	"fmt"
	"iter"
	"slices"
	"strconv"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

// checkAllowance reports what a rule asks for and is not served, alone or merged with others.
func checkAllowance(check *configstore.Checker, rule *Object) {
	if !reachesOthers(check.Config, rule) || !hasCost(rule.Spec) {
		return
	}
	host, served := check.Host(check.Ctx, rule.Spec.GetHost()), rule
	client := configstore.Client{Namespace: exportOf(check.Config, rule).Audience(rule.Namespace)}
	if slices.Contains(Applying(host, rule.Namespace, client), rule) {
		served = For(host, rule.Namespace, client)
	}
	allowance, limits := AllowanceOf(check.Ctx, check.Store, served, rule.Namespace), check.Config.Limits

	kept := allowance.Subsets(served.Spec)
	dropped := served.Spec.GetSubsets()[len(kept):]
	if i := slices.IndexFunc(rule.Spec.GetSubsets(), func(s *networking.Subset) bool { return slices.Contains(dropped, s) }); i >= 0 {
		reason := fmt.Sprintf("the rule's subsets, times the ports of its hosts, pass the limit of %d clusters", limits.SubsetClusters)
		remedy := configstore.LimitRemedy("list fewer subsets", meshconfig.SubsetClustersFlag)
		if withinOverlap(served.Spec.GetSubsets(), limits.EndpointSubsets) == len(kept) {
			reason = fmt.Sprintf("one endpoint could be in more than the limit of %d subsets", limits.EndpointSubsets)
			remedy = configstore.LimitRemedy("give the subsets different values of the same labels", meshconfig.EndpointSubsetsFlag)
		}
		check.Unsupported(fmt.Sprintf("spec.subsets[%d].name", i), rule.Spec.GetSubsets()[i].GetName(),
			"this subset and those after it are left out, and routes to them fail: "+reason, remedy)
	}
	for field, s := range allSettings(rule.Spec) {
		checkTable(check, field+".loadBalancer.consistentHash", s.GetLoadBalancer().GetConsistentHash(), allowance)
		if outliers := s.GetOutlierDetection(); outliers != nil && sweepInterval(outliers) < allowance.minInterval {
			check.Unsupported(field+".outlierDetection.interval", sweepInterval(outliers).String(),
				fmt.Sprintf("is served as %v: the rule's clusters together pass the limit of %d sweeps a second", allowance.minInterval, limits.SubsetClusters),
				configstore.LimitRemedy("use a longer interval", meshconfig.SubsetClustersFlag))
		}
	}
}

func checkTable(check *configstore.Checker, field string, hash Hash, allowance Allowance) {
	size := allowance.cut(tableSize(hash))
	switch {
	case hash == nil || size == tableSize(hash):
		return
	case hash.GetMaglev() != nil:
		field, size = field+".maglev.tableSize", allowance.MaglevSize(hash)
	case hash.GetRingHash() != nil:
		field += ".ringHash.minimumRingSize"
	default:
		field += ".minimumRingSize"
	}
	check.Unsupported(field, strconv.FormatUint(tableSize(hash), 10),
		fmt.Sprintf("is served as %d: the rule's hash tables, one for each host, port, subset and priority, pass the limit of %d entries",
			size, check.Config.Limits.HashEntries),
		configstore.LimitRemedy("ask for fewer entries", meshconfig.HashEntriesFlag))
}

// allSettings yields each traffic policy of a rule and each of their ports' settings, with its field.
func allSettings(rule Spec) iter.Seq2[string, upstreamSettings] {
	return func(yield func(string, upstreamSettings) bool) {
		visit := func(field string, policy *networking.TrafficPolicy) bool {
			more := yield(field, policy)
			for i, ofPort := range policy.GetPortLevelSettings() {
				more = more && yield(fmt.Sprintf("%s.portLevelSettings[%d]", field, i), ofPort)
			}
			return more
		}
		more := visit("spec.trafficPolicy", rule.GetTrafficPolicy())
		for i, subset := range rule.GetSubsets() {
			more = more && visit(fmt.Sprintf("spec.subsets[%d].trafficPolicy", i), subset.GetTrafficPolicy())
		}
	}
}
