package sidecar

import (
	"net/netip"
	"slices"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/lazy"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/xds"
)

// A rankedKey is the parts of a shared listener that may clash, and what else the listener depends on.
type rankedKey struct {
	defaultChains
	parts      pmap.Map[*listenerPart]
	allGuarded bool // no virtual host needs this listener once it has guards

	// Set only where a wildcard could match the names of Services.
	allParts  pmap.Map[*listenerPart]
	namespace string
}

// A rankedListener is a shared listener after precedence has settled those parts.
type rankedListener struct {
	listener *xds.Resource
	// routes is the listener's route configuration, if it has one, with the virtual hosts of those parts alone.
	routes *xds.Part
	// For a lazy sidecar, the same as separate resources.
	emptyRoutes *xds.Resource
	hosts       resources.List

	wholePort    *listenerPart  // the TCP port that takes the connections which nothing else does, or nil
	broadMatches []netip.Prefix // see guard.go
}

type rankedBuilder struct {
	*Generator
	rankedKey
	listeners *listener.Builder
	bestFirst []*listenerPart

	chains  []listener.Chain
	hosts   []*xds.Part
	names   []string        // the first domain of each of hosts
	domains map[string]bool // those taken so far
}

// buildRanked returns nil for a listener that would serve nothing.
func (g *Generator) buildRanked(c *incr.Ctx, key rankedKey) *rankedListener {
	b := rankedBuilder{Generator: g, rankedKey: key, listeners: g.listeners.With(key.own), bestFirst: rank(key.parts), domains: map[string]bool{}}
	for _, part := range b.bestFirst {
		b.chains = append(b.chains, part.chains...)
		if len(b.bestFirst) > 1 {
			b.chains = append(b.chains, part.nameChains...)
		}
		if part.host != nil && part.host.message != nil {
			b.addHost(part.host.message, part.host.part)
		}
	}
	if key.routes == "" && len(b.chains) == 0 {
		return nil
	}
	built := &rankedListener{broadMatches: b.broadMatches(), wholePort: b.wholePort()}
	b.guardNames(c)
	// HTTP detection is left out if a TCP service takes the whole port and every HTTP host has listeners on its own IPs.
	if built.wholePort == nil || !key.allGuarded {
		b.chains = append(b.chains, key.buildDefault(g.listeners)...)
	}
	built.listener = resources.Encode(key.socket.Name(), b.listeners.Outbound(key.socket, b.chains))
	switch {
	case key.routes == "":
	case key.own.OnDemand:
		built.emptyRoutes = resources.Encode(key.routes, listener.Routes(key.routes))
		for i, host := range b.hosts {
			built.hosts = append(built.hosts, lazy.VirtualHost(key.routes, b.names[i], host))
		}
	default:
		built.routes = xds.Join(append(b.hosts, resources.EncodePart(listener.Routes(key.routes))))
	}
	return built
}

// wholePort returns the part that gets the connections which no narrower chain takes, if that is a TCP port.
func (b *rankedBuilder) wholePort() *listenerPart {
	i := slices.IndexFunc(b.bestFirst, func(p *listenerPart) bool {
		return slices.ContainsFunc(p.chains, func(chain listener.Chain) bool { return chain.Match == listener.Match{} })
	})
	if i < 0 || b.bestFirst[i].wholePortTargets == nil {
		return nil
	}
	return b.bestFirst[i]
}

// rank returns the parts that count, the best first.
func rank(parts pmap.Map[*listenerPart]) (ranked []*listenerPart) {
	for _, part := range parts.All() {
		ranked = append(ranked, part)
	}
	slices.SortFunc(ranked, (*listenerPart).compare)
	if len(ranked) > 0 && ranked[0].kubernetes() && ranked[0].exclusive != nil {
		// The address is a Service's own, and a rival's narrower match would take some of its traffic.
		best := ranked[0]
		ranked = slices.DeleteFunc(ranked, func(p *listenerPart) bool { return p.exclusive != nil && p != best })
	}
	return ranked
}

// addHost adds a virtual host without the domains that a better one has: Envoy rejects a repeat.
// The part, which may be nil, is the host as it stands.
func (b *rankedBuilder) addHost(host *routev3.VirtualHost, part *xds.Part) {
	var free []string
	for _, domain := range host.GetDomains() {
		if !b.domains[domain] {
			b.domains[domain], free = true, append(free, domain)
		}
	}
	if len(free) == 0 {
		return
	}
	if part == nil || len(free) < len(host.GetDomains()) {
		host = proto.CloneOf(host)
		host.Domains = free
		part = encodeHost(host)
	}
	b.hosts, b.names = append(b.hosts, part), append(b.names, free[0])
}
