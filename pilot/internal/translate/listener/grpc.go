package listener

import (
	"net/netip"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/authz"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/filters"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// GRPCClient returns the listener that a proxyless client asks for by its target.
func GRPCClient(name, routes string) *listenerv3.Listener {
	manager := &hcmv3.HttpConnectionManager{
		StatPrefix: name, RouteSpecifier: byRDS(routes), HttpFilters: filters.HTTP{Traffic: []*hcmv3.HttpFilter{faultFilter}}.List(),
	}
	return &listenerv3.Listener{Name: name, ApiListener: &listenerv3.ApiListener{ApiListener: typed.Any(manager)}}
}

// GRPCServer returns the listener that a proxyless server asks for by its address.
func (b *Builder) GRPCServer(name string, at netip.AddrPort, secured bool, guards Guards) *listenerv3.Listener {
	serve := &routev3.Route{Match: everyRequest(), Action: &routev3.Route_NonForwardingAction{NonForwardingAction: &routev3.NonForwardingAction{}}}
	manager := &hcmv3.HttpConnectionManager{
		StatPrefix:  "inbound",
		HttpFilters: filters.HTTP{Authorization: authz.GRPCFilters(guards.at(requestauthn.GRPC), b.trust())}.List(),
		RouteSpecifier: &hcmv3.HttpConnectionManager_RouteConfig{RouteConfig: &routev3.RouteConfiguration{
			Name:         "inbound",
			VirtualHosts: []*routev3.VirtualHost{{Name: "inbound", Domains: []string{"*"}, Routes: []*routev3.Route{serve}}},
		}},
	}
	chain := &listenerv3.FilterChain{Name: "inbound", Filters: Filters{typed.NetworkFilter(connectionManager, manager)}}
	if secured {
		chain.TransportSocket = mtls.GRPCServer()
	}
	return &listenerv3.Listener{
		Name:             name,
		Address:          typed.Address(at.Addr().String(), at.Port()),
		TrafficDirection: corev3.TrafficDirection_INBOUND,
		FilterChains:     []*listenerv3.FilterChain{chain},
	}
}
