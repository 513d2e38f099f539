package destinationrule

import (
	"cmp"
	"maps"
	"math/big"
	"math/bits"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

// An Allowance is how much of a rule is served, so that it keeps to [meshconfig.Limits]. The zero
// Allowance serves all of it. Its sizes are powers of two, so that they seldom change with the hosts.
type Allowance struct {
	droppedSubsets int           // the last so many
	tableShare     uint64        // each hash table's share of the limit, or zero if there is no limit
	cutsTables     bool          // the rule asks for more entries than the limit
	minInterval    time.Duration // between the sweeps of outlier detection
}

// Hash is a rule's setting for consistent hashing.
type Hash = *networking.LoadBalancerSettings_ConsistentHashLB

// The defaults of Istio and Envoy.
const (
	defaultRingSize    = 1024
	defaultMaglevTable = 65537
	defaultInterval    = 10 * time.Second
)

// Subsets returns those of the rule that are served.
func (a Allowance) Subsets(rule Spec) []*networking.Subset {
	return rule.GetSubsets()[:len(rule.GetSubsets())-a.droppedSubsets]
}

// RingSize returns the bounds of a hash ring. The maximum is zero if there is none.
//
// Envoy grows a ring until its lightest endpoint has an entry, so uneven weights alone would take
// it to millions of entries.
func (a Allowance) RingSize(hash Hash) (minimum, maximum uint64) {
	const roomForEndpoints = 1 << 16
	minimum = a.cut(ringSize(hash))
	if a.tableShare == 0 {
		return minimum, 0
	}
	return minimum, max(minimum, min(a.tableShare, max(2*minimum, roomForEndpoints), maxRingSize))
}

// MaglevSize returns the size of a Maglev table, or zero for Envoy's default.
func (a Allowance) MaglevSize(hash Hash) uint64 {
	size := a.cut(tableSize(hash))
	if size == tableSize(hash) {
		return hash.GetMaglev().GetTableSize()
	}
	for !isPrime(size) {
		size--
	}
	return size
}

// Interval returns the time between the sweeps of outlier detection, or nil for Envoy's default.
func (a Allowance) Interval(outliers *networking.OutlierDetection) *durationpb.Duration {
	if sweepInterval(outliers) < a.minInterval {
		return durationpb.New(a.minInterval)
	}
	return outliers.GetInterval()
}

func (a Allowance) cut(size uint64) uint64 {
	if a.cutsTables {
		return min(size, a.tableShare)
	}
	return size
}

func ringSize(hash Hash) uint64 {
	return cmp.Or(hash.GetRingHash().GetMinimumRingSize(), hash.GetMinimumRingSize(), defaultRingSize) //nolint:staticcheck // deprecated, but still written
}

func tableSize(hash Hash) uint64 {
	if hash.GetMaglev() != nil {
		return cmp.Or(hash.GetMaglev().GetTableSize(), defaultMaglevTable)
	}
	return ringSize(hash)
}

func isPrime(n uint64) bool { return new(big.Int).SetUint64(n).ProbablyPrime(0) }

func sweepInterval(outliers *networking.OutlierDetection) time.Duration {
	return cmp.Or(outliers.GetInterval().AsDuration(), defaultInterval)
}

// AllowanceOf returns the allowance of a rule that [For] has found for a service of namespace owner.
func AllowanceOf(c *incr.Ctx, s *configstore.Store, rule *Object, owner string) Allowance {
	if rule == nil || rule.Namespace != owner || !reachesOthers(s.Config, rule) || !hasCost(rule.Spec) {
		return Allowance{}
	}
	return allowances.Get(c, s, rule)
}

// reachesOthers reports whether a rule can apply to another namespace's clients without the say of
// the mesh's operator, who owns the root namespace.
func reachesOthers(config *meshconfig.Config, rule *Object) bool {
	return rule.Namespace != config.RootNamespace && len(selectorOf(rule)) == 0 && exportOf(config, rule).Beyond(rule.Namespace)
}

// hasCost reports whether a rule has anything that a limit applies to.
func hasCost(rule Spec) bool {
	costs := func(s upstreamSettings) bool {
		return s.GetLoadBalancer().GetConsistentHash() != nil || sweepInterval(s.GetOutlierDetection()) < defaultInterval
	}
	return len(rule.GetSubsets()) > 0 || costs(rule.GetTrafficPolicy()) ||
		slices.ContainsFunc(rule.GetTrafficPolicy().GetPortLevelSettings(), func(s *networking.TrafficPolicy_PortTrafficPolicy) bool { return costs(s) })
}

var allowances = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, rule *Object) (a Allowance) {
	limits, ports := s.Config.Limits, s.PortsUnder(c, rule.Namespace, rule.Spec.GetHost())
	subsets := rule.Spec.GetSubsets()
	a.droppedSubsets = len(subsets) - min(len(subsets), limits.SubsetClusters/max(1, ports.Total()), withinOverlap(subsets, limits.EndpointSubsets))

	var total usage
	for port, hosts := range ports {
		whole := settings{}.under(rule.Spec.GetTrafficPolicy(), port)
		total.add(whole, uint64(hosts))
		for _, subset := range a.Subsets(rule.Spec) {
			total.add(whole.under(subset.GetTrafficPolicy(), port), uint64(hosts))
		}
	}
	if total.tables > 0 {
		const smallestTable = 16
		share := max(uint64(limits.HashEntries)/total.tables, smallestTable)
		a.tableShare, a.cutsTables = 1<<(bits.Len64(share)-1), total.entries > uint64(limits.HashEntries)
	}
	if perSecond := uint64(limits.SubsetClusters); total.sweeps > perSecond*sweepsUnit {
		a.minInterval = min(time.Millisecond<<bits.Len64(total.sweeping*1000/perSecond), defaultInterval)
	}
	return a
}, incr.Same)

