package nft

import (
	"fmt"
	"net/netip"

	"github.com/google/nftables"
)

// An AddressSet is a named set of addresses of one IP version.
type AddressSet struct {
	Name string
	IPv6 bool
}

// Members are the addresses in a table's sets, each with its comment.
type Members map[netip.Addr]string

func (s AddressSet) family() family {
	if s.IPv6 {
		return ipv6
	}
	return ipv4
}

func (s AddressSet) in(table string) *nftables.Set {
	set := &nftables.Set{Table: tableNamed(table), Name: s.Name, KeyType: nftables.TypeIPAddr}
	if s.IPv6 {
		set.KeyType = nftables.TypeIP6Addr
	}
	return set
}

// Members lists what the sets of a table hold.
func (c Conn) Members(table Table) (Members, error) {
	members := Members{}
	for _, set := range table.Sets {
		elements, err := c.nl.GetSetElements(set.in(table.Name))
		if err != nil {
			return nil, fmt.Errorf("listing nftables set %s: %w", set.Name, err)
		}
		for _, element := range elements {
			addr, _ := netip.AddrFromSlice(element.Key)
			members[addr] = element.Comment
		}
	}
	return members, nil
}

// Replace changes the members of a table's sets from one value to another, in one transaction. Each
// address belongs in the sets of its IP version.
func (c Conn) Replace(table Table, from, to Members) error {
	for _, set := range table.Sets {
		if gone := set.elements(from, to); len(gone) > 0 {
			if err := c.nl.SetDeleteElements(set.in(table.Name), gone); err != nil {
				return err
			}
		}
		if added := set.elements(to, from); len(added) > 0 {
			if err := c.nl.SetAddElements(set.in(table.Name), added); err != nil {
				return err
			}
		}
	}
	return c.commit(table.Name)
}

// elements returns the members that fit the set and are not in except with the same comment.
func (s AddressSet) elements(members, except Members) []nftables.SetElement {
	var elements []nftables.SetElement
	for addr, comment := range members {
		if other, found := except[addr]; addr.Is6() == s.IPv6 && (!found || other != comment) {
			elements = append(elements, nftables.SetElement{Key: addr.AsSlice(), Comment: comment})
		}
	}
	return elements
}
