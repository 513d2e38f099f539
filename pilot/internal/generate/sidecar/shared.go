package sidecar

import (
	"slices"
	"strconv"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/lazy"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/xds"
)

// A sharedListener is one that several hosts have a part in, such as that of port 80.
type sharedListener struct {
	listener, routes *xds.Resource
	hosts            resources.List // for a lazy sidecar, those that have been ranked and that of unknown hosts
	guards           []guardKey
}

func (l sharedListener) equal(other sharedListener) bool {
	return l.listener.Equal(other.listener) && l.routes.Equal(other.routes) && l.hosts.Equal(other.hosts) && slices.Equal(l.guards, other.guards)
}

type sharedSets struct {
	listeners, routes, hosts xds.Set
	guards                   pmap.Map[[]guardKey] // by listener
}

func (g *Generator) newSharedFold() *incr.Fold[*sidecarView, *listenerGroup, sharedListener, sharedSets] {
	return incr.NewFold(g.Graph, incr.FoldSpec[*sidecarView, *listenerGroup, sharedListener, sharedSets]{
		Items: func(c *incr.Ctx, v *sidecarView) []pmap.Map[*listenerGroup] {
			return []pmap.Map[*listenerGroup]{g.hostnames.Get(c, v.View, v.traits).shared}
		},
		Map:   g.buildShared,
		Equal: sharedListener.equal,
		Reducer: func(*sidecarView) func([]incr.Delta[sharedListener]) sharedSets {
			var listeners, routes, hosts resources.Counted
			var guards pmap.Editor[[]guardKey]
			return func(deltas []incr.Delta[sharedListener]) sharedSets {
				listeners = resources.Update(listeners, deltas, func(l sharedListener) resources.List { return resources.Optional(l.listener) })
				routes = resources.Update(routes, deltas, func(l sharedListener) resources.List { return resources.Optional(l.routes) })
				hosts = resources.Update(hosts, deltas, func(l sharedListener) resources.List { return l.hosts })
				for _, d := range deltas {
					if len(d.New.guards) == 0 {
						guards.Delete(d.ID)
					} else {
						guards.Set(d.ID, d.New.guards)
					}
				}
				return sharedSets{listeners.Set, routes.Set, hosts.Set, guards.Map()}
			}
		},
	})
}

// defaultChains say what a shared listener does with the connections that no host's chain takes.
type defaultChains struct {
	socket       listener.Socket
	routes       string // the name of its route configuration, if it speaks HTTP
	registryOnly bool
	own          listener.Workload
}

// buildDefault routes HTTP by name, and takes anything else for unknown.
func (f defaultChains) buildDefault(b *listener.Builder) []listener.Chain {
	b = b.With(f.own)
	chains := []listener.Chain{{Filters: b.Unknown(f.registryOnly)}}
	if f.routes != "" {
		chains = append(chains, listener.Chain{Match: listener.Match{HTTP: true}, Filters: b.HTTP(f.socket.Name(), f.routes), ByDestination: true})
	}
	return chains
}

func (g *Generator) buildShared(c *incr.Ctx, v *sidecarView, _ string, group *listenerGroup) sharedListener {
	key := rankedKey{defaultChains: defaultChains{socket: group.socket, registryOnly: v.Scope.RegistryOnly, own: v.own}, parts: group.ranked}
	key.allGuarded = group.unguarded == 0
	if group.speakingHTTP > 0 {
		key.routes = v.routesName(v.Client.Families, group.socket)
	}
	if group.coveringNames > 0 {
		key.allParts, key.namespace = group.parts, v.Namespace
	}
	ranked := g.ranked.Get(c, key)
	if ranked == nil {
		return sharedListener{}
	}
	shared := sharedListener{listener: ranked.listener}
	for _, subnet := range ranked.broadMatches {
		shared.guards = append(shared.guards, guardKey{key.defaultChains, subnet, v.Client.Families, v.Topology.Cluster})
	}
	if key.routes == "" {
		return shared
	}
	unknown := g.unknownHosts.Get(c, unknownKey{group.podRoutes, ranked.wholePort, key.registryOnly, v.lazy()})
	if v.lazy() {
		shared.routes, shared.hosts = ranked.emptyRoutes, append(slices.Clip(ranked.hosts), lazy.VirtualHost(key.routes, "*", unknown))
		return shared
	}
	parts := make([]*xds.Part, 0, group.hosts.Len()+2)
	for _, bucket := range group.hosts.All() {
		parts = append(parts, bucket.joined)
	}
	shared.routes = xds.Assemble(xds.RouteType, key.routes, append(parts, ranked.routes, unknown))
	return shared
}

// routesName is the port's number, as in Istio, unless a Sidecar has put the listener elsewhere.
func (t traits) routesName(families proxy.Families, at listener.Socket) string {
	usual := listener.Loopback(families, at.Port)
	if t.redirected {
		usual = listener.Wildcard(families, at.Port)
	}
	if at.Address == usual.Address {
		return strconv.Itoa(int(at.Port))
	}
	return at.Name()
}