// withinOverlap returns how many of the first subsets can hold no endpoint more than limit times.
// Of those that test the same keys, an endpoint can be in only the ones that want the same values.
func withinOverlap(subsets []*networking.Subset, limit int) int {
	alike, mostAlike, overlap := map[string]int{}, map[string]int{}, 0
	for i, subset := range subsets {
		keys := strings.Join(slices.Sorted(maps.Keys(subset.GetLabels())), ",")
		selector := strings.Join(slices.Sorted(slices.Values(configstore.AppendLabelTests(nil, subset.GetLabels()))), ",")
		alike[selector]++
		if alike[selector] > mostAlike[keys] {
			mostAlike[keys]++
			overlap++
		}
		if overlap > limit {
			return i
		}
	}
	return len(subsets)
}

// settings are those of one cluster that cost a proxy even while it sends the cluster nothing.
type settings struct {
	balancer *networking.LoadBalancerSettings
	outliers *networking.OutlierDetection
}

// under lays a policy over the settings, as translation does.
func (s settings) under(policy *networking.TrafficPolicy, port uint16) settings {
	for _, own := range policy.GetPortLevelSettings() {
		if own.GetPort().GetNumber() == uint32(port) {
			return settings{own.GetLoadBalancer(), own.GetOutlierDetection()}
		}
	}
	return settings{cmp.Or(policy.GetLoadBalancer(), s.balancer), cmp.Or(policy.GetOutlierDetection(), s.outliers)}
}

// usage is what the clusters of a rule ask of one proxy.
type usage struct {
	tables, entries uint64
	sweeping        uint64 // clusters with outlier detection
	sweeps          uint64 // by all of them, in sweepsUnit seconds
}

// sweepsUnit keeps the sum whole, and so independent of the order in which it is added up.
const sweepsUnit = 1000

func (u *usage) add(s settings, clusters uint64) {
	if hash := s.balancer.GetConsistentHash(); hash != nil {
		tables := clusters * uint64(1+len(s.balancer.GetLocalityLbSetting().GetFailoverPriority())) // Envoy has one for each priority
		u.tables, u.entries = u.tables+tables, u.entries+tables*tableSize(hash)
	}
	if s.outliers != nil {
		u.sweeping, u.sweeps = u.sweeping+clusters, u.sweeps+clusters*uint64(sweepsUnit*time.Second/sweepInterval(s.outliers))
	}
}
