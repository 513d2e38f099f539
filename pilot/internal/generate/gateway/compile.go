package gateway

import (
	"cmp"
	"slices"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
)

// A routeKey is a route with all that its translation depends on.
type routeKey struct {
	routeObject
	view     *view.View
	gateway  string // Istio's, as "namespace/name"
	port     uint16
	protocol gateway.Protocol
}

func routeKeyOf(v *view.View, server gateway.Server, o routeObject) routeKey {
	key := routeKey{routeObject: o, view: v, port: server.Port, protocol: server.Protocol}
	if server.API == gateway.Istio {
		key.gateway = gatewayName(server)
	}
	return key
}

// A compiler translates one route, and notes the clusters that it leads to.
type compiler struct {
	view.Resolver
	routeKey
	specs map[string]cluster.Spec
	named []cluster.Name
}

func (g *Generator) newCompiler(c *incr.Ctx, key routeKey) *compiler {
	return &compiler{Resolver: g.Resolver(c, key.view), routeKey: key, specs: map[string]cluster.Spec{}}
}

func (p *compiler) rules() *routemodel.Routes {
	if p.istio != nil {
		return virtualservice.Routes(p.Ctx, p.Store, p.istio, p.gateway)
	}
	return gatewayapi.Resolver{Ctx: p.Ctx, Store: p.Store, Route: p.api, Client: p.view.Namespace}.Routes()
}

func (p *compiler) context() route.Context {
	return route.Context{Port: p.port, TLS: p.protocol.Terminates(), Namespace: p.view.Namespace, Labels: p.view.Rules.Labels, Destination: p.target}
}

func (p *compiler) target(d routemodel.Destination) route.Target {
	name, to := cluster.Name{Port: d.Port, Subset: d.Subset, Hostname: d.Host}, p.ResolveTarget(d.Host)
	if to.Service != nil {
		name.Hostname = to.Service.Hostname
		if name.Port == 0 && len(to.Service.Ports) == 1 {
			name.Port = to.Service.Ports[0].Number
		}
	}
	name.Port = cmp.Or(name.Port, p.port)
	spec, found := p.Spec(to, name.Port, name.Subset)
	target := route.Target{Cluster: name.String(), Hash: spec.Balancer.GetConsistentHash(), Missing: !found}
	if _, noted := p.specs[target.Cluster]; found && !noted {
		p.specs[target.Cluster], p.named = spec, append(p.named, name)
	}
	return target
}

// httpRoutes are the Envoy routes of one object.
type httpRoutes struct {
	routes   []encodedRoute
	clusters []cluster.Name
}

type encodedRoute struct {
	asHost   []byte               // a virtual host that has this route and nothing else
	rule     *routemodel.HTTPRule // nil for a VirtualService's, which have no precedence but their order
	catchAll bool
	faulty   *routev3.Route // in place of asHost, if it cannot be encoded
}

func (g *Generator) compileHTTP(c *incr.Ctx, key routeKey) *httpRoutes {
	p, compiled := g.newCompiler(c, key), new(httpRoutes)
	add := func(rules []routemodel.HTTPRule, ranking *routemodel.HTTPRule) {
		for _, r := range route.HTTP(rules, p.context()) {
			asHost, err := proto.MarshalOptions{Deterministic: true}.Marshal(&routev3.VirtualHost{Routes: []*routev3.Route{r}})
			encoded := encodedRoute{asHost: asHost, rule: ranking, catchAll: route.CatchAll(r)}
			if err != nil {
				encoded.asHost, encoded.faulty = nil, r
			}
			compiled.routes = append(compiled.routes, encoded)
		}
	}
	rules := p.rules().HTTP
	if key.istio != nil {
		add(rules, nil)
	} else {
		for i := range rules {
			add(rules[i:i+1], &rules[i])
		}
	}
	compiled.clusters = p.named
	return compiled
}

// l4Routes are where one object sends connections.
type l4Routes struct{ routes []l4Route }

type l4Route struct {
	sni        []string // empty for all the route's hostnames
	forwarding listener.Forwarding
	clusters   []cluster.Name
}

func (g *Generator) compileL4(c *incr.Ctx, key routeKey) *l4Routes {
	p, compiled := g.newCompiler(c, key), new(l4Routes)
	all := p.rules()
	rules := slices.Clone(all.TLS)
	// Once Istio's server has ended TLS, what is left is TCP.
	if key.protocol == gateway.TCP || key.protocol == gateway.TLSTerminate && key.istio != nil {
		rules = slices.Clone(all.TCP)
	}
	for i := range rules {
		rules[i].Subnets = nil // every connection is addressed to the gateway itself
	}
	for _, r := range route.L4(rules, p.context()) {
		built := l4Route{sni: r.SNI, forwarding: listener.Forwarding{Targets: r.Targets, Connections: p.specs[r.Targets[0].Cluster].Connections}}
		for _, target := range r.Targets {
			if spec, found := p.specs[target.Cluster]; found {
				built.clusters = append(built.clusters, spec.Name)
				built.forwarding.Opaque = built.forwarding.Opaque || spec.AnnouncesHTTP()
			}
		}
		compiled.routes = append(compiled.routes, built)
	}
	return compiled
}
