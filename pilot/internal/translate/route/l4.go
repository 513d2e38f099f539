package route

import (
	"net/netip"
	"slices"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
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

// L4 returns the TLS routes and then the TCP routes of vs that apply in c.
//
// A VirtualService takes the first route that matches, but Envoy takes the most specific filter
// chain and rejects two equal ones. So whatever an earlier route covers is cut from the later ones.
func L4(vs *networking.VirtualService, c Context) []L4Route {
	var tls, tcp l4Routes
	for _, rule := range vs.GetTls() {
		for _, m := range rule.GetMatch() {
			if c.selectedBy(m) {
				tls.add(m.GetSniHosts(), m.GetDestinationSubnets(), rule.GetRoute(), c)
			}
		}
	}
	for _, rule := range vs.GetTcp() {
		for _, m := range orEverything(rule.GetMatch()) {
			if c.selectedBy(m) {
				tcp.add(nil, m.GetDestinationSubnets(), rule.GetRoute(), c)
			}
		}
	}
	return append(tls, tcp...)
}

// l4Routes are routes of one kind, each with at most one subnet.
type l4Routes []L4Route

func (routes *l4Routes) add(names, subnets []string, destinations []*networking.RouteDestination, c Context) {
	scopes := [][]netip.Prefix{nil}
	if len(subnets) > 0 {
		scopes = nil
		for _, text := range subnets {
			subnet, _ := validate.ParseRange(text)
			scopes = append(scopes, []netip.Prefix{subnet})
		}
	}
	for _, scope := range scopes {
		route := L4Route{Subnets: scope}
		for _, name := range names {
			if !routes.cover(name, scope) && !slices.Contains(route.SNI, name) {
				route.SNI = append(route.SNI, name)
			}
		}
		if len(route.SNI) == 0 && (len(names) > 0 || routes.cover("", scope)) {
			continue
		}
		for _, d := range receiving(destinations) {
			route.Targets = append(route.Targets, WeightedTarget{c.Destination(d.GetDestination()), uint32(max(d.GetWeight(), 1))})
		}
		*routes = append(*routes, route)
	}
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
