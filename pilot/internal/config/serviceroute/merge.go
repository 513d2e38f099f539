package serviceroute

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/registry"
)

// addPort merges the routes of the kind that goes first.
func (p plan) addPort(c *incr.Ctx, s *configstore.Store, port registry.Port, routes []*gatewayapi.RouteObject) {
	first := slices.MinFunc(routes, func(a, b *gatewayapi.RouteObject) int {
		return cmp.Compare(slices.Index(kindOrder, a.Spec.Kind), slices.Index(kindOrder, b.Spec.Kind))
	})
	var merged routemodel.Routes
	for _, route := range routes {
		if route.Spec.Kind != first.Spec.Kind {
			p.losses[attachment{route.Ref, port.Number}] = loss{winner: first.Ref}
			continue
		}
		own := gatewayapi.Resolver{Ctx: c, Store: s, Route: route, Client: route.Namespace, Mesh: true}.Routes()
		merged.HTTP = append(merged.HTTP, own.HTTP...)
		for _, rule := range slices.Concat(own.TLS, own.TCP) {
			merged.TLS = append(merged.TLS, byServerName(rule, route.Spec.Hostnames)...)
		}
	}
	if first.Spec.Kind == gatewaystate.KindHTTPRoute || first.Spec.Kind == gatewaystate.KindGRPCRoute {
		p.addHTTP(port, first.Ref, merged.HTTP)
	} else {
		p.addL4(port, merged.TLS)
	}
}

// addHTTP ends the rules with a 404, as what none of them matches does not reach the Service. If they
// pass the limit, it ends them early, with a 500.
func (p plan) addHTTP(port registry.Port, first registry.Ref, rules []routemodel.HTTPRule) {
	holders, left := map[string]registry.Ref{}, p.bytesPerPort
	for _, rule := range routemodel.Sorted(rules) {
		if p.fits(&left, rule.Bytes(), rule.Origin, port) {
			p.claim(holders, rule.Match.Key(), rule.Origin, port)
			rule.Client.Port = port.Number
			p.routes.HTTP = append(p.routes.HTTP, rule)
		}
	}
	name, status := "unmatched", http.StatusNotFound
	if left < 0 {
		name, status = "over-limit", http.StatusInternalServerError
	}
	p.routes.HTTP = append(p.routes.HTTP, routemodel.HTTPRule{
		Origin: routemodel.Origin{Object: first, Field: "spec.rules"}, Name: name, Client: routemodel.Client{Port: port.Number},
		Action: &routemodel.Action{Respond: &routemodel.Response{Status: status}},
	})
}

// byServerName returns a rule for each name, or one for any.
func byServerName(rule routemodel.L4Rule, hostnames []string) (rules []routemodel.L4Rule) {
	if len(hostnames) == 0 {
		hostnames = []string{"*"}
	}
	for _, name := range hostnames {
		rule.SNI = []string{name}
		rules = append(rules, rule)
	}
	return rules
}

// addL4 puts the most specific server names first.
func (p plan) addL4(port registry.Port, rules []routemodel.L4Rule) {
	specificity := func(rule routemodel.L4Rule) int {
		const exact = 1 << 10 // above the length of any name
		if hostmatch.IsWildcard(rule.SNI[0]) {
			return len(rule.SNI[0])
		}
		return exact
	}
	slices.SortStableFunc(rules, func(a, b routemodel.L4Rule) int { return cmp.Compare(specificity(b), specificity(a)) })
	holders, left := map[string]registry.Ref{}, p.bytesPerPort
	for _, rule := range rules {
		if !p.fits(&left, rule.Bytes(), rule.Origin, port) {
			continue
		}
		p.claim(holders, rule.SNI[0], rule.Origin, port)
		rule.Client.Port = port.Number
		if port.Protocol == registry.ProtocolTLS {
			p.routes.TLS = append(p.routes.TLS, rule)
		} else {
			rule.SNI = nil
			p.routes.TCP = append(p.routes.TCP, rule)
		}
	}
}

// claim notes a loss if another route already takes the same traffic.
func (p plan) claim(holders map[string]registry.Ref, traffic string, by routemodel.Origin, port registry.Port) {
	holder, taken := holders[traffic]
	at := attachment{by.Object, port.Number}
	switch _, noted := p.losses[at]; {
	case !taken:
		holders[traffic] = by.Object
	case holder != by.Object && !noted:
		p.losses[at] = loss{winner: holder, field: by.Field}
	}
}

// fits takes a rule's bytes from what a port has left, and notes a loss if that is not enough.
func (p plan) fits(left *int, bytes int, rule routemodel.Origin, port registry.Port) bool {
	*left -= bytes
	if at := (attachment{rule.Object, port.Number}); *left < 0 && !p.losses[at].overLimit {
		p.losses[at] = loss{field: rule.Field, overLimit: true}
	}
	return *left >= 0
}
