package redirect

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	returnTable    = 100
	returnPriority = 32764 // just ahead of the main table
	loopbackIndex  = 1     // in every namespace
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

// returnRoutes returns one route for each IP version that the loopback interface has. Without
// IPv6 there, the kernel refuses the route and ztunnel has nothing to listen on.
func returnRoutes(routing *netlink.Handle) ([]returnRoute, error) {
	addrs, err := routing.AddrList(nil, netlink.FAMILY_V6)
	for errors.Is(err, netlink.ErrDumpInterrupted) {
		addrs, err = routing.AddrList(nil, netlink.FAMILY_V6)
	}
	if err != nil {
		return nil, fmt.Errorf("listing addresses: %w", err)
	}
	routes := []returnRoute{newReturnRoute(netlink.FAMILY_V4, net.IPv4len)}
	if slices.ContainsFunc(addrs, func(a netlink.Addr) bool { return a.IP.Equal(netip.IPv6Loopback().AsSlice()) }) {
		routes = append(routes, newReturnRoute(netlink.FAMILY_V6, net.IPv6len))
	}
	return routes, nil
}

func addReturnRoutes(routing *netlink.Handle) error {
	// A runtime may bring the loopback interface up only after, or while, it runs the plugin chain.
	if err := routing.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopbackIndex}}); err != nil {
		return fmt.Errorf("bringing up the loopback interface: %w", err)
	}
	routes, err := returnRoutes(routing)
	if err != nil {
		return err
	}
	for _, r := range routes {
		if err := routing.RouteReplace(r.route); err != nil {
			return fmt.Errorf("adding a route to table %d: %w", returnTable, err)
		}
		if err := routing.RuleAdd(r.rule); err != nil && !errors.Is(err, unix.EEXIST) {
			return fmt.Errorf("adding routing rule %d: %w", returnPriority, err)
		}
	}
	return nil
}

func checkReturnRoutes(routing *netlink.Handle) error {
	routes, err := returnRoutes(routing)
	if err != nil {
		return err
	}
	for _, r := range routes {
		rules, ruleErr := routing.RuleListFiltered(r.rule.Family, r.rule,
			netlink.RT_FILTER_TABLE|netlink.RT_FILTER_PRIORITY|netlink.RT_FILTER_MARK)
		found, routeErr := routing.RouteListFiltered(r.route.Family, r.route, netlink.RT_FILTER_TABLE|netlink.RT_FILTER_TYPE)
		if err := errors.Join(ruleErr, routeErr); err != nil {
			return fmt.Errorf("listing routes: %w", err)
		}
		if len(rules) == 0 || len(found) == 0 {
			return fmt.Errorf("routing rule %d or its route in table %d is missing", returnPriority, returnTable)
		}
	}
	return nil
}

func removeReturnRoutes(routing *netlink.Handle) error {
	routes, err := returnRoutes(routing)
	if err != nil {
		return err
	}
	for _, r := range routes {
		if err := routing.RuleDel(r.rule); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("removing routing rule %d: %w", returnPriority, err)
		}
		if err := routing.RouteDel(r.route); err != nil && !errors.Is(err, unix.ESRCH) {
			return fmt.Errorf("removing a route from table %d: %w", returnTable, err)
		}
	}
	return nil
}
