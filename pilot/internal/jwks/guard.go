package jwks

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

// A Guard says which addresses keys may be fetched from. The zero Guard permits only public ones.
type Guard struct {
	hosts           []string
	allowed, denied []netip.Prefix
}

// Allow permits an address, a range, or the private addresses of a hostname or of those under a wildcard.
func (g *Guard) Allow(entry string) error {
	if subnet, ok := validate.ParseRange(entry); ok {
		g.allowed = append(g.allowed, subnet)
		return nil
	}
	host := strings.ToLower(entry)
	if len(validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*."))) > 0 {
		return fmt.Errorf("%q is neither a hostname, a wildcard such as *.example.com, nor an IP address or range", entry)
	}
	g.hosts = append(g.hosts, host)
	return nil
}

// Deny has an address or a range treated as private.
func (g *Guard) Deny(entry string) error {
	subnet, ok := validate.ParseRange(entry)
	if !ok {
		return fmt.Errorf("%q is not an IP address or range", entry)
	}
	g.denied = append(g.denied, subnet)
	return nil
}

// names reports whether the operator has allowed a host by name.
func (g Guard) names(host string) bool {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return slices.ContainsFunc(g.hosts, func(pattern string) bool { return hostmatch.Covers(pattern, host) })
}

// permits reports whether an address may be dialled, for a host that is allowed by name or for another.
func (g Guard) permits(address netip.Addr, named bool) bool {
	address = address.WithZone("").Unmap()
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	switch {
	case within(g.allowed, address):
		return true
	case !address.IsGlobalUnicast() || within(ofTheNode, address): // whoever controls a name's records must not reach these
		return false
	}
	public := !address.IsPrivate() && !within(reserved, address) && (address.Is4() || globalIPv6.Contains(address))
	return named || public && !within(g.denied, address)
}

var (
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	globalIPv6 = netip.MustParsePrefix("2000::/3")

	// ofTheNode are "this network", and the clouds' metadata services that are not link-local.
	ofTheNode = prefixes("0.0.0.0/8", "100.100.100.200/32", "168.63.129.16/32", "192.0.0.0/24", "fd00:ec2::/32", "fd20:ce::254/128")
	// reserved are not routed on the internet, or lead to an IPv4 address that is hidden in them.
	reserved = prefixes("100.64.0.0/10", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4",
		"2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20")
)

func prefixes(written ...string) (all []netip.Prefix) {
	for _, text := range written {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

func within(subnets []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(subnets, func(subnet netip.Prefix) bool { return subnet.Contains(address) })
}
