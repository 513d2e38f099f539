package inspect

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/internal/ambientapi"
	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// A Route is what the client's proxy does with some of the traffic to one port. The first that matches decides.
type Route struct {
	Port     uint16             `json:"port"`
	Match    string             `json:"match"`
	Origin   *routemodel.Origin `json:"origin,omitempty"` // nil for a route that no rule gives
	Answer   string             `json:"answer,omitempty"` // set if the proxy forwards nothing
	Effects  []string           `json:"effects,omitempty"`
	Backends []Backend          `json:"backends,omitempty"`

	failure string // what the client sees if a backend has no endpoint
	missing string // and if the proxy has no such cluster
}

// A Backend gets a share of a route's traffic.
type Backend struct {
	Cluster string  `json:"cluster"`
	Name    string  `json:"name"` // of the host, port and subset
	Percent float64 `json:"percent"`
	Outcome string  `json:"outcome"`
	Fails   bool    `json:"fails,omitempty"`
}

// traffic follows a client's connections through the config that its proxy is served.
type traffic struct {
	reader
	*peer
	client   aggregate.Client
	name     string             // that the client asks for
	service  *aggregate.Service // whose ports and addresses it dials; may be nil
	dialled  map[uint16]dial
	routings []view.Routing // of the name and of the wildcards over it, the closest first

	config   served.Config
	routes   []Route
	clusters map[string]*served.Cluster // those that the routes lead to; nil for one that the proxy lacks
}

// A dial is how the client connects to a port.
type dial struct {
	address  netip.Addr // invalid if the mesh does not know it
	protocol registry.Protocol
}

func (t *traffic) follow() {
	t.clusters = map[string]*served.Cluster{}
	switch t.node.Kind {
	case proxy.Ztunnel:
		t.throughZtunnel()
		return
	case proxy.Proxyless:
		t.throughGRPC()
	case proxy.Sidecar, proxy.Waypoint:
		t.throughEnvoy()
	}
	for _, name := range t.clusterNames() {
		t.clusters[name] = t.config.Cluster(name)
	}
}

func (t *traffic) ports() []aggregate.Port {
	if t.service == nil {
		return nil
	}
	return t.service.Ports
}

// clusterNames returns those of the routes' backends, once each.
func (t *traffic) clusterNames() (names []string) {
	seen := map[string]bool{}
	for _, r := range t.routes {
		for _, backend := range r.Backends {
			if !seen[backend.Cluster] {
				seen[backend.Cluster], names = true, append(names, backend.Cluster)
			}
		}
	}
	return names
}

func (t *traffic) throughEnvoy() {
	if t.service == nil && len(t.routings) == 0 {
		return
	}
	t.config.Snapshot = t.Snapshot(t.ctx, t.node, nil)
	for _, port := range t.ports() {
		protocol := t.dialled[port.Number].protocol
		conn := served.Connection{Address: t.dialled[port.Number].address, Port: port.Number}
		var requests, connections []Route
		if protocol.IsHTTP() || protocol == registry.ProtocolAuto {
			requests = t.routesOf(conn.WithHTTP(), "any request")
		}
		if protocol == registry.ProtocolTLS {
			conn.SNI = t.name
		}
		if !protocol.IsHTTP() {
			connections = t.connectionRoutes(conn)
		}
		if len(requests) == 1 && len(connections) == 1 && requests[0].Origin == nil && slices.Equal(requests[0].Backends, connections[0].Backends) {
			requests = nil // it makes no difference what the client speaks
		} else if len(requests) > 0 && len(connections) > 0 {
			connections[len(connections)-1].Match += " but HTTP"
		}
		t.routes = slices.Concat(t.routes, requests, connections)
	}

	// A VirtualService also routes its hosts by name on some ports that they do not declare.
	if t.node.Kind == proxy.Waypoint || !slices.ContainsFunc(t.routings, func(r view.Routing) bool { return r.VirtualService != nil }) {
		return
	}
	for _, name := range t.config.Names(xds.RouteType) {
		if port, err := strconv.ParseUint(name, 10, 16); err == nil && (t.service == nil || t.service.Port(uint16(port)) == nil) {
			if routes := t.routesOf(served.Connection{Port: uint16(port)}.WithHTTP(), ""); slices.ContainsFunc(routes, t.isNewRule) {
				t.routes = append(t.routes, routes...)
			}
		}
	}
}

// isNewRule reports whether a route is from a rule that the service's own ports have not shown.
func (t *traffic) isNewRule(r Route) bool {
	return r.Origin != nil && (t.service == nil || !slices.ContainsFunc(t.routes, func(shown Route) bool { return shown.Origin != nil && *shown.Origin == *r.Origin }))
}

// connectionRoutes returns the route of a connection that is not HTTP, after those that differ for another server
// name or address of the same host.
func (t *traffic) connectionRoutes(usual served.Connection) (routes []Route) {
	rest := t.routesOf(usual, "any connection")
	add := func(conn served.Connection, match string) {
		for _, r := range t.routesOf(conn, match) {
			if r.Origin != nil && !slices.Equal(r.Backends, rest[0].Backends) && !slices.ContainsFunc(routes, func(other Route) bool { return other.Match == match }) {
				routes = append(routes, r)
			}
		}
	}
	written := t.rulesOn(usual.Port, "")
	rules := written.TCP
	if usual.SNI != "" {
		rules = written.TLS
	}
	for _, rule := range rules {
		for _, name := range rule.SNI {
			if name != t.name && hostmatch.Covers(t.name, name) {
				add(served.Connection{Address: usual.Address, Port: usual.Port, SNI: name}, "server name "+name)
			}
		}
		for _, subnet := range rule.Subnets {
			ranges := t.service.Port(usual.Port).Addresses
			if len(ranges) == 0 || slices.ContainsFunc(ranges, subnet.Overlaps) {
				add(served.Connection{Address: subnet.Addr(), Port: usual.Port, SNI: usual.SNI}, "to "+subnet.String())
			}
		}
	}
	return append(routes, rest...)
}

