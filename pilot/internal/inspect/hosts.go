package inspect

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A HostList is the start of the hostnames that match a search: the contested ones, then by name.
type HostList struct {
	Total int    `json:"total"`
	Hosts []Host `json:"hosts"`
}

// A Host is one line of a [HostList].
type Host struct {
	Hostname  string       `json:"hostname"`
	First     registry.Ref `json:"first"` // the best ranked of its definitions
	Conflicts int          `json:"conflicts,omitempty"`
}

const maxHostsListed = 100

// Hosts implements [Inspector].
func (l Local) Hosts(_ context.Context, search string) (HostList, error) {
	var hostnames pmap.Map[bool]
	var conflicts pmap.Map[[]aggregate.Conflict]
	l.Mesh.Read(func(c *incr.Ctx, s *mesh.State) {
		hostnames, conflicts = s.Registry.Hostnames(c, aggregate.AllNamespaces), s.Registry.Conflicts(c)
	})

	counts := map[string]int{}
	for _, list := range conflicts.All() {
		counts[list[0].Hostname] += len(list)
	}
	var matches []Host
	search = strings.ToLower(strings.TrimSpace(search))
	for hostname := range hostnames.All() {
		if strings.Contains(hostname, search) {
			matches = append(matches, Host{Hostname: hostname, Conflicts: counts[hostname]})
		}
	}
	slices.SortFunc(matches, func(a, b Host) int {
		return cmp.Or(cmp.Compare(min(b.Conflicts, 1), min(a.Conflicts, 1)), cmp.Compare(a.Hostname, b.Hostname))
	})

	list := HostList{Total: len(matches), Hosts: []Host{}}
	l.Mesh.Read(func(c *incr.Ctx, s *mesh.State) {
		for _, host := range matches {
			if len(list.Hosts) == maxHostsListed {
				return
			}
			if definitions := s.Registry.Definitions(c, host.Hostname); len(definitions) > 0 {
				host.First = definitions[0].Ref
				list.Hosts = append(list.Hosts, host)
			} else {
				list.Total-- // it is outside the discovery selectors
			}
		}
	})
	return list, nil
}
