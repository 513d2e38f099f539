package inspect

import (
	"cmp"
	"net/netip"
	"slices"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A served route does not name its rule, which would cost every proxy memory. So the rules that it can have come
// from are translated one by one, and compared with it.

// originsOf returns the origin of each route, or nil for one that has none. Rules with equal matches must be in the routes' order.
func originsOf(routes []served.Route, rules []routemodel.HTTPRule, proxyless bool) []*routemodel.Origin {
	keyOf := func(r *routev3.Route) string {
		written := proto.CloneOf(r.GetMatch())
		written.FilterState = nil                                              // by which a waypoint tells a namespace's callers
		match, _ := proto.MarshalOptions{Deterministic: true}.Marshal(written) // one that fails is not served
		return r.GetName() + "\x00" + string(match)
	}
	byKey := map[string][]*routemodel.Origin{}
	for i := range rules {
		for _, built := range translated(rules[i], proxyless) {
			byKey[keyOf(built)] = append(byKey[keyOf(built)], &rules[i].Origin)
		}
	}
	found := make([]*routemodel.Origin, len(routes))
	for i, r := range routes {
		if key := keyOf(r.Route); len(byKey[key]) > 0 {
			found[i], byKey[key] = byKey[key][0], byKey[key][1:]
		}
	}
	return found
}

// translated returns a rule's routes, without their clusters.
func translated(rule routemodel.HTTPRule, proxyless bool) []*routev3.Route {
	nowhere := func(routemodel.Destination) route.Target { return route.Target{} }
	return route.HTTP([]routemodel.HTTPRule{rule}, route.Context{Proxyless: proxyless, Destination: nowhere})
}

// originOfConnection returns that of the chain which takes a connection to some clusters, or nil.
func (r reader) originOfConnection(routes routemodel.Routes, client aggregate.Client, conn served.Connection, shares []served.Share) *routemodel.Origin {
	leadsTo := func(backend routemodel.Backend, share served.Share) bool {
		name, _ := cluster.ParseName(share.Cluster)
		service := r.Registry.ResolveTarget(r.ctx, backend.Destination.Host, client)
		return name.Subset == backend.Destination.Subset && (name.Hostname == backend.Destination.Host || service != nil && service.Hostname == name.Hostname)
	}
	for _, rule := range slices.Concat(routes.TLS, routes.TCP) {
		byName := len(rule.SNI) == 0 || conn.SNI != "" && slices.ContainsFunc(rule.SNI, func(name string) bool { return hostmatch.Covers(name, conn.SNI) })
		byAddress := len(rule.Subnets) == 0 || slices.ContainsFunc(rule.Subnets, func(p netip.Prefix) bool { return p.Bits() == 0 || p.Contains(conn.Address) })
		if byName && byAddress && slices.EqualFunc(rule.Backends, shares, leadsTo) {
			return &rule.Origin
		}
	}
	return nil
}

// addSelected appends those of some rules, which may be nil, that apply to a client. They then apply to any.
func addSelected(to *routemodel.Routes, all *routemodel.Routes, client routemodel.Client) {
	if all == nil {
		return
	}
	for _, rule := range all.HTTP {
		if rule.Client.Selects(client) {
			rule.Client = routemodel.Client{}
			to.HTTP = append(to.HTTP, rule)
		}
	}
	unselected := func(rule routemodel.L4Rule) bool { return !rule.Client.Selects(client) }
	to.TLS = append(to.TLS, slices.DeleteFunc(slices.Clone(all.TLS), unselected)...)
	to.TCP = append(to.TCP, slices.DeleteFunc(slices.Clone(all.TCP), unselected)...)
}

func (r reader) resolverOf(node proxy.Node) view.Resolver {
	if node.Kind.Standalone() {
		return r.Views().Resolver(r.ctx, r.Views().GatewayContextOf(r.ctx, &node).View)
	}
	client := cluster.Client{Families: node.Families(), NoSDS: node.NoSDS, Proxyless: node.Kind == proxy.Proxyless, Metrics: node.Metrics, HBONE: r.Tunnels.For(r.ctx, &node)}
	return r.Views().Resolver(r.ctx, r.Views().ContextOf(r.ctx, &node, client).View)
}

// routingsOf returns a client's for a name and for the wildcards over it, the closest first.
func (r reader) routingsOf(node proxy.Node, name string) (routings []view.Routing) {
	resolver := r.resolverOf(node)
	for _, hostname := range gateway.Covering(name) {
		if routing, found := resolver.RoutingOf(hostname); found {
			routings = append(routings, routing)
		}
	}
	return routings
}

// routesFor returns the rules from which the route of a step can have come.
func (n *namer) routesFor(in served.Step) (routes routemodel.Routes) {
	client := routemodel.Client{Port: in.Port, Namespace: n.peer.Ref.Namespace, Labels: n.peer.Labels}
	name := cmp.Or(in.SNI, n.dialled)
	if in.Host != nil {
		name = hostnameIn(in.Host.Name)
	}
	switch {
	case n.role == RoleGateway:
		return n.gatewayRoutes(in, client)
	case n.role == RoleWaypoint && n.service != nil:
		return n.rulesAtWaypoint(n.peer.node, n.service.Hostname, in.Port)
	case n.role != RoleClientSidecar:
		return routes
	}
	for _, routing := range n.routingsOf(n.peer.node, name) {
		if in.Host == nil || routing.Hostname == name {
			addSelected(&routes, routing.Routes, client)
		}
	}
	return routes
}

// serversFor returns a gateway's servers on a port of its pod that have a name, or with none all.
func (n *namer) serversFor(port uint16, name string) []gateway.Bound {
	return slices.DeleteFunc(slices.Clone(n.serversOf(n.peer.Workload)), func(server gateway.Bound) bool {
		return server.TargetPort != port || name != "" && closeness(server.Hostnames.Slice(), name) < 0
	})
}

// closeness is the length of the longest of some hostnames that covers a name, or negative.
func closeness(hostnames []string, name string) int {
	best := -1
	for _, hostname := range hostnames {
		if hostmatch.Covers(hostname, name) {
			best = max(best, len(hostname))
		}
	}
	return best
}

func (n *namer) gatewayRoutes(in served.Step, client routemodel.Client) (routes routemodel.Routes) {
	name := in.SNI
	if in.Host != nil {
		name = in.Host.Name
	}
	type candidate struct {
		attached
		closeness int
		port      uint16
	}
	var all []candidate
	servers := n.serversFor(in.Port, name)
	slices.SortStableFunc(servers, func(a, b gateway.Bound) int {
		return closeness(b.Hostnames.Slice(), name) - closeness(a.Hostnames.Slice(), name)
	})
	for i, server := range servers {
		for _, a := range n.attachedTo(server, client.Namespace) {
			// Istio merges the routes of one hostname. The Gateway API has those of the closest listener, for wider hostnames too.
			switch near := closeness(a.Hostnames, name); {
			case server.API == gateway.Istio && (in.Host == nil || slices.Contains(a.Hostnames, name)):
				all = append(all, candidate{a, 0, server.Port})
			case server.API == gateway.GatewayAPI && i == 0 && (near >= 0 || name == ""):
				all = append(all, candidate{a, near, server.Port})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int {
		return cmp.Or(b.closeness-a.closeness, a.created.Compare(b.created), a.Object.Compare(b.Object))
	})
	for _, c := range all {
		client.Port = c.port
		first := len(routes.HTTP)
		addSelected(&routes, c.rules(), client)
		// A VirtualService's rules after that are not served, and must not be taken for another's.
		if last := slices.IndexFunc(routes.HTTP[first:], takesAll); last >= 0 && servers[0].API == gateway.Istio {
			routes.HTTP = routes.HTTP[:first+last+1]
		}
	}
	return routes
}

func takesAll(rule routemodel.HTTPRule) bool {
	return slices.ContainsFunc(translated(rule, false), func(r *routev3.Route) bool { return route.CatchAll(r) && r.GetMatch().GetSafeRegex() == nil })
}
