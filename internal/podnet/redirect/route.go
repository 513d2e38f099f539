package redirect

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/fairway-mesh/fairway/internal/podnet/netns"
)

const (
	returnTable    = 100
	returnPriority = 32764 // just ahead of the main table
)

// A returnRoute delivers packets that carry replyMark locally, whatever their destination.
type returnRoute struct {
	rule  *netlink.Rule
	route *netlink.Route
}

func newReturnRoute(family, addressSize int) returnRoute {
	rule := netlink.NewRule()
	rule.Family, rule.Priority, rule.Table = family, returnPriority, returnTable
	rule.Mark, rule.Mask = replyMark, new(uint32(markMask))
	return returnRoute{rule: rule, route: &netlink.Route{
		Family: family, Table: returnTable, Type: unix.RTN_LOCAL, Scope: netlink.SCOPE_HOST, LinkIndex: loopbackIndex,
		Dst: &net.IPNet{IP: make(net.IP, addressSize), Mask: make(net.IPMask, addressSize)},
	}}
}

// returnRoutes are for a proxy that dials the application from the client's address.
type returnRoutes struct{}

// each calls f with one route for each IP version that the loopback interface has. Without IPv6
// there, the kernel refuses the route and ztunnel has nothing to listen on.
func (returnRoutes) each(ns *netns.Namespace, f func(*netlink.Handle, returnRoute) error) error {
	addrs, err := ns.Addresses()
	if err != nil {
		return err
	}
	return ns.WithRouting(func(h *netlink.Handle) error {
		if err := f(h, newReturnRoute(netlink.FAMILY_V4, net.IPv4len)); err != nil || !slices.Contains(addrs, netip.IPv6Loopback()) {
			return err
		}
		return f(h, newReturnRoute(netlink.FAMILY_V6, net.IPv6len))
	})
}

func (routes returnRoutes) add(ns *netns.Namespace) error {
	return routes.each(ns, func(h *netlink.Handle, r returnRoute) error {
		if err := h.RouteReplace(r.route); err != nil {
			return fmt.Errorf("adding a route to table %d: %w", returnTable, err)
		}
		if err := h.RuleAdd(r.rule); err != nil && !errors.Is(err, unix.EEXIST) {
			return fmt.Errorf("adding routing rule %d: %w", returnPriority, err)
		}
		return nil
	})
}

func (routes returnRoutes) check(ns *netns.Namespace) error {
	return routes.each(ns, func(h *netlink.Handle, r returnRoute) error {
		rules, ruleErr := h.RuleListFiltered(r.rule.Family, r.rule,
			netlink.RT_FILTER_TABLE|netlink.RT_FILTER_PRIORITY|netlink.RT_FILTER_MARK)
		found, routeErr := h.RouteListFiltered(r.route.Family, r.route, netlink.RT_FILTER_TABLE|netlink.RT_FILTER_TYPE)
		if err := errors.Join(ruleErr, routeErr); err != nil {
			return fmt.Errorf("listing routes: %w", err)
		}
		if len(rules) == 0 || len(found) == 0 {
			return fmt.Errorf("routing rule %d or its route in table %d is missing", returnPriority, returnTable)
		}
		return nil
	})
}

func (routes returnRoutes) remove(ns *netns.Namespace) error {
	return routes.each(ns, func(h *netlink.Handle, r returnRoute) error {
		if err := h.RuleDel(r.rule); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("removing routing rule %d: %w", returnPriority, err)
		}
		// Which of the two a missing route gives depends on the IP version.
		if err := h.RouteDel(r.route); err != nil && !errors.Is(err, unix.ESRCH) && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("removing a route from table %d: %w", returnTable, err)
		}
		return nil
	})
}
