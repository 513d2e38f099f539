package destinationrule

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

// Envoy's limits.
const (
	maxRingSize    = 8 << 20
	maxMaglevTable = 5_000_011
)

func checkLoadBalancer(f validate.Field, lb *networking.LoadBalancerSettings) {
	if lb == nil {
		return
	}
	checkConsistentHash(f.At("consistentHash"), lb.GetConsistentHash())
	checkLocalities(f.At("localityLbSetting"), lb.LocalityLbSetting)
	f.At("backendUtilization").Ignored(lb.GetBackendUtilization() != nil)
	f.At("zoneAwareLbSetting").Ignored(lb.ZoneAwareLbSetting != nil)
	plainWarmup := lb.WarmupDurationSecs //nolint:staticcheck // deprecated, but still written
	f.At("warmupDurationSecs").Interval(plainWarmup)
	if lb.Warmup == nil {
		return
	}
	f = f.At("warmup")
	if plainWarmup != nil {
		f.ClashesWith("warmupDurationSecs")
	}
	if lb.Warmup.Duration == nil {
		f.At("duration").Missing("say how long the warm-up lasts, such as 60s")
	}
	f.At("duration").Interval(lb.Warmup.Duration)
	f.At("minimumPercent").Percent(lb.Warmup.MinimumPercent.GetValue())
	validate.Within(f.At("aggression"), lb.Warmup.Aggression.GetValue(), 0, math.MaxFloat32)
}

func checkConsistentHash(f validate.Field, hash *networking.LoadBalancerSettings_ConsistentHashLB) {
	switch key := hash.GetHashKey().(type) {
	case *networking.LoadBalancerSettings_ConsistentHashLB_HttpHeaderName:
		f.At("httpHeaderName").HeaderName(key.HttpHeaderName)
		key.HttpHeaderName = strings.ToLower(key.HttpHeaderName)
	case *networking.LoadBalancerSettings_ConsistentHashLB_HttpQueryParameterName:
		f.At("httpQueryParameterName").QueryName(key.HttpQueryParameterName)
	case *networking.LoadBalancerSettings_ConsistentHashLB_HttpCookie:
		checkCookie(f.At("httpCookie"), key.HttpCookie)
	}
	validate.Within(f.At("minimumRingSize"), hash.GetMinimumRingSize(), 0, maxRingSize) //nolint:staticcheck // deprecated, but still written
	validate.Within(f.At("ringHash.minimumRingSize"), hash.GetRingHash().GetMinimumRingSize(), 0, maxRingSize)
	if size := hash.GetMaglev().GetTableSize(); size > maxMaglevTable || size != 0 && !isPrime(size) {
		f.At("maglev.tableSize").Invalid(strconv.FormatUint(size, 10), "not a prime up to 5000011", "use one such as 65537")
	}
}

func checkCookie(f validate.Field, cookie *networking.LoadBalancerSettings_ConsistentHashLB_HTTPCookie) {
	f.At("name").HeaderName(cookie.Name)
	f.At("path").HeaderText(cookie.Path)
	for i, attribute := range cookie.Attributes {
		f.At("attributes").Item(i).At("name").HeaderName(attribute.Name)
		f.At("attributes").Item(i).At("value").HeaderText(attribute.Value)
	}
}

func checkLocalities(f validate.Field, setting *networking.LocalityLoadBalancerSetting) {
	if len(setting.GetDistribute()) > 0 && len(setting.GetFailover())+len(setting.GetFailoverPriority()) > 0 {
		f.At("distribute").ClashesWith("failover or failoverPriority")
	}
	if problem, found := meshconfig.CheckFailoverPriority(setting); found {
		f.At("failoverPriority").Invalid("", problem.Reason, problem.Remedy)
	}
	for i, distribute := range setting.GetDistribute() {
		at := f.At("distribute").Item(i)
		checkLocalityPattern(at.At("from"), distribute.From)
		var total uint64
		for _, to := range slices.Sorted(maps.Keys(distribute.To)) {
			checkLocalityPattern(at.At("to"), to)
			total += uint64(distribute.To[to])
		}
		if total != 100 {
			at.At("to").Invalid(strconv.FormatUint(total, 10), "the weights do not add up to 100", "give each locality its percentage")
		}
	}
	for i, failover := range setting.GetFailover() {
		if failover.From == "" || failover.To == "" || failover.From == failover.To || strings.ContainsAny(failover.From+failover.To, "*/") {
			f.At("failover").Item(i).Invalid("", "does not lead from one region to another", "name two regions, without zones or wildcards")
		}
	}
}

func checkLocalityPattern(f validate.Field, pattern string) {
	parts := strings.Split(pattern, "/")
	named := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(pattern, "/*"), "/*"), "/*")
	if len(parts) > 3 || slices.Contains(parts, "") || named != "*" && strings.Contains(named, "*") {
		f.Invalid(pattern, "not a locality", "write region/zone/subzone, or end early with /*")
	}
}
