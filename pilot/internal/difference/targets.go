package difference

import (
	"cmp"
	"slices"

	"github.com/fairway-mesh/fairway/registry"
)

// A target is a port of the workloads of a namespace.
type target struct {
	namespace, name string
	number          uint16
}

func (h host) targetOf(p registry.Port) target {
	if p.TargetName != "" && p.Target == 0 {
		return target{namespace: h.Ref.Namespace, name: p.TargetName}
	}
	return target{namespace: h.Ref.Namespace, number: cmp.Or(p.Target, p.Number)}
}

// disagreeAboutProtocol finds the services that may select one workload with another, and give its port different protocols.
func disagreeAboutProtocol(m *Mesh) []Place {
	byTarget := map[target]map[registry.Protocol]*selectorIndex{}
	for h := range m.hosts {
		if len(h.Selector) == 0 {
			continue
		}
		for _, p := range h.Ports {
			t := h.targetOf(p)
			if byTarget[t] == nil {
				byTarget[t] = map[registry.Protocol]*selectorIndex{}
			}
			index := byTarget[t][p.Protocol]
			if index == nil {
				index = new(selectorIndex)
				byTarget[t][p.Protocol] = index
			}
			index.all = append(index.all, h)
		}
	}
	return hosts(func(_ *Mesh, h host) bool {
		return len(h.Selector) > 0 && h.hasPort(func(p registry.Port) bool {
			for protocol, others := range byTarget[h.targetOf(p)] {
				if protocol != p.Protocol && others.overlaps(h) {
					return true
				}
			}
			return false
		})
	})(m)
}

// overlaps reports whether another host may select one of the same workloads.
func (h host) overlaps(other host) bool {
	for key, value := range h.Selector {
		if otherValue, found := other.Selector[key]; found && otherValue != value {
			return false
		}
	}
	return other != h
}

// A selectorIndex saves comparing every pair of the services that share a port, as thousands may.
type selectorIndex struct {
	all     []host
	key     string            // the one that has the most values in their selectors
	byValue map[string][]host // under "" if they lack the key; nil until it is needed
}

func (x *selectorIndex) overlaps(h host) bool {
	same, unset := x.candidates(h)
	return slices.ContainsFunc(same, h.overlaps) || slices.ContainsFunc(unset, h.overlaps)
}

// candidates returns the hosts that may overlap h: those with its value for the key, and those with none.
func (x *selectorIndex) candidates(h host) (same, unset []host) {
	if x.byValue == nil {
		x.build()
	}
	value, found := h.Selector[x.key]
	if !found {
		return x.all, nil
	}
	return x.byValue[value], x.byValue[""]
}

func (x *selectorIndex) build() {
	seen, values := map[[2]string]bool{}, map[string]int{}
	for _, h := range x.all {
		for key, value := range h.Selector {
			if label := [2]string{key, value}; !seen[label] {
				seen[label] = true
				values[key]++
			}
			if values[key] > values[x.key] {
				x.key = key
			}
		}
	}
	x.byValue = map[string][]host{}
	for _, h := range x.all {
		value := h.Selector[x.key]
		x.byValue[value] = append(x.byValue[value], h)
	}
}