// routesOf returns at least one route. The match describes the connection, in case the proxy does not look inside it.
func (t *traffic) routesOf(conn served.Connection, match string) []Route {
	chain := t.config.ChainFor(conn)
	if t.node.Kind == proxy.Waypoint {
		chain = t.config.ChainAt(nameAtWaypoint(t.service.Hostname, conn.Port), conn)
	}
	if chain.Routes != "" {
		return t.requestRoutes(chain, conn.Port)
	}
	const closed = "the connection is closed"
	r := Route{Port: conn.Port, Match: match, Origin: t.originOfConnection(t.rulesOn(conn.Port, ""), t.client, conn, chain.Shares), Backends: backendsOf(chain.Shares), failure: closed, missing: closed}
	if len(chain.Shares) == 0 {
		r.Answer = closed
	}
	return []Route{r}
}

// rulesOn returns the client's on a port: those of a virtual host or, with no name, those of the closest routing.
func (t *traffic) rulesOn(port uint16, virtualHost string) (routes routemodel.Routes) {
	if t.node.Kind == proxy.Waypoint {
		return t.rulesAtWaypoint(t.node, t.service.Hostname, port)
	}
	i := slices.IndexFunc(t.routings, func(r view.Routing) bool { return virtualHost == "" || r.Hostname == hostnameIn(virtualHost) })
	if i >= 0 {
		addSelected(&routes, t.routings[i].Routes, routemodel.Client{Port: port, Namespace: t.Ref.Namespace, Labels: t.Labels})
	}
	return routes
}

func (t *traffic) requestRoutes(chain served.Chain, port uint16) (routes []Route) {
	host := t.config.VirtualHostFor(chain, t.name)
	origins := originsOf(host.Routes, t.rulesOn(port, cmp.Or(host.Name, "-")).HTTP, t.node.Kind == proxy.Proxyless)
	for i, in := range host.Routes {
		if origins[i] == nil && route.IsStandby(in.Route) {
			continue
		}
		r := Route{Port: port, Match: in.Condition(), Origin: origins[i], Answer: in.Answer(), Effects: in.Effects(), Backends: backendsOf(in.Shares())}
		r.failure, r.missing = "fails with 503", "fails with "+strconv.Itoa(in.MissingClusterStatus())
		if t.node.Kind == proxy.Proxyless {
			r.failure, r.missing = "fails", "fails"
		}
		if routes = append(routes, r); route.CatchAll(in.Route) && len(in.GetMatch().GetFilterState()) == 0 {
			return routes
		}
	}
	rest := Route{Port: port, Match: "any other request", Answer: "answers 404"}
	if t.node.Kind == proxy.Proxyless {
		rest.Answer = "fails"
	}
	return append(routes, rest)
}

func backendsOf(shares []served.Share) (backends []Backend) {
	for _, share := range shares {
		backends = append(backends, Backend{Cluster: share.Cluster, Name: backendName(share.Cluster), Percent: share.Percent})
	}
	return backends
}

func backendName(clusterName string) string {
	name, ok := cluster.ParseName(clusterName)
	if !ok {
		return clusterName
	}
	return strings.TrimSuffix(net.JoinHostPort(name.Hostname, strconv.Itoa(int(name.Port)))+" subset "+name.Subset, " subset ")
}

// throughGRPC asks as gRPC does: for each target's listener, then its routes, then their clusters.
func (t *traffic) throughGRPC() {
	subscriptions := view.Subscriptions{}
	subscribe := func(names []string, types ...string) {
		for _, typeURL := range types {
			subscriptions[typeURL] = view.Subscription{}.WithNames(names...)
		}
		t.config.Snapshot = t.Snapshot(t.ctx, t.node, subscriptions)
	}
	ports := t.ports()
	if t.service == nil {
		ports = []aggregate.Port{{Port: registry.Port{Number: 80}}}
	}
	for _, port := range ports {
		target := t.name + ":" + strconv.Itoa(int(port.Number))
		subscribe([]string{target}, xds.ListenerType)
		for _, chain := range t.config.Chains(target) {
			subscribe([]string{chain.Routes}, xds.RouteType)
			t.routes = append(t.routes, t.requestRoutes(chain, port.Number)...)
		}
	}
	subscribe(t.clusterNames(), xds.ClusterType, xds.EndpointType)
}

func (t *traffic) throughZtunnel() {
	if t.service == nil {
		return
	}
	key := t.service.Owner.Ref.Namespace + "/" + t.service.Hostname
	t.config.Snapshot = t.Snapshot(t.ctx, t.node, view.Subscriptions{ambientapi.AddressType: view.Subscription{}.WithNames(key)})
	for _, port := range t.ports() {
		name, found := cluster.Name{Port: port.Number, Hostname: t.service.Hostname}.String(), t.config.AmbientService(key, port.Number, t.node.Namespace)
		if found == nil {
			name = cluster.Passthrough
		}
		t.clusters[name] = cmp.Or(found, &served.Cluster{Discovery: served.OriginalDestination})
		t.routes = append(t.routes, Route{
			Port: port.Number, Match: "any connection", Backends: backendsOf([]served.Share{{Cluster: name, Percent: 100}}), failure: "the connection is closed",
		})
	}
}
