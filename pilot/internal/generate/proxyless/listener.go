package proxyless

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/xds"
)

// clientListener answers a target such as "cart.shop:80". The port may be left out if there is only one.
func clientListener(r view.Resolver, target string) *xds.Resource {
	hostname, portText, hasPort := strings.Cut(strings.ToLower(target), ":")
	hostname = strings.TrimSuffix(hostname, ".")
	holder := r.Registry.NameHolder(r.Ctx, hostname, r.View.Namespace)
	if holder != nil && slices.Contains(holder.Names(holder.Hostnames[0], true), hostname) {
		hostname = holder.Hostnames[0]
	}
	routing, found := r.RoutingOf(hostname)
	port, _ := strconv.ParseUint(portText, 10, 16)
	if service := routing.Target.Service; !hasPort && service != nil && len(service.Ports) == 1 {
		port = uint64(service.Ports[0].Number)
	}
	if !found || !routing.Serves(uint16(port)) {
		return nil
	}
	return resources.Encode(target, listener.GRPCClient(target, cluster.Name{Port: uint16(port), Hostname: hostname}.String()))
}

func clientRoutes(r view.Resolver, name cluster.Name) *xds.Resource {
	routing, found := r.RoutingOf(name.Hostname)
	if !found || !routing.Serves(name.Port) {
		return nil
	}
	router := r.RouteBuilder(&routing, name.Port)
	host := &routev3.VirtualHost{Name: name.Hostname + ":" + strconv.Itoa(int(name.Port)), Domains: []string{"*"}, Routes: router.HTTPRoutes()}
	if spare := spareClusters(router.Clusters); len(spare) > 0 {
		host.Routes = append(host.Routes, route.Standby(spare))
	}
	return resources.Encode(name.String(), &routev3.RouteConfiguration{Name: name.String(), VirtualHosts: []*routev3.VirtualHost{host}})
}

// spareClusters returns, sorted, the other subsets of the ports that are in use.
func spareClusters(inUse map[string]cluster.Spec) (names []string) {
	for _, used := range inUse {
		for spec := range used.Specs() {
			if _, found := inUse[spec.Name.String()]; !found && spec.Name.Port == used.Name.Port {
				names = append(names, spec.Name.String())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (g *Generator) serverListener(name string, s server) *xds.Resource {
	at, err := netip.ParseAddrPort(strings.TrimPrefix(name, serverListenerPrefix))
	mode := s.Authentication.On(at.Port())
	if err != nil || mode == peerauthn.Strict && s.noSDS {
		return nil // without its listener, a server does not serve
	}
	// gRPC cannot accept both on one port, so under PERMISSIVE it does what it tells sidecars.
	secured := mode == peerauthn.Strict || mode == peerauthn.Permissive && s.advertisesMTLS && !s.noSDS
	return resources.Encode(name, g.listeners.GRPCServer(name, at, secured, s.Guards()))
}
