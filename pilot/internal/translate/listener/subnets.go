package listener

import (
	"net/netip"
	"slices"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
)

// fallThrough returns the chains that make up for Envoy never going back on a match. Once a subnet
// has matched, it tries no chain of a wider one; and once plaintext has, none that is for anything.
func (b *Builder) fallThrough(chains []Chain) (more []*listenerv3.FilterChain) {
	var subnets []netip.Prefix
	bySubnet := map[netip.Prefix][]int{}
	for i, chain := range chains {
		subnet := chain.Match.Subnet
		if subnet.IsValid() && bySubnet[subnet] == nil {
			subnets = append(subnets, subnet)
		}
		bySubnet[subnet] = append(bySubnet[subnet], i)
	}
	alsoIn := make([][]netip.Prefix, len(chains))
	for _, subnet := range subnets {
		var narrower []Match
		for bits := subnet.Bits(); bits >= -1; bits-- {
			scope, _ := subnet.Addr().Prefix(bits) // at last the invalid one
			before := narrower
			for _, i := range bySubnet[scope] {
				m := chains[i].Match
				if slices.ContainsFunc(before, func(other Match) bool { return other.covers(m) }) {
					continue
				}
				narrower = append(narrower, m)
				if scope != subnet {
					alsoIn[i] = append(alsoIn[i], subnet)
				}
			}
		}
		rest := slices.IndexFunc(narrower, Match.takesAll)
		if rest >= 0 && slices.ContainsFunc(narrower, func(m Match) bool { return m.HTTP }) {
			plain := b.chain(chains[slices.IndexFunc(chains, func(c Chain) bool { return c.Match == narrower[rest] })], subnet)
			plain.FilterChainMatch.TransportProtocol = transportPlain
			more = append(more, plain)
		}
	}
	for i, within := range alsoIn {
		if len(within) > 0 {
			more = append(more, b.chain(chains[i], within...))
		}
	}
	return more
}

// takesAll reports whether the match tests nothing but the address.
func (m Match) takesAll() bool { return m.SNI == "" && !m.HTTP }

// covers reports whether m takes all that another does, their subnets aside.
func (m Match) covers(other Match) bool {
	return m.takesAll() || m.HTTP && other.HTTP || m.SNI != "" && other.SNI != "" && hostmatch.Covers(m.SNI, other.SNI)
}
