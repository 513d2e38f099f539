// Package nft declares nftables tables as values, and makes a network namespace hold them. It speaks
// netlink, so it needs no nft program. Every table is of the inet family, which covers IPv4 and IPv6,
// and every change is one transaction: no packet meets half a table.
package nft

import (
	"fmt"
	"hash/crc32"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/google/nftables/userdata"
)

// A Table is the whole content of an nftables table, except for the members of its sets.
type Table struct {
	Name   string
	Sets   []AddressSet
	Chains []Chain
}

// A Chain is a list of rules. One with the zero Hook is reached by [Goto] only.
type Chain struct {
	Name  string
	Hook  Hook
	Rules []Rule
}

// A Hook is a point on a packet's way through the kernel.
type Hook struct {
	kind     nftables.ChainType
	number   *nftables.ChainHook
	priority *nftables.ChainPriority
}

// The hooks, in the order in which a packet meets them.
var (
	ArrivingRaw    = Hook{nftables.ChainTypeFilter, nftables.ChainHookPrerouting, nftables.ChainPriorityRaw}
	ArrivingMangle = Hook{nftables.ChainTypeFilter, nftables.ChainHookPrerouting, nftables.ChainPriorityMangle}
	ArrivingNAT    = Hook{nftables.ChainTypeNAT, nftables.ChainHookPrerouting, nftables.ChainPriorityNATDest}

	LeavingRaw = Hook{nftables.ChainTypeFilter, nftables.ChainHookOutput, nftables.ChainPriorityRaw}
	// LeavingMangle routes a packet again if its mark changes.
	LeavingMangle = Hook{nftables.ChainTypeRoute, nftables.ChainHookOutput, nftables.ChainPriorityMangle}
	LeavingNAT    = Hook{nftables.ChainTypeNAT, nftables.ChainHookOutput, nftables.ChainPriorityNATDest}
	// SourceNAT comes just before the masquerading of kube-proxy and of network plugins.
	SourceNAT = Hook{nftables.ChainTypeNAT, nftables.ChainHookPostrouting, nftables.ChainPriorityRef(*nftables.ChainPriorityNATSource - 1)}
)

func (h Hook) holds(chain *nftables.Chain) bool {
	if h.number == nil || chain.Hooknum == nil {
		return h.number == nil && chain.Hooknum == nil
	}
	return h.kind == chain.Type && *h.number == *chain.Hooknum && *h.priority == *chain.Priority
}

// comment returns the rule's purpose and a checksum of its expressions. Rules are compared by their
// comments, because the kernel does not return expressions in the form in which it was given them.
// A rule cannot be edited, only replaced, and then its comment goes with it.
func (r Rule) comment() ([]byte, error) {
	sum := crc32.NewIEEE()
	for _, e := range r.exprs {
		encoded, err := expr.Marshal(byte(nftables.TableFamilyINet), e)
		if err != nil {
			return nil, fmt.Errorf("encoding rule %q: %w", r.purpose, err)
		}
		_, _ = sum.Write(encoded)
	}
	return userdata.AppendString(nil, userdata.TypeComment, fmt.Sprintf("%s #%08x", r.purpose, sum.Sum32())), nil
}

func tableNamed(name string) *nftables.Table {
	return &nftables.Table{Name: name, Family: nftables.TableFamilyINet}
}
