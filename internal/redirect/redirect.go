// Package redirect sends a pod's traffic to its proxy, with rules inside the pod's network namespace.
// Each mode owns one nftables table and touches no other. Installing is atomic and idempotent, and
// what is there is always read from the kernel.
package redirect

import (
	"net/netip"

	"github.com/fairway-mesh/fairway/internal/netns"
	"github.com/fairway-mesh/fairway/internal/nft"
)

const (
	loopback = "lo"
	dnsPort  = 53

	// upstreamDNSZone keeps a proxy's own DNS queries apart from the redirected ones. Otherwise two
	// queries from one port to one server, the application's and the proxy's, count as one flow.
	upstreamDNSZone = 1
)

var localhosts = []netip.Prefix{host("127.0.0.1"), host("::1")}

func host(addr string) netip.Prefix {
	parsed := netip.MustParseAddr(addr)
	return netip.PrefixFrom(parsed, parsed.BitLen())
}

// A Redirection is everything that one mode puts in a pod's namespace.
type Redirection struct {
	table nft.Table
	// returnRoute is needed by a proxy that dials the application from the client's address.
	returnRoute bool
}

// Install puts the redirection in a namespace, and reports whether its table had to be written.
func (r Redirection) Install(ns *netns.Namespace) (wrote bool, err error) {
	// The route does nothing until the table marks a packet, so it goes first.
	if r.returnRoute {
		if err := ns.WithRouting(addReturnRoutes); err != nil {
			return false, err
		}
	}
	err = nft.With(ns, func(c nft.Conn) (err error) {
		wrote, err = c.Ensure(r.table)
		return err
	})
	return wrote, err
}

// Check returns an error unless the namespace holds exactly this redirection.
func (r Redirection) Check(ns *netns.Namespace) error {
	if err := nft.With(ns, func(c nft.Conn) error { return c.Check(r.table) }); err != nil || !r.returnRoute {
		return err
	}
	return ns.WithRouting(checkReturnRoutes)
}

// Present reports whether the namespace holds a redirection of this mode, by whatever plan.
func (r Redirection) Present(ns *netns.Namespace) (present bool, err error) {
	err = nft.With(ns, func(c nft.Conn) (err error) {
		present, err = c.Has(r.table.Name)
		return err
	})
	return present, err
}

// Remove takes a redirection of this mode, by whatever plan, out of a namespace.
func (r Redirection) Remove(ns *netns.Namespace) error {
	if err := nft.With(ns, func(c nft.Conn) error { return c.Delete(r.table.Name) }); err != nil || !r.returnRoute {
		return err
	}
	return ns.WithRouting(removeReturnRoutes)
}

// rules is a chain under construction.
type rules []nft.Rule

func (r *rules) add(purpose string, terms ...nft.Term) { *r = append(*r, nft.NewRule(purpose, terms...)) }
