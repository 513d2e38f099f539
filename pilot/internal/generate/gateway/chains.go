package gateway

import (
	"slices"

	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/secret"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/xds"
)

// A chainKey is a server with all that its filter chains depend on.
type chainKey struct {
	gateway.Bound
	chainContext
	view   *view.View
	socket listener.Socket
}

// serverChains are one server's share of a listener.
type serverChains struct {
	chains  []chain
	secrets resources.List
}

func (s serverChains) equal(other serverChains) bool {
	return s.secrets.Equal(other.secrets) && slices.EqualFunc(s.chains, other.chains, func(a, b chain) bool {
		return a.name == b.name && a.route == b.route && a.clusters == b.clusters && a.part.Equal(b.part)
	})
}

// A chain takes the connections for one server name, or for several that are its server's own.
type chain struct {
	name     string      // the first of them
	route    routeObject // zero for a chain that is the server's own
	part     *xds.Part
	clusters intern.List[cluster.Name]
}

func (k chainKey) edge() listener.Edge {
	return listener.Edge{Guards: listener.Guards{Policies: k.policies.Slice(), Tokens: k.tokens.Slice()}, TrustedProxies: k.trustedProxies}
}

func (g *Generator) buildChains(c *incr.Ctx, key chainKey) serverChains {
	secrets, usable := g.Secrets(c, key.holder, secret.OfServer(key.Server).Refs())
	switch {
	case key.Protocol == gateway.HTTP:
		return serverChains{chains: []chain{g.chain(key, nil, g.httpFilters(key))}}
	case key.Broken || !usable || key.view.Client.NoSDS && mtls.NeedsAgent(key.Server):
		return serverChains{chains: g.ownChains(key, nil)}
	case key.Protocol == gateway.HTTPS:
		return serverChains{g.ownChains(key, g.httpFilters(key)), secrets}
	}
	return serverChains{g.routedChains(c, key), secrets}
}

func (g *Generator) httpFilters(key chainKey) listener.Filters {
	return g.builder.With(key.own).GatewayHTTP(key.edge(), key.socket, tableName(key.Bound), key.GRPCWeb)
}

// chain encodes one for some server names, or without any for all.
func (g *Generator) chain(key chainKey, names []string, filters listener.Filters) chain {
	built := chain{name: gateway.AnyHost}
	if len(names) > 0 {
		built.name = names[0]
	}
	if built.name == gateway.AnyHost {
		names = nil
	}
	built.part = resources.EncodePart(&listenerv3.Listener{FilterChains: []*listenerv3.FilterChain{g.builder.GatewayChain(key.Server, names, filters)}})
	return built
}

// ownChains returns those for a server's own hostnames. Without filters they close their
// connections, which would otherwise reach the server of a wider hostname.
func (g *Generator) ownChains(key chainKey, filters listener.Filters) (chains []chain) {
	if !key.Protocol.HasSNI() {
		return nil
	}
	// Istio's passthrough servers may repeat the hostnames of others, so each is settled by itself.
	names := key.Hostnames.Slice()
	if key.Protocol == gateway.TLSPassthrough {
		for _, name := range names {
			chains = append(chains, g.chain(key, []string{name}, filters))
		}
		return chains
	}
	if slices.Contains(names, gateway.AnyHost) {
		chains = append(chains, g.chain(key, nil, filters))
		names = slices.DeleteFunc(names, func(name string) bool { return name == gateway.AnyHost })
	}
	if len(names) > 0 {
		chains = append(chains, g.chain(key, names, filters))
	}
	return chains
}

// routedChains returns those of a server that routes connections. For each server name, the oldest route decides.
func (g *Generator) routedChains(c *incr.Ctx, key chainKey) (chains []chain) {
	hostnames := map[routeObject][]string{}
	var objects []routeObject
	for hostname, routes := range g.routesOf(c, key.view.Namespace, key.Server).All() {
		for _, o := range routes.All() {
			if hostnames[o] == nil {
				objects = append(objects, o)
			}
			hostnames[o] = append(hostnames[o], hostname)
		}
	}
	slices.SortFunc(objects, routeObject.compare)

	taken := map[string]bool{}
	for _, o := range objects {
		for _, r := range g.l4Routes.Get(c, routeKeyOf(key.view, key.Server, o)).routes {
			filters, clusters := g.builder.With(key.own).GatewayTCP(key.edge(), r.forwarding), intern.Of(r.clusters)
			if key.Protocol == gateway.TCP || key.Protocol == gateway.TLSTerminate && key.API == gateway.Istio {
				return g.wholeServer(key, filters, clusters)
			}
			names := hostnames[o]
			if o.istio != nil {
				names = gateway.Admitted(key.Scopes, o.istio.Namespace, r.sni)
			}
			for _, name := range names {
				if !taken[name] && gateway.IsServerName(name) {
					built := g.chain(key, []string{name}, filters)
					built.route, built.clusters = o, clusters
					taken[name], chains = true, append(chains, built)
				}
			}
		}
	}
	return append(chains, g.ownChains(key, nil)...)
}

// wholeServer returns the chains of a server all of whose connections go the same way.
func (g *Generator) wholeServer(key chainKey, filters listener.Filters, clusters intern.List[cluster.Name]) []chain {
	chains := g.ownChains(key, filters)
	if key.Protocol == gateway.TCP {
		chains = []chain{g.chain(key, nil, filters)}
	}
	for i := range chains {
		chains[i].clusters = clusters
	}
	return chains
}
