package configstore

import (
	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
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
// wildcard. It reads each of those hosts, so it belongs in a [Memo] whose result seldom changes.
func (s *Store) PortsUnder(c *incr.Ctx, namespace, pattern string) PortCounts {
	counts := PortCounts{}
	count := func(hostname string) {
		seen := map[uint16]bool{}
		for _, d := range s.Registry.Definitions(c, hostname) {
			if namespace != aggregate.AllNamespaces && d.Ref.Namespace != namespace {
				continue
			}
			for _, port := range d.Ports {
				if !seen[port.Number] {
					seen[port.Number] = true
					counts[port.Number]++
				}
			}
		}
	}
	if !hostmatch.IsWildcard(pattern) {
		count(pattern)
		return counts
	}
	for hostname := range s.Registry.HostnamesUnder(c, namespace, pattern).All() {
		if hostmatch.Covers(pattern, hostname) {
			count(hostname)
		}
	}
	return counts
}

// LimitRemedy completes the remedy for a rule that passes the limit that a flag sets.
func LimitRemedy(reduce, flag string) string {
	return reduce + `, keep the rule to its own namespace with exportTo: ["."], or have the mesh's operator raise --` + flag
}
