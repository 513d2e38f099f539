package virtualservice

import (
	"fmt"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

// Routes returns the rules of a VirtualService and its delegates for one gateway, or for the [Mesh].
// They end at the limit on what a rule may cost.
func Routes(c *incr.Ctx, s *configstore.Store, rule *Object, gateway string) *routemodel.Routes {
	return limited.Get(c, s, compileKey{rule, gateway})
}

type compileKey struct {
	rule    *Object
	gateway string
}

var compiled = configstore.NewMemo(func(c *incr.Ctx, s *configstore.Store, key compileKey) *routemodel.Routes {
	return Compile(key.rule, key.gateway, func(d *networking.Delegate) *Object { return findDelegate(c, s, key.rule, d) })
}, (*routemodel.Routes).Equal)

// Compile is [Routes] without a store. find returns a delegate, or nil if there is none to use.
func Compile(o *Object, gateway string, find func(*networking.Delegate) *Object) *routemodel.Routes {
	routes := new(routemodel.Routes)
	origin := func(protocol string, i int) routemodel.Origin {
		return routemodel.Origin{Object: o.Ref, Field: fmt.Sprintf("spec.%s[%d]", protocol, i)}
	}
	for i, rule := range o.Spec.GetHttp() {
		if rule.GetDelegate() == nil {
			routes.HTTP = appendHTTP(routes.HTTP, origin("http", i), rule, gateway)
			continue
		}
		delegate := find(rule.GetDelegate())
		if delegate == nil {
			continue
		}
		for j, own := range delegate.Spec.GetHttp() {
			if merged, err := inherit(rule, own); err == nil {
				routes.HTTP = appendHTTP(routes.HTTP, routemodel.Origin{Object: delegate.Ref, Field: fmt.Sprintf("spec.http[%d]", j)}, merged, gateway)
			}
		}
	}
	for i, rule := range o.Spec.GetTls() {
		for _, m := range rule.GetMatch() {
			if appliesOn(m.GetGateways(), gateway) {
				routes.TLS = append(routes.TLS, compileL4(origin("tls", i), m, m.GetSniHosts(), rule.GetRoute()))
			}
		}
	}
	for i, rule := range o.Spec.GetTcp() {
		for _, m := range orEverything(rule.GetMatch()) {
			if appliesOn(m.GetGateways(), gateway) {
				routes.TCP = append(routes.TCP, compileL4(origin("tcp", i), m, nil, rule.GetRoute()))
			}
		}
	}
	return routes
}

func appendHTTP(rules []routemodel.HTTPRule, origin routemodel.Origin, rule *networking.HTTPRoute, gateway string) []routemodel.HTTPRule {
	action := compileAction(rule)
	for _, m := range orEverything(rule.GetMatch()) {
		if !appliesOn(m.GetGateways(), gateway) {
			continue
		}
		name := rule.GetName()
		if m.GetName() != "" {
			name += "." + m.GetName()
		}
		rules = append(rules, routemodel.HTTPRule{
			Origin: origin, Name: name, StatPrefix: m.GetStatPrefix(), Client: compileClient(m), Match: compileMatch(m), Action: action,
		})
	}
	return rules
}

type l4Match interface {
	clientMatch
	GetDestinationSubnets() []string
}

func compileL4(origin routemodel.Origin, m l4Match, names []string, shares []*networking.RouteDestination) routemodel.L4Rule {
	rule := routemodel.L4Rule{Origin: origin, Client: compileClient(m), SNI: names}
	for _, text := range m.GetDestinationSubnets() {
		subnet, _ := validate.ParseRange(text)
		rule.Subnets = append(rule.Subnets, subnet)
	}
	for _, s := range receiving(shares) {
		rule.Backends = append(rule.Backends, compileBackend(s))
	}
	return rule
}

func compileClient(m clientMatch) routemodel.Client {
	return routemodel.Client{Port: uint16(m.GetPort()), Namespace: m.GetSourceNamespace(), Labels: m.GetSourceLabels()}
}

func compileBackend(s share) routemodel.Backend {
	return routemodel.Backend{Destination: compileDestination(s.GetDestination()), Weight: uint32(max(s.GetWeight(), 1))}
}

func compileDestination(d *networking.Destination) routemodel.Destination {
	return routemodel.Destination{Host: d.GetHost(), Port: uint16(d.GetPort().GetNumber()), Subset: d.GetSubset()}
}

// receiving returns the destinations that get traffic: a lone one, or those with a weight.
func receiving[S share](shares []S) []S {
	if len(shares) == 1 {
		return shares
	}
	var weighted []S
	for _, s := range shares {
		if s.GetWeight() > 0 {
			weighted = append(weighted, s)
		}
	}
	return weighted
}

// orEverything stands in a nil match, which has no conditions, for a rule that lists none.
func orEverything[M any](matches []*M) []*M {
	if len(matches) == 0 {
		return []*M{nil}
	}
	return matches
}
