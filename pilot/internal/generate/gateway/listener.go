package gateway

import (
	"maps"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/xds"
)

// portResources are a listener, and what its chains refer to.
type portResources struct {
	listener *xds.Resource
	secrets  resources.List
	clusters []cluster.Name
}

func (r portResources) equal(other portResources) bool {
	return r.listener.Equal(other.listener) && r.secrets.Equal(other.secrets) && slices.Equal(r.clusters, other.clusters)
}

type listenerSets struct {
	listeners, secrets xds.Set
	clusters           clusterNames
}

func (g *Generator) newListenerFold() *incr.Fold[listenerKey, port, portResources, listenerSets] {
	return incr.NewFold(g.Graph, incr.FoldSpec[listenerKey, port, portResources, listenerSets]{
		Items: func(c *incr.Ctx, key listenerKey) []pmap.Map[port] {
			return []pmap.Map[port]{g.layouts.Get(c, key.site).ports}
		},
		Map:   g.buildListener,
		Equal: portResources.equal,
		Reducer: func(listenerKey) func([]incr.Delta[portResources]) listenerSets {
			var (
				listeners, secrets resources.Counted
				clusters           clusterCount
			)
			return func(deltas []incr.Delta[portResources]) listenerSets {
				listeners = resources.Update(listeners, deltas, func(r portResources) resources.List { return resources.Optional(r.listener) })
				secrets = resources.Update(secrets, deltas, func(r portResources) resources.List { return r.secrets })
				for _, d := range deltas {
					clusters.replace(d.Old.clusters, d.New.clusters)
				}
				return listenerSets{listeners.Set, secrets.Set, clusters.names()}
			}
		},
	})
}

func (g *Generator) buildListener(c *incr.Ctx, key listenerKey, name string, p port) (r portResources) {
	servers := p.servers.Slice()
	if servers[0].Protocol == gateway.HTTP { // they share one chain
		servers[0].GRPCWeb = slices.ContainsFunc(servers, func(s gateway.Bound) bool { return s.GRPCWeb })
		servers = servers[:1]
	}
	names := newServerNames(servers)
	for _, server := range servers {
		built := g.chains.Get(c, chainKey{server, key.chainContext, key.view, p.socket})
		r.secrets = append(r.secrets, built.secrets...)
		for _, chain := range built.chains {
			names.offer(server, chain)
		}
	}
	parts := []*xds.Part{resources.EncodePart(g.builder.Gateway(p.socket, servers[0].Protocol.HasSNI()))}
	for _, serverName := range slices.Sorted(maps.Keys(names.chains)) {
		chain := names.chains[serverName]
		parts, r.clusters = append(parts, chain.part), slices.AppendSeq(r.clusters, chain.clusters.All())
	}
	r.listener = xds.Assemble(xds.ListenerType, name, parts)
	return r
}

// serverNames gives each server name of a port to one chain: Envoy rejects a listener that repeats one.
type serverNames struct {
	// owners are the servers that have a name to themselves. Istio's passthrough servers have none.
	owners map[string]gateway.ServerID
	chains map[string]chain
}

func newServerNames(servers []gateway.Bound) serverNames {
	names := serverNames{map[string]gateway.ServerID{}, map[string]chain{}}
	for _, server := range slices.Backward(servers) {
		if server.Protocol.Terminates() || server.Protocol == gateway.TLSPassthrough && server.API == gateway.GatewayAPI {
			for hostname := range server.Hostnames.All() {
				names.owners[hostname] = server.ServerID
			}
		}
	}
	return names
}

func (n serverNames) offer(server gateway.Bound, offered chain) {
	covering := []string{offered.name}
	if server.API == gateway.GatewayAPI {
		covering = gateway.Covering(offered.name)
	}
	for _, hostname := range covering {
		if owner, owned := n.owners[hostname]; owned {
			if owner != server.ServerID {
				return
			}
			break
		}
	}
	held, taken := n.chains[offered.name]
	routed := offered.route != routeObject{}
	if !taken || routed && (held.route == routeObject{} || offered.route.compare(held.route) < 0) {
		n.chains[offered.name] = offered
	}
}
