package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A Topology is where a client runs, as far as it decides which endpoints the client prefers.
type Topology struct {
	Locality               registry.Locality
	Cluster, Network, Node string
	Labels                 intern.List[Label]
}

// A Label is one of a client's labels.
type Label struct{ Key, Value string }

// LabelMap returns the topology's labels.
func (p Topology) LabelMap() (labels registry.Labels) {
	for label := range p.Labels.All() {
		if labels == nil {
			labels = registry.Labels{}
		}
		labels[label.Key] = label.Value
	}
	return labels
}

// The labels that stand for parts of a workload's place in a failover priority.
const (
	networkLabel = "topology.istio.io/network"
	clusterLabel = "topology.istio.io/cluster"
	regionLabel  = "topology.kubernetes.io/region"
	zoneLabel    = "topology.kubernetes.io/zone"
	subzoneLabel = "topology.istio.io/subzone"
	nodeLabel    = "kubernetes.io/hostname"
)

// topologyLabels are those that the proxies of one view agree on.
var topologyLabels = []string{networkLabel, clusterLabel, regionLabel, zoneLabel, subzoneLabel}

// Labelled returns a workload's own labels together with those that stand for its place, which in
// Istio a rule can test as well.
func (p Topology) Labelled(own registry.Labels) registry.Labels {
	labels := make(registry.Labels, len(own)+len(topologyLabels))
	maps.Copy(labels, own)
	for _, key := range topologyLabels {
		if value := p.label(key, own); value != "" {
			labels[key] = value
		}
	}
	return labels
}

func topologyOf(e *aggregate.Endpoint) Topology {
	return Topology{Locality: e.Locality, Cluster: e.Cluster, Network: e.Network, Node: e.Node}
}

// inSubset reports whether an endpoint has the labels of the cluster, of its own or by its place.
func (p Spec) inSubset(e *aggregate.Endpoint) bool {
	for key, want := range p.labels {
		own, found := e.Labels[key]
		if got := cmp.Or(topologyOf(e).label(key, e.Labels), own); got != want || got == "" && !found {
			return false
		}
	}
	return true
}

// label returns the value of a label for a workload in the topology, that has own labels besides.
func (p Topology) label(key string, own registry.Labels) string {
	switch key {
	case networkLabel:
		return cmp.Or(p.Network, own[key])
	case clusterLabel:
		return p.Cluster
	case regionLabel:
		return p.Locality.Region
	case zoneLabel:
		return p.Locality.Zone
	case subzoneLabel:
		return p.Locality.Subzone
	case nodeLabel:
		return p.Node
	}
	return own[key]
}

var (
	sameZoneFirst = &networking.LocalityLoadBalancerSetting{FailoverPriority: []string{networkLabel, regionLabel, zoneLabel}}
	sameNodeFirst = &networking.LocalityLoadBalancerSetting{FailoverPriority: []string{networkLabel, regionLabel, zoneLabel, subzoneLabel, nodeLabel}}
)

// locality returns the setting that has an effect on the cluster, or nil.
func (p Spec) locality() *networking.LocalityLoadBalancerSetting {
	setting := p.Balancer.GetLocalityLbSetting()
	switch {
	case setting.GetEnabled() != nil && !setting.GetEnabled().GetValue():
		return nil
	case setting != nil:
	case p.Service.Distribution == registry.PreferSameZone:
		return sameZoneFirst
	case p.Service.Distribution == registry.PreferSameNode:
		return sameNodeFirst
	default:
		setting = p.Mesh.LocalityLB
	}
	if len(setting.GetDistribute()) == 0 && p.outliers == nil {
		return nil // failover needs outlier detection to tell when to fail over
	}
	return setting
}

// Narrow returns as much of a client's topology as the upstream's assignments depend on, so that
// clients who differ in the rest can share them.
func (u Upstream) Narrow(from Topology) (narrowed Topology) {
	if u.Service.Owner.NodeLocal {
		narrowed.Cluster, narrowed.Node = from.Cluster, from.Node
	}
	for spec := range u.Specs() {
		setting := spec.locality()
		if setting == nil {
			continue
		}
		narrowed.Locality, narrowed.Cluster, narrowed.Network = from.Locality, from.Cluster, from.Network
		for _, key := range setting.GetFailoverPriority() {
			if key == nodeLabel {
				narrowed.Node = from.Node
			} else if !slices.Contains(topologyLabels, key) {
				narrowed.Labels = from.Labels
			}
		}
	}
	return narrowed
}

// ranking returns what gives each endpoint its priority for a client. Lower is better.
func (p Spec) ranking(from Topology) func(*aggregate.Endpoint) int {
	setting, labels := p.locality(), from.LabelMap()
	keys := setting.GetFailoverPriority()
	return func(e *aggregate.Endpoint) int {
		if setting == nil || len(setting.GetDistribute()) > 0 {
			return 0
		}
		at := topologyOf(e)
		rank := 0
		if i := slices.IndexFunc(keys, func(entry string) bool {
			key, want, fixed := strings.Cut(entry, "=")
			if !fixed {
				want = from.label(key, labels)
			}
			return at.label(key, e.Labels) != want
		}); i >= 0 {
			rank = (len(keys) - i) * (lastResort + 1)
		}
		if len(keys) == 0 || len(setting.GetFailover()) > 0 {
			rank += distance(from.Locality, e.Locality, setting.GetFailover())
		}
		return rank
	}
}

// How far an endpoint is from a client.
const (
	sameSubzone = iota
	sameZone
	sameRegion
	otherRegion
	lastResort // a region other than the one named to fail over to
)

func distance(from, to registry.Locality, failover []*networking.LocalityLoadBalancerSetting_Failover) int {
	switch {
	case from == to:
		return sameSubzone
	case from.Region == to.Region && from.Zone == to.Zone:
		return sameZone
	case from.Region == to.Region:
		return sameRegion
	}
	for _, f := range failover {
		if f.GetFrom() == from.Region && f.GetTo() != to.Region {
			return lastResort
		}
	}
	return otherRegion
}

// distribute weighs localities by the first rule that matches the client's, and drops those it leaves out.
func distribute(groups []*group, rules []*networking.LocalityLoadBalancerSetting_Distribute, from registry.Locality) []*group {
	i := slices.IndexFunc(rules, func(r *networking.LocalityLoadBalancerSetting_Distribute) bool { return within(from, r.GetFrom()) })
	if i < 0 {
		return groups
	}
	var weighed []*group
	// In reverse order "a/b/*" comes before "a/*", so the narrower pattern takes a locality.
	for _, pattern := range slices.Backward(slices.Sorted(maps.Keys(rules[i].GetTo()))) {
		var matched []*group
		var total uint64
		groups = slices.DeleteFunc(groups, func(g *group) bool {
			if !within(g.locality, pattern) {
				return false
			}
			matched, total = append(matched, g), total+uint64(g.weight)
			return true
		})
		const precision = 100
		if share := uint64(rules[i].GetTo()[pattern]) * precision; share > 0 {
			for _, g := range matched {
				g.weight = uint32(max(1, share*uint64(g.weight)/total))
			}
			weighed = append(weighed, matched...)
		}
	}
	return weighed
}

// within reports whether a locality matches a pattern such as "region/zone/*".
func within(at registry.Locality, pattern string) bool {
	want := registry.ParseLocality(pattern)
	matches := func(want, got string) bool { return want == "" || want == "*" || want == got }
	return matches(want.Region, at.Region) && matches(want.Zone, at.Zone) && matches(want.Subzone, at.Subzone)
}
