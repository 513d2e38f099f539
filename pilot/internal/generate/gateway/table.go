package gateway

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/xds"
)

type tableKey struct {
	site
	name string
}

// serverRoutes are one server's share of a route table.
type serverRoutes struct {
	server   tableServer
	routes   routesByHost
	declared pmap.Map[bool] // its own hostnames, which it has a share in even without routes
}

func hostnameSet(_ *incr.Ctx, hostnames intern.List[string]) pmap.Map[bool] {
	var set pmap.Editor[bool]
	for hostname := range hostnames.All() {
		set.Set(hostname, true)
	}
	return set.Map()
}

// A hostServer is one server's share of one hostname.
type hostServer struct {
	server   tableServer
	routes   pmap.Map[routeObject]
	declared bool
}

// hostServers are the servers that have a share in a hostname.
type hostServers = pmap.Map[hostServer]

// newHostFold returns the fold that sorts the routes of a table's servers by hostname.
func (g *Generator) newHostFold() *incr.Fold[tableKey, tableServer, serverRoutes, pmap.Map[hostServers]] {
	return incr.NewFold(g.Graph, incr.FoldSpec[tableKey, tableServer, serverRoutes, pmap.Map[hostServers]]{
		Items: func(c *incr.Ctx, key tableKey) []pmap.Map[tableServer] {
			return []pmap.Map[tableServer]{g.layouts.Get(c, key.site).tables[key.name]}
		},
		Map: func(c *incr.Ctx, key tableKey, _ string, server tableServer) serverRoutes {
			share := serverRoutes{server: server, declared: g.hostnameSets.Get(c, server.Value().Hostnames)}
			if !server.Value().misdirected {
				share.routes = g.routesOf(c, key.view.Namespace, server.Value().Server)
			}
			return share
		},
		Equal: incr.Same[serverRoutes],
		Reducer: func(tableKey) func([]incr.Delta[serverRoutes]) pmap.Map[hostServers] {
			var hosts incr.Groups[hostServer]
			return func(deltas []incr.Delta[serverRoutes]) pmap.Map[hostServers] {
				for _, d := range deltas {
					moveServer(&hosts, d)
				}
				return hosts.Map()
			}
		},
	})
}

func moveServer(hosts *incr.Groups[hostServer], d incr.Delta[serverRoutes]) {
	var changed []string
	if d.Old.server != d.New.server {
		for _, share := range []serverRoutes{d.Old, d.New} {
			changed = slices.AppendSeq(slices.AppendSeq(changed, share.declared.Keys()), share.routes.Keys())
		}
	} else {
		for change := range pmap.Diff(d.Old.routes, d.New.routes) {
			changed = append(changed, change.Key)
		}
	}
	for _, hostname := range changed {
		routes, routed := d.New.routes.Get(hostname)
		share := hostServer{d.New.server, routes, d.New.declared.Has(hostname)}
		if routed || share.declared {
			hosts.Move(d.ID, share, nil, []string{hostname})
		} else {
			hosts.Move(d.ID, hostServer{}, []string{hostname}, nil)
		}
	}
}

// A routeTable is a route configuration, with the clusters that it names.
type routeTable struct {
	resource *xds.Resource
	clusters clusterNames
}

func (g *Generator) newVirtualHostFold() *incr.Fold[tableKey, hostServers, virtualHost, routeTable] {
	return incr.NewFold(g.Graph, incr.FoldSpec[tableKey, hostServers, virtualHost, routeTable]{
		Items: func(c *incr.Ctx, key tableKey) []pmap.Map[hostServers] {
			return []pmap.Map[hostServers]{g.hosts.Get(c, key)}
		},
		Map:   g.buildVirtualHost,
		Equal: func(a, b virtualHost) bool { return a.part.Equal(b.part) && slices.Equal(a.clusters, b.clusters) },
		Reducer: func(key tableKey) func([]incr.Delta[virtualHost]) routeTable {
			var (
				parts    resources.Parts
				clusters clusterCount
			)
			parts.Set("", resources.EncodePart(listener.Routes(key.name))) // no hostname is empty
			return func(deltas []incr.Delta[virtualHost]) routeTable {
				for _, d := range deltas {
					parts.Set(d.ID, d.New.part)
					clusters.replace(d.Old.clusters, d.New.clusters)
				}
				return routeTable{parts.Assemble(xds.RouteType, key.name), clusters.names()}
			}
		},
	})
}

// routeTables are all those of a site.
type routeTables struct {
	routes   xds.Set
	clusters clusterNames
}

func (g *Generator) newTableFold() *incr.Fold[site, bool, routeTable, routeTables] {
	return incr.NewFold(g.Graph, incr.FoldSpec[site, bool, routeTable, routeTables]{
		Items: func(c *incr.Ctx, s site) []pmap.Map[bool] { return []pmap.Map[bool]{g.layouts.Get(c, s).names} },
		Map: func(c *incr.Ctx, s site, name string, _ bool) routeTable {
			return g.virtualHosts.Get(c, tableKey{s, name})
		},
		Equal: func(a, b routeTable) bool { return a.resource.Equal(b.resource) && a.clusters == b.clusters },
		Reducer: func(site) func([]incr.Delta[routeTable]) routeTables {
			var (
				routes   resources.Counted
				clusters clusterCount
			)
			return func(deltas []incr.Delta[routeTable]) routeTables {
				routes = resources.Update(routes, deltas, func(t routeTable) resources.List { return resources.Optional(t.resource) })
				for _, d := range deltas {
					clusters.follow(d.Old.clusters, d.New.clusters)
				}
				return routeTables{routes.Set, clusters.names()}
			}
		},
	})
}
