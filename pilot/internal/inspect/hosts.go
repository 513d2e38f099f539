package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A HostList is the start of the hostnames that match a search: those in trouble, then by name.
type HostList struct {
	Total       int      `json:"total"`
	Hosts       []Host   `json:"hosts"`
	Suggestions []string `json:"suggestions,omitempty"` // if there are none
}

// A Host is one line of a [HostList].
type Host struct {
	Hostname  string       `json:"hostname"`
	First     registry.Ref `json:"first"` // the best ranked of its definitions, or else an object that names it
	Conflicts int          `json:"conflicts,omitempty"`
	Invalid   bool         `json:"invalid,omitempty"` // an object that names it is left out
	Covers    string       `json:"covers,omitempty"`  // the name that was searched for, if this is a wildcard over it
}

func (h Host) rank() int {
	if h.Conflicts > 0 || h.Invalid {
		return 0
	}
	return 1
}

const maxHostsListed = 100

// Hosts implements [Inspector].
func (l Local) Hosts(_ context.Context, search string) (HostList, error) {
	var defined, routed pmap.Map[bool]
	var conflicts pmap.Map[[]aggregate.Conflict]
	l.Mesh.Read(func(c *incr.Ctx, s *mesh.State) {
		defined, conflicts = s.Registry.Hostnames(c, aggregate.AllNamespaces), s.Registry.Conflicts(c)
		routed = configstore.HostsUnder[virtualservice.Spec](c, s.Store, aggregate.AllNamespaces, "*")
	})
	counts := map[string]int{}
	for _, list := range conflicts.All() {
		counts[list[0].Hostname] += len(list)
	}
	leftOut := l.leftOutByHost()
	hostnames := slices.Concat(slices.Collect(defined.Keys()), slices.Collect(routed.Keys()), slices.Collect(maps.Keys(leftOut)))
	slices.Sort(hostnames)
	hostnames = slices.Compact(hostnames)

	search = hostnameIn(search)
	var matches []Host
	for _, hostname := range hostnames {
		if strings.Contains(hostname, search) {
			matches = append(matches, Host{Hostname: hostname})
		} else if strings.Contains(search, ".") && hostmatch.Covers(hostname, search) {
			matches = append(matches, Host{Hostname: hostname, Covers: search})
		}
	}
	if len(matches) == 0 {
		matches = l.hostsOfObjects(hostnames, leftOut, search)
	}
	for i := range matches {
		matches[i].Conflicts, matches[i].Invalid = counts[matches[i].Hostname], len(leftOut[matches[i].Hostname]) > 0
	}
	slices.SortStableFunc(matches, func(a, b Host) int { return cmp.Compare(a.rank(), b.rank()) })

	list := HostList{Total: len(matches), Hosts: []Host{}}
	l.Mesh.Read(func(c *incr.Ctx, s *mesh.State) {
		for _, host := range matches {
			if len(list.Hosts) == maxHostsListed {
				return
			}
			if objects := append(objectsOf(c, s, host.Hostname), leftOut[host.Hostname]...); len(objects) > 0 {
				host.First = objects[0]
				list.Hosts = append(list.Hosts, host)
			} else {
				list.Total-- // it is outside the discovery selectors
			}
		}
	})
	if list.Total == 0 {
		list.Suggestions = nearNames(search, defined)
	}
	return list, nil
}

// leftOutByHost returns the objects that are left out, under each host that they name.
func (l Local) leftOutByHost() map[string][]registry.Ref {
	byHost, problems := map[string][]registry.Ref{}, l.Mesh.Problems()
	for _, ref := range slices.SortedFunc(maps.Keys(problems), registry.Ref.Compare) {
		for _, hostname := range leftOutHosts(problems[ref]) {
			byHost[hostname] = append(byHost[hostname], ref)
		}
	}
	return byHost
}

// hostsOfObjects returns the hosts of the objects whose "namespace/name" contains some text.
func (l Local) hostsOfObjects(hostnames []string, leftOut map[string][]registry.Ref, search string) (matches []Host) {
	const perRead = 500 // so that no push waits for a whole large mesh
	named := func(ref registry.Ref) bool { return strings.Contains(ref.Namespace+"/"+ref.Name, search) }
	for some := range slices.Chunk(hostnames, perRead) {
		l.Mesh.Read(func(c *incr.Ctx, s *mesh.State) {
			for _, hostname := range some {
				if slices.ContainsFunc(append(objectsOf(c, s, hostname), leftOut[hostname]...), named) {
					matches = append(matches, Host{Hostname: hostname})
				}
			}
		})
	}
	return matches
}

// objectsOf returns a hostname's definitions, the best first, and then the VirtualServices that list it.
func objectsOf(c *incr.Ctx, s *mesh.State, hostname string) (refs []registry.Ref) {
	for _, d := range s.Registry.Definitions(c, hostname) {
		refs = append(refs, d.Ref)
	}
	host := s.Store.Host(c, hostname)
	for _, partition := range slices.Sorted(slices.Values(configstore.Partitions[virtualservice.Spec](host))) {
		for _, rule := range configstore.ForHost[virtualservice.Spec](host, partition) {
			if virtualservice.Names(rule.Object, hostname) {
				refs = append(refs, rule.Ref)
			}
		}
	}
	return refs
}
