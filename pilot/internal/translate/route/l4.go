package route

import (
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

// An L4Route forwards the connections that match it.
type L4Route struct {
	SNI     []string       // empty for a TCP route; "*" stands for any TLS connection
	Subnets []netip.Prefix // of the destination; empty for any
	Targets []WeightedTarget
}

// A WeightedTarget gets a share of a route's connections. Its weight is at least one.
type WeightedTarget struct {
	Target
	Weight uint32
}

// L4 returns the routes for those of some TLS rules, or some TCP rules, that apply in c.
//
// The first rule that matches decides, but Envoy takes the most specific filter chain and rejects
// two equal ones. So whatever an earlier rule covers is cut from the later ones.
func L4(rules []routemodel.L4Rule, c Context) []L4Route {
	var routes l4Routes
	for _, rule := range rules {
		if !c.selectedBy(rule.Client) {
			continue
		}
		if len(rule.Subnets) == 0 {
			routes.add(rule, nil, c)
		}
		for _, subnet := range rule.Subnets {
			routes.add(rule, []netip.Prefix{subnet}, c)
		}
	}
	return routes
}

// l4Routes are routes of one kind, each with at most one subnet.
type l4Routes []L4Route

func (routes *l4Routes) add(rule routemodel.L4Rule, scope []netip.Prefix, c Context) {
	route := L4Route{Subnets: scope}
	for _, name := range rule.SNI {
		if !routes.cover(name, scope) && !slices.Contains(route.SNI, name) {
			route.SNI = append(route.SNI, name)
		}
	}
	if len(route.SNI) == 0 && (len(rule.SNI) > 0 || routes.cover("", scope)) {
		return
	}
	for _, backend := range rule.Backends {
		route.Targets = append(route.Targets, WeightedTarget{c.target(backend.Destination), backend.Weight})
	}
	if len(route.Targets) == 0 {
		route.Targets = []WeightedTarget{{c.target(routemodel.Destination{}), 1}}
	}
	*routes = append(*routes, route)
}

// cover reports whether one of the routes takes every connection to a server name within a scope.
func (routes *l4Routes) cover(name string, scope []netip.Prefix) bool {
	return slices.ContainsFunc(*routes, func(r L4Route) bool {
		coversScope := len(r.Subnets) == 0 ||
			len(scope) > 0 && r.Subnets[0].Bits() <= scope[0].Bits() && r.Subnets[0].Contains(scope[0].Addr())
		coversName := len(r.SNI) == 0 || slices.ContainsFunc(r.SNI, func(sni string) bool { return hostmatch.Covers(sni, name) })
		return coversScope && coversName
	})
}
