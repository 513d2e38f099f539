package consul

import (
	"crypto/sha256"
	"fmt"
	"net/netip"

	"github.com/fairway-mesh/fairway/registry"
)

// The ranges of the virtual IPs. The first is clear of ServiceEntries' 240.240.0.0/16, and of the
// start of 240.0.0.0/4, from which Consul counts up its own.
var (
	rangeV4 = netip.MustParsePrefix("244.0.0.0/6")
	rangeV6 = netip.MustParsePrefix("fd66:6169:7277::/48")
)

// allocate gives each hostname an address of each family. They are hashes of the name, so replicas
// agree without storing anything. Clients cache them: how they are derived must never change.
//
// When names hash alike, none gets that address and each tries its next. To let one win would send
// it the requests of clients that still have the address cached for another.
func allocate(hostnames []string) map[string][]registry.Allocation {
	all := make(map[string][]registry.Allocation, len(hostnames))
	for _, within := range []netip.Prefix{rangeV4, rangeV6} {
		claims := make(map[netip.Addr]int, len(hostnames))
		for waiting, attempt := hostnames, 0; len(waiting) > 0; attempt++ {
			wanted := make([]netip.Addr, len(waiting))
			for i, hostname := range waiting {
				wanted[i] = candidate(within, hostname, attempt)
				claims[wanted[i]]++
			}
			var contested []string
			for i, hostname := range waiting {
				if claims[wanted[i]] > 1 || looksSpecial(wanted[i]) {
					contested = append(contested, hostname)
				} else {
					all[hostname] = append(all[hostname], registry.Allocation{Hostname: hostname, Address: wanted[i]})
				}
			}
			waiting = contested
		}
	}
	return all
}

func candidate(within netip.Prefix, hostname string, attempt int) netip.Addr {
	hash := sha256.Sum256(fmt.Appendf(nil, "%s/%d", hostname, attempt))
	octets := within.Addr().AsSlice()
	for i := range octets {
		fixed := min(max(within.Bits()-8*i, 0), 8)
		octets[i] |= hash[i] & (0xff >> fixed)
	}
	address, _ := netip.AddrFromSlice(octets)
	return address
}

// looksSpecial reports whether some programs would take the address for a network's or a broadcast.
func looksSpecial(address netip.Addr) bool {
	return address.Is4() && (address.As4()[3] == 0 || address.As4()[3] == 255)
}
