package entrystatus

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"k8s.io/client-go/tools/cache"
)

// istioPools are the ranges that Istio allocates from. A host gets one address of each family.
var istioPools = []netip.Prefix{netip.MustParsePrefix("240.240.0.0/16"), netip.MustParsePrefix("2001:2::/48")}

// maxPoolBits keeps a larger pool's addresses short, and equal in number to those of the IPv4 pool.
const maxPoolBits = 16

const (
	byDeclared = "declared" // by an address in the spec
	byHeld     = "held"     // by an address in the status
	byClaimant = "claimant"
)

func indexes() cache.TypedIndexers[*entry] {
	return cache.TypedIndexers[*entry]{
		byDeclared: func(e *entry) (keys []string, _ error) {
			for _, ip := range e.declared {
				keys = append(keys, ip.String())
			}
			return keys, nil
		},
		byHeld: func(e *entry) (keys []string, _ error) {
			for _, held := range e.held {
				keys = append(keys, held.Address.String())
			}
			return keys, nil
		},
		byClaimant: func(e *entry) (keys []string, _ error) {
			for _, host := range e.automatic {
				keys = append(keys, claimant{e.Namespace, host}.String())
			}
			return keys, nil
		},
	}
}

// A claimant is what an address stands for. Entries of one namespace merge into one service, and so
// share their host's address. The same host in another namespace is another service.
type claimant struct{ namespace, host string }

func (c claimant) String() string { return c.namespace + "/" + c.host }

// An allocator works out addresses from the cached entries alone.
type allocator struct {
	lookup func(index, key string) []*entry
	pools  []netip.Prefix
}

// addressesFor returns what an entry's status should list. With an error, some are lacking.
func (a allocator) addressesFor(e *entry) (addresses []address, err error) {
	fresh := map[netip.Addr]bool{} // given in this call, so not yet in the cache
	for _, host := range e.automatic {
		c := claimant{e.Namespace, host}
		// What the entry has comes first, so that nothing but a clash ever changes it.
		holders := append([]*entry{e}, slices.SortedFunc(slices.Values(a.lookup(byClaimant, c.String())), olderFirst)...)
		for _, pool := range a.pools {
			ip, found := a.existing(c, holders, pool)
			if !found {
				ip, found = a.unused(c, pool, fresh)
			}
			if !found {
				err = errors.Join(err, fmt.Errorf("host %s gets no address: the pool %s is full", host, pool))
				continue
			}
			fresh[ip] = true
			addresses = append(addresses, address{Host: host, Value: ip.String()})
		}
	}
	return addresses, err
}

// existing returns the first address of the pool's family that the claimant holds by right. It may
// lie outside the pool, as when Istio was set to use another.
func (a allocator) existing(c claimant, holders []*entry, pool netip.Prefix) (netip.Addr, bool) {
	for _, holder := range holders {
		for _, held := range holder.held {
			if held.Hostname == c.host && held.Address.Is4() == pool.Addr().Is4() && a.owns(c, held.Address) {
				return held.Address, true
			}
		}
	}
	return netip.Addr{}, false
}

// owns settles a clash: an address that a user wrote wins, then that of the oldest entry.
func (a allocator) owns(c claimant, ip netip.Addr) bool {
	holders := a.lookup(byHeld, ip.String())
	if len(holders) == 0 || len(a.lookup(byDeclared, ip.String())) > 0 {
		return false
	}
	oldest := slices.MinFunc(holders, olderFirst)
	for _, held := range oldest.held {
		if held.Address == ip {
			return c == claimant{oldest.Namespace, held.Hostname}
		}
	}
	return false
}

// unused searches the pool from a point that depends only on the claimant. So an entry that is
// deleted and made again nearly always gets its address back, and a freed address, which clients may
// still have cached, is not the next to be given out.
func (a allocator) unused(c claimant, pool netip.Prefix, fresh map[netip.Addr]bool) (netip.Addr, bool) {
	size := uint32(1)<<min(pool.Addr().BitLen()-pool.Bits(), maxPoolBits) - 2 // less the first and the last
	sum := sha256.Sum256([]byte(c.String()))
	start := binary.BigEndian.Uint32(sum[:]) % size
	for step := range size {
		ip := offset(pool.Addr(), 1+(start+step)%size)
		if !fresh[ip] && len(a.lookup(byHeld, ip.String())) == 0 && len(a.lookup(byDeclared, ip.String())) == 0 {
			return ip, true
		}
	}
	return netip.Addr{}, false
}

func offset(base netip.Addr, by uint32) netip.Addr {
	bytes := base.As16()
	binary.BigEndian.PutUint32(bytes[12:], binary.BigEndian.Uint32(bytes[12:])+by)
	return netip.AddrFrom16(bytes).Unmap()
}
