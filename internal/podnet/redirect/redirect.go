// Package redirect sends a pod's traffic to its proxy, with rules inside the pod's network namespace.
// Each mode owns one nftables table and touches no other. Installing is atomic and idempotent, and
// what is there is always read from the kernel.
package redirect

import (
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"

	"github.com/fairway-mesh/fairway/internal/podnet/netns"
	"github.com/fairway-mesh/fairway/internal/podnet/nft"
)

const (
	loopback      = "lo"
	loopbackIndex = 1 // in every namespace
	dnsPort       = 53

	// upstreamDNSZone keeps a proxy's own DNS queries apart from the redirected ones. Otherwise two
	// queries from one port to one server, the application's and the proxy's, count as one flow.
	upstreamDNSZone = 1
)

var localhosts = []netip.Prefix{host("127.0.0.1"), host("::1")}

func loopbackLink() netlink.Link {
	return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: loopback, Index: loopbackIndex}}
}

func host(addr string) netip.Prefix {
	parsed := netip.MustParseAddr(addr)
	return netip.PrefixFrom(parsed, parsed.BitLen())
}

// A Redirection is everything that one mode puts in a pod's namespace.
type Redirection struct {
	table   nft.Table
	routing routing
}

// routing is what a mode needs beside its table. It does nothing until the table is there.
type routing interface {
	add(*netns.Namespace) error
	check(*netns.Namespace) error
	remove(*netns.Namespace) error
}

// Install puts the redirection in a namespace.
func (r Redirection) Install(ns *netns.Namespace) error {
	// A runtime may bring the loopback interface up only after, or while, it runs the plugin chain.
	if err := ns.WithRouting(func(h *netlink.Handle) error { return h.LinkSetUp(loopbackLink()) }); err != nil {
		return fmt.Errorf("bringing up the loopback interface: %w", err)
	}
	if err := r.routing.add(ns); err != nil {
		return err
	}
	return nft.With(ns, func(c nft.Conn) error {
		_, err := c.Ensure(r.table)
		return err
	})
}

// Check returns an error unless the namespace holds exactly this redirection.
func (r Redirection) Check(ns *netns.Namespace) error {
	if err := nft.With(ns, func(c nft.Conn) error { return c.Check(r.table) }); err != nil {
		return err
	}
	return r.routing.check(ns)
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
	if err := nft.With(ns, func(c nft.Conn) error { return c.Delete(r.table.Name) }); err != nil {
		return err
	}
	return r.routing.remove(ns)
}

// rules is a chain under construction.
type rules []nft.Rule

func (r *rules) add(purpose string, terms ...nft.Term) {
	*r = append(*r, nft.NewRule(purpose, terms...))
}
