package gateway

import (
	"cmp"
	"net/http"
	"slices"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/xds"
)

// A virtualHost is one hostname's part of a route table. The zero virtualHost is none.
type virtualHost struct {
	part     *xds.Part
	clusters []cluster.Name // some perhaps twice
}

// A hostBuilder collects the routes of one virtual host.
type hostBuilder struct {
	*Generator
	ctx      *incr.Ctx
	table    tableKey
	host     *routev3.VirtualHost
	routes   []encodedRoute
	clusters []cluster.Name
}

func (g *Generator) buildVirtualHost(c *incr.Ctx, key tableKey, hostname string, servers hostServers) virtualHost {
	b := &hostBuilder{Generator: g, ctx: c, table: key, host: &routev3.VirtualHost{Name: hostname, Domains: []string{hostname}}}
	build := b.isolate
	if key.gatewayLabel == "" {
		build = b.merge
	}
	if !build(hostname, servers) {
		return virtualHost{}
	}
	// The routes are encoded already, and protobuf reads messages end to end as their merger.
	var encoded []byte
	for _, r := range b.routes {
		encoded = append(encoded, r.asHost...)
		if r.faulty != nil {
			b.host.Routes = append(b.host.Routes, r.faulty) // so that the host fails, and is reported
		}
	}
	if key.externalAuthorization {
		encoded = append(encoded, notFound...)
	}
	b.host.ProtoReflect().SetUnknown(encoded)
	return virtualHost{resources.EncodePart(&routev3.RouteConfiguration{VirtualHosts: []*routev3.VirtualHost{b.host}}), b.clusters}
}

// notFound is a virtual host's last route where a provider must be asked. Envoy asks none about a
// request without a route, yet that request can get one later, once its token has been verified.
var notFound = typed.Any(&routev3.VirtualHost{Routes: []*routev3.Route{{
	Name:   "not-found",
	Match:  &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Prefix{}},
	Action: &routev3.Route_DirectResponse{DirectResponse: &routev3.DirectResponseAction{Status: http.StatusNotFound}},
}}}).GetValue()

func (b *hostBuilder) add(key routeKey) {
	compiled := b.httpRoutes.Get(b.ctx, key)
	b.routes, b.clusters = append(b.routes, compiled.routes...), append(b.clusters, compiled.clusters...)
}

// merge builds one of Istio's hosts: the VirtualServices of all its servers, the oldest first, but
// with the rules that take every request last. It reports whether there is such a host.
func (b *hostBuilder) merge(_ string, servers hostServers) bool {
	var keys []routeKey
	for _, share := range servers.All() {
		server := share.server.Value()
		if server.RedirectToHTTPS {
			b.host.RequireTls = routev3.VirtualHost_ALL
		}
		for _, o := range share.routes.All() {
			keys = append(keys, routeKeyOf(b.table.view, server.Server, o))
		}
	}
	slices.SortFunc(keys, func(a, b routeKey) int {
		return cmp.Or(a.compare(b.routeObject), cmp.Compare(a.gateway, b.gateway), cmp.Compare(a.port, b.port))
	})
	for _, key := range slices.Compact(keys) {
		b.add(key)
	}
	specific := slices.DeleteFunc(slices.Clone(b.routes), func(r encodedRoute) bool { return r.catchAll })
	b.routes = slices.Concat(specific, slices.DeleteFunc(b.routes, func(r encodedRoute) bool { return !r.catchAll }))
	return len(b.routes) > 0 || b.host.GetRequireTls() == routev3.VirtualHost_ALL
}

var misdirected = &routev3.Route{
	Name:   "misdirected",
	Match:  &routev3.RouteMatch{PathSpecifier: &routev3.RouteMatch_Prefix{Prefix: "/"}},
	Action: &routev3.Route_DirectResponse{DirectResponse: &routev3.DirectResponseAction{Status: http.StatusMisdirectedRequest}},
}

// isolate builds one of the Gateway API's hosts. It belongs to the server that names it most closely,
// and has that server's routes for it and then for each wider hostname. It reports whether there is
// such a host.
func (b *hostBuilder) isolate(hostname string, servers hostServers) bool {
	levels := []hostServers{servers}
	owner, found := declarer(servers)
	for _, wider := range gateway.Covering(hostname)[1:] {
		if found {
			break
		}
		levels = append(levels, b.hostIndex.Get(b.ctx, b.table, wider))
		owner, found = declarer(levels[len(levels)-1])
	}
	if !found || !servers.Has(owner.String()) {
		return false
	}
	if owner.misdirected {
		b.host.Routes = []*routev3.Route{misdirected}
		return true
	}
	added := map[routeObject]bool{}
	for _, level := range levels {
		share, _ := level.Get(owner.String())
		first := len(b.routes)
		for _, o := range share.routes.All() {
			if !added[o] {
				added[o] = true
				b.add(routeKeyOf(b.table.view, owner.Server, o))
			}
		}
		slices.SortStableFunc(b.routes[first:], func(x, y encodedRoute) int { return routemodel.Compare(*x.rule, *y.rule) })
	}
	return true
}

// declarer returns the server whose own hostname this is. The Gateway API accepts only one.
func declarer(servers hostServers) (routedServer, bool) {
	for _, share := range servers.All() {
		if share.declared {
			return share.server.Value(), true
		}
	}
	return routedServer{}, false
}
