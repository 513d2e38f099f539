// Package probes lets the kubelet's probes past ztunnel. On the node, connections that root opens
// to an ambient pod get a source address that the pod's rules leave alone.
//
// The kernel holds the only copy of the pods' addresses, each marked with its pod's UID. They thus
// outlive the agent, and a late removal cannot take an address from the pod that has it now.
package probes

import (
	"errors"
	"maps"
	"net/netip"
	"sync"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
	"github.com/fairway-mesh/fairway/internal/podnet/nft"
)

const kubeletUID = 0

// A Set is the node's addresses of ambient pods. It is safe for concurrent use.
type Set struct {
	host  *netns.Namespace
	table nft.Table
	mu    sync.Mutex // from reading the members to writing them
}

// New returns the set in the node's namespace. Its table is not made until it has a member.
func New(host *netns.Namespace) *Set {
	v4, v6 := nft.AddressSet{Name: "pods-v4"}, nft.AddressSet{Name: "pods-v6", IPv6: true}
	rule := func(pods nft.AddressSet, source string) nft.Rule {
		// What the node sends through a Service is not a probe, and policy applies to it.
		return nft.NewRule("the kubelet's probes", nft.ToMemberOf(pods), nft.TCP(), nft.User(kubeletUID),
			nft.OriginalDestination(), nft.SetSource(netip.MustParseAddr(source)))
	}
	return &Set{host: host, table: nft.Table{
		Name: "fairway-probes",
		Sets: []nft.AddressSet{v4, v6},
		Chains: []nft.Chain{{
			Name: "leaving", Hook: nft.SourceNAT,
			Rules: []nft.Rule{rule(v4, capture.ProbeSourceV4), rule(v6, capture.ProbeSourceV6)},
		}},
	}}
}

// Assign makes these a pod's addresses, whoever had them before. With none it removes the pod.
func (s *Set) Assign(uid string, ips []netip.Addr) error {
	return s.edit(func(members nft.Members) {
		maps.DeleteFunc(members, func(_ netip.Addr, owner string) bool { return owner == uid })
		for _, ip := range ips {
			members[ip] = uid
		}
	})
}

// Pods returns the addresses by pod UID.
func (s *Set) Pods() (map[string][]netip.Addr, error) {
	pods := map[string][]netip.Addr{}
	return pods, s.edit(func(members nft.Members) {
		for ip, uid := range members {
			pods[uid] = append(pods[uid], ip)
		}
	})
}

// Uninstall removes the table.
func (s *Set) Uninstall() error {
	return nft.With(s.host, func(c nft.Conn) error { return c.Delete(s.table.Name) })
}

// edit changes the members, and mends the table if it is not as it should be.
func (s *Set) edit(change func(nft.Members)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return nft.With(s.host, func(c nft.Conn) error {
		stored := nft.Members{}
		damage := c.Check(s.table)
		if !errors.Is(damage, nft.ErrAbsent) {
			members, err := c.Members(s.table)
			if err == nil {
				stored = members
			} else if !errors.Is(damage, nft.ErrAltered) {
				return err
			}
		}
		wanted := maps.Clone(stored)
		change(wanted)
		if damage != nil && len(stored)+len(wanted) > 0 {
			if wrote, err := c.Ensure(s.table); err != nil {
				return err
			} else if wrote {
				clear(stored)
			}
		}
		return c.Replace(s.table, stored, wanted)
	})
}
