package configstore

import (
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// PortCounts say how many hosts have each port number. A proxy holds what a rule says once for each.
type PortCounts map[uint16]int

// Total returns the number of ports of all the hosts.
func (p PortCounts) Total() (total int) {
	for _, hosts := range p {
		total += hosts
	}
	return total
}

// PortsUnder counts the ports that one namespace, or all, define for a hostname or for those under a
// wildcard. The result must not be modified. It changes with every such host, so it belongs in a [Memo]
// whose result seldom does.
func (s *Store) PortsUnder(c *incr.Ctx, namespace, pattern string) PortCounts {
	if hostmatch.IsWildcard(pattern) {
		return portsUnder.Get(c, s, hostPattern{namespace, pattern})
	}
	ports := PortCounts{}
	for _, port := range s.portsOf(c, namespace, pattern) {
		ports[port] = 1
	}
	return ports
}

// portsOf returns the port numbers that one namespace, or all, define for a hostname, sorted.
func (s *Store) portsOf(c *incr.Ctx, namespace, hostname string) (ports []uint16) {
	for _, d := range s.Registry.Definitions(c, hostname) {
		if namespace == aggregate.AllNamespaces || d.Ref.Namespace == namespace {
			for _, port := range d.Ports {
				ports = append(ports, port.Number)
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

type hostPattern struct{ namespace, wildcard string }

var portsUnder = NewFold(func(s *Store) incr.FoldSpec[hostPattern, bool, []uint16, PortCounts] {
	return incr.FoldSpec[hostPattern, bool, []uint16, PortCounts]{
		Items: func(c *incr.Ctx, p hostPattern) []pmap.Map[bool] {
			return []pmap.Map[bool]{s.Registry.HostnamesUnder(c, p.namespace, p.wildcard)}
		},
		Map: func(c *incr.Ctx, p hostPattern, hostname string, _ bool) []uint16 {
			if !hostmatch.Covers(p.wildcard, hostname) {
				return nil
			}
			return s.portsOf(c, p.namespace, hostname)
		},
		Equal: slices.Equal[[]uint16], Reducer: countPorts,
	}
})

func countPorts(hostPattern) func([]incr.Delta[[]uint16]) PortCounts {
	hosts := counts[uint16]{}
	return func(deltas []incr.Delta[[]uint16]) PortCounts {
		for _, d := range deltas {
			for _, port := range d.New {
				hosts.add(port)
			}
			for _, port := range d.Old {
				hosts.remove(port)
			}
		}
		return PortCounts(maps.Clone(hosts))
	}
}

// LimitRemedy completes the remedy for a rule that passes the limit that a flag sets.
func LimitRemedy(reduce, flag string) string {
	return reduce + `, keep the rule to its own namespace with exportTo: ["."], or have the mesh's operator raise --` + flag
}
