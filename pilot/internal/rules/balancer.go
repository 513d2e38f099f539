package rules

import (
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	networking "istio.io/api/networking/v1alpha3"
)

// Envoy's limits.
const (
	maxRingSize    = 8 << 20
	maxMaglevTable = 5_000_011
)

func (f field) loadBalancer(lb *networking.LoadBalancerSettings) {
	if lb == nil {
		return
	}
	f.at("consistentHash").consistentHash(lb.GetConsistentHash())
	f.at("localityLbSetting").localities(lb.LocalityLbSetting)
	f.at("backendUtilization").ignored(lb.GetBackendUtilization() != nil)
	f.at("zoneAwareLbSetting").ignored(lb.ZoneAwareLbSetting != nil)
	plainWarmup := lb.WarmupDurationSecs //nolint:staticcheck // deprecated, but still written
	f.at("warmupDurationSecs").interval(plainWarmup)
	if lb.Warmup == nil {
		return
	}
	f = f.at("warmup")
	if plainWarmup != nil {
		f.clashesWith("warmupDurationSecs")
	}
	if lb.Warmup.Duration == nil {
		f.at("duration").missing("say how long the warm-up lasts, such as 60s")
	}
	f.at("duration").interval(lb.Warmup.Duration)
	f.at("minimumPercent").percent(lb.Warmup.MinimumPercent.GetValue())
	within(f.at("aggression"), lb.Warmup.Aggression.GetValue(), 0, math.MaxFloat32)
}

func (f field) consistentHash(hash *networking.LoadBalancerSettings_ConsistentHashLB) {
	switch key := hash.GetHashKey().(type) {
	case *networking.LoadBalancerSettings_ConsistentHashLB_HttpHeaderName:
		f.at("httpHeaderName").headerName(key.HttpHeaderName)
		key.HttpHeaderName = strings.ToLower(key.HttpHeaderName)
	case *networking.LoadBalancerSettings_ConsistentHashLB_HttpQueryParameterName:
		f.at("httpQueryParameterName").queryName(key.HttpQueryParameterName)
	case *networking.LoadBalancerSettings_ConsistentHashLB_HttpCookie:
		f.at("httpCookie").cookie(key.HttpCookie)
	}
	within(f.at("minimumRingSize"), hash.GetMinimumRingSize(), 0, maxRingSize) //nolint:staticcheck // deprecated, but still written
	within(f.at("ringHash.minimumRingSize"), hash.GetRingHash().GetMinimumRingSize(), 0, maxRingSize)
	if size := hash.GetMaglev().GetTableSize(); size > maxMaglevTable || size != 0 && !new(big.Int).SetUint64(size).ProbablyPrime(0) {
		f.at("maglev.tableSize").invalid(strconv.FormatUint(size, 10), "not a prime up to 5000011", "use one such as 65537")
	}
}

func (f field) cookie(cookie *networking.LoadBalancerSettings_ConsistentHashLB_HTTPCookie) {
	f.at("name").headerName(cookie.Name)
	f.at("path").headerText(cookie.Path)
	for i, attribute := range cookie.Attributes {
		f.at("attributes").item(i).at("name").headerName(attribute.Name)
		f.at("attributes").item(i).at("value").headerText(attribute.Value)
	}
}

func (f field) localities(setting *networking.LocalityLoadBalancerSetting) {
	if len(setting.GetDistribute()) > 0 && len(setting.GetFailover())+len(setting.GetFailoverPriority()) > 0 {
		f.at("distribute").clashesWith("failover or failoverPriority")
	}
	for i, distribute := range setting.GetDistribute() {
		at := f.at("distribute").item(i)
		at.at("from").localityPattern(distribute.From)
		var total uint64
		for _, to := range slices.Sorted(maps.Keys(distribute.To)) {
			at.at("to").localityPattern(to)
			total += uint64(distribute.To[to])
		}
		if total != 100 {
			at.at("to").invalid(strconv.FormatUint(total, 10), "the weights do not add up to 100", "give each locality its percentage")
		}
	}
	for i, failover := range setting.GetFailover() {
		if failover.From == "" || failover.To == "" || failover.From == failover.To || strings.ContainsAny(failover.From+failover.To, "*/") {
			f.at("failover").item(i).invalid("", "does not lead from one region to another", "name two regions, without zones or wildcards")
		}
	}
}

func (f field) localityPattern(pattern string) {
	parts := strings.Split(pattern, "/")
	named := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(pattern, "/*"), "/*"), "/*")
	if len(parts) > 3 || slices.Contains(parts, "") || named != "*" && strings.Contains(named, "*") {
		f.invalid(pattern, "not a locality", "write region/zone/subzone, or end early with /*")
	}
}
