package view

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	endpointv3 "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/rulebook"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/xds"
)

// A proxyless client asks for each resource by name, and the name says what it is about. Each type
// is answered by itself, because a client that reconnects may ask for them in any order.

const serverListenerPrefix = "xds.istio.io/grpc/lds/inbound/"

// A namedKey identifies a resource that proxyless clients ask for.
type namedKey struct {
	typeURL, name string
	view          *view     // unless it is a server's listener
	server        serverKey // if it is
	node          string    // for an assignment
}

func (v *Views) proxylessSnapshot(c *incr.Ctx, p profile, demands Demands) (snapshot xds.Snapshot) {
	for _, typeURL := range OnDemand(proxy.Proxyless) {
		set := xds.Set{}.Edit()
		for _, name := range demands[typeURL].Names {
			key := namedKey{typeURL: typeURL, name: name, view: p.view}
			switch {
			case typeURL == xds.ListenerType && strings.HasPrefix(name, serverListenerPrefix):
				key.view, key.server = nil, p.server
			case typeURL == xds.EndpointType:
				key.node = p.node
			}
			if r := v.named.Get(c, key); r != nil {
				set.Put(r)
			}
		}
		snapshot = snapshot.With(typeURL, set.Set())
	}
	return snapshot
}

func (v *Views) buildNamed(c *incr.Ctx, key namedKey) *xds.Resource {
	switch {
	case !utf8.ValidString(key.name):
		return nil
	case key.view == nil:
		return v.serverListener(key.name, key.server)
	case key.typeURL == xds.ListenerType:
		return v.clientListener(c, key.view, key.name)
	case key.name == cluster.BlackHole && key.typeURL == xds.ClusterType:
		return encode(key.name, cluster.GRPCBlackHole())
	case key.name == cluster.BlackHole && key.typeURL == xds.EndpointType:
		return encode(key.name, &endpointv3.ClusterLoadAssignment{ClusterName: key.name})
	}
	name, ok := cluster.ParseName(key.name)
	if !ok {
		return nil
	}
	if key.typeURL == xds.RouteType {
		return v.clientRoutes(c, key.view, name)
	}
	d := v.destinationOf(c, key.view, v.Registry.Follow(c, name.Hostname, key.view.services))
	if d.service == nil {
		return nil
	}
	var all resources
	if clusters, assignments := v.upstreamKeys(key.view, d); key.typeURL == xds.ClusterType {
		all = v.clusters.Get(c, clusters)
	} else {
		all = v.assignments.Get(c, assignments.on(key.node))
	}
	if i := slices.IndexFunc(all, named(key.name)); i >= 0 {
		return all[i]
	}
	return nil
}

// clientListener answers a target such as "cart.shop:80". The port may be left out if there is only one.
func (v *Views) clientListener(c *incr.Ctx, view *view, target string) *xds.Resource {
	hostname, portText, hasPort := strings.Cut(strings.ToLower(target), ":")
	hostname = strings.TrimSuffix(hostname, ".")
	if holder := v.Registry.NameHolder(c, hostname, view.namespace); holder != nil && slices.Contains(holder.Names(holder.Hostnames[0], true), hostname) {
		hostname = holder.Hostnames[0]
	}
	r, found := v.routingOf(c, view, hostname)
	port, _ := strconv.ParseUint(portText, 10, 16)
	if service := r.target.service; !hasPort && service != nil && len(service.Ports) == 1 {
		port = uint64(service.Ports[0].Number)
	}
	if !found || !r.serves(uint16(port)) {
		return nil
	}
	return encode(target, listener.GRPCClient(target, cluster.Name{Port: uint16(port), Hostname: hostname}.String()))
}

func (r *routing) serves(port uint16) bool {
	return port != 0 && (r.target.service == nil || r.target.service.Port(port) != nil)
}

func (v *Views) clientRoutes(c *incr.Ctx, view *view, name cluster.Name) *xds.Resource {
	r, found := v.routingOf(c, view, name.Hostname)
	if !found || !r.serves(name.Port) {
		return nil
	}
	router := v.router(&r, name.Port)
	host := &routev3.VirtualHost{Name: name.Hostname + ":" + strconv.Itoa(int(name.Port)), Domains: []string{"*"}, Routes: router.httpRoutes()}
	if spare := router.spareClusters(); len(spare) > 0 {
		host.Routes = append(host.Routes, route.Standby(spare))
	}
	return encode(name.String(), &routev3.RouteConfiguration{Name: name.String(), VirtualHosts: []*routev3.VirtualHost{host}})
}

func (v *Views) serverListener(name string, server serverKey) *xds.Resource {
	at, err := netip.ParseAddrPort(strings.TrimPrefix(name, serverListenerPrefix))
	mode := server.authentication.On(at.Port())
	if err != nil || mode == rulebook.Strict && server.client.NoSDS {
		return nil // without its listener, a server does not serve
	}
	// gRPC cannot accept both on one port, so under PERMISSIVE it does what it tells sidecars.
	secured := mode == rulebook.Strict || mode == rulebook.Permissive && server.advertisesMTLS && !server.client.NoSDS
	return encode(name, v.listeners.GRPCServer(name, at, secured, server.policies.Slice()))
}
