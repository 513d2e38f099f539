package inspect

import (
	"net/netip"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
)

// origins finds the rule behind a served route. A route does not name it, which would cost every proxy memory, so
// each rule is translated by itself and compared with what is served.
type origins struct {
	views    *view.Views    // only for Router, which reads nothing that changes
	routings []view.Routing // of a name and of the wildcards over it, the closest first
}

// router returns one whose rules the caller sets.
func (o origins) router(routing view.Routing, port uint16) view.Router {
	routing.Target = view.Destination{} // so that there is no default route
	return o.views.Router(&routing, port)
}

// ofRequests returns the origin of each route of a virtual host, or nil for one that has none.
func (o origins) ofRequests(host served.VirtualHost, port uint16) []*routemodel.Origin {
	found := make([]*routemodel.Origin, len(host.Routes))
	i := slices.IndexFunc(o.routings, func(r view.Routing) bool { return r.Hostname+":"+strconv.Itoa(int(port)) == host.Name })
	if i < 0 || o.routings[i].Routes == nil {
		return found
	}
	router, rules, next := o.router(o.routings[i], port), o.routings[i].Routes.HTTP, 0
	for j := range rules {
		router.Routes = &routemodel.Routes{HTTP: rules[j : j+1]}
		for _, built := range router.HTTPRoutes() {
			if next < len(found) && proto.Equal(built, host.Routes[next].Route) {
				found[next] = &rules[j].Origin
				next++
			}
		}
	}
	return found
}

// l4Rules returns the rules that may take a connection.
func (o origins) l4Rules(conn served.Connection) []routemodel.L4Rule {
	switch {
	case len(o.routings) == 0 || o.routings[0].Routes == nil:
		return nil
	case conn.SNI != "":
		return o.routings[0].Routes.TLS
	}
	return o.routings[0].Routes.TCP
}

// ofConnection returns the origin of the chain that takes a connection to some clusters, or nil.
func (o origins) ofConnection(conn served.Connection, shares []served.Share) *routemodel.Origin {
	rules := o.l4Rules(conn)
	if len(rules) == 0 {
		return nil
	}
	router := o.router(o.routings[0], conn.Port)
	for i := range rules {
		router.Routes = &routemodel.Routes{TCP: rules[i : i+1]}
		for _, built := range router.L4Routes() {
			byName := len(built.SNI) == 0 || slices.ContainsFunc(built.SNI, func(name string) bool { return hostmatch.Covers(name, conn.SNI) })
			byAddress := len(built.Subnets) == 0 || slices.ContainsFunc(built.Subnets, func(p netip.Prefix) bool { return p.Bits() == 0 || p.Contains(conn.Address) })
			if byName && byAddress && slices.EqualFunc(built.Targets, shares, func(t route.WeightedTarget, s served.Share) bool { return t.Cluster == s.Cluster }) {
				return &rules[i].Origin
			}
		}
	}
	return nil
}
