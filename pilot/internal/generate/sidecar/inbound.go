package sidecar

import (
	"cmp"
	"net/netip"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/destinationrule"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/authz"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// An inboundKey holds all that inbound config depends on. It does not name the workload, so replicas share one.
type inboundKey struct {
	view.Server
	client     cluster.Client
	ports      intern.List[listener.Port]
	redirected bool
	own        listener.Workload
	services   intern.List[portService] // empty unless it reports the standard metrics

	acceptsTunnels bool
}

func (g *Generator) inboundKeyOf(c *incr.Ctx, node *proxy.Node, context view.Context, own listener.Workload) inboundKey {
	return inboundKey{
		Server: g.ServerOf(c, context.Workload), client: context.View.Client,
		ports: intern.Of(g.inboundPorts(c, node, context)), redirected: node.Interception == proxy.Redirect, own: own,
		services: g.portServices(c, node, context.Workload), acceptsTunnels: acceptsTunnels(context),
	}
}

// inbound is a sidecar's config for the connections that its application is sent.
type inbound struct {
	clusters, listeners xds.Set
	tokens              intern.List[*requestauthn.Object]
	providers           []meshconfig.ProviderService // of its CUSTOM policies
	opaquePorts         intern.List[uint16]          // for the routes of its tunnels
}

func (g *Generator) buildInbound(c *incr.Ctx, key inboundKey) *inbound {
	if key.services != (intern.List[portService]{}) {
		return g.inboundWithServices(c, key)
	}
	in, ports := &inbound{tokens: key.Tokens, providers: authz.ProviderServices(g.Config, key.Authorization.Slice())}, key.ports.Slice()
	server := listener.Server{Families: key.client.Families, NoSDS: key.client.NoSDS, Authentication: key.Authentication, Guards: key.Guards()}
	for _, l := range g.listeners.With(key.own).Inbound(server, ports, key.redirected) {
		in.listeners = in.listeners.With(resources.Encode(l.GetName(), l))
	}
	if key.client.HBONE {
		g.addTunnelStart(in)
	}
	if key.acceptsTunnels {
		g.addTunnelled(in, key, server)
	}
	if key.redirected {
		ports = append(ports, listener.Port{})
	}
	for _, port := range ports {
		in.clusters = in.clusters.With(resources.Encode(port.Name(), port.Cluster(g.Config, server.Families)))
	}
	return in
}

// inboundPorts returns a sidecar's ports: those that its Sidecar lists, or else those of its services.
func (g *Generator) inboundPorts(c *incr.Ctx, node *proxy.Node, context view.Context) (ports []listener.Port) {
	spec := sidecarscope.SpecOf(context.Sidecar)
	for _, ingress := range spec.GetIngress() {
		port := ingressPort(ingress, node)
		port.Connections = cmp.Or(ingress.GetConnectionPool(), spec.GetInboundConnectionPool())
		ports = append(ports, port)
	}
	if len(ports) > 0 || node.Interception != proxy.Redirect {
		return ports
	}
	for _, served := range g.Registry.ServedPorts(c, context.Workload) {
		connections := spec.GetInboundConnectionPool()
		if connections == nil {
			connections = g.servicePool(c, context.View, served)
		}
		ports = append(ports, listener.Port{Inbound: cluster.Inbound{Port: served.Number, Protocol: served.Protocol, Connections: connections}})
	}
	return ports
}

// servicePool returns the connection pool of a service's DestinationRule, which limits its servers too.
func (g *Generator) servicePool(c *incr.Ctx, v *view.View, served aggregate.ServedPort) *networking.ConnectionPoolSettings {
	rule := destinationrule.For(g.Store.Host(c, served.Hostname), v.Namespace, v.Rules)
	if rule == nil {
		return nil
	}
	return cluster.ConnectionsOn(rule.Spec, served.ServicePort)
}

func ingressPort(ingress *networking.IstioIngressListener, node *proxy.Node) listener.Port {
	number := uint16(ingress.GetPort().GetNumber())
	port := listener.Port{Inbound: cluster.Inbound{Port: number, Backend: ingress.GetDefaultEndpoint()}}
	port.Protocol, _ = registry.ParseProtocol(ingress.GetPort().GetProtocol())
	if strings.HasPrefix(port.Backend, ":") {
		port.Backend = "127.0.0.1" + port.Backend
	}
	if node.Interception == proxy.None || ingress.GetCaptureMode() == networking.CaptureMode_NONE {
		bind, _ := netip.ParseAddr(ingress.GetBind())
		port.Socket = listener.Socket{Address: cmp.Or(bind, node.IPs[0]), Port: number, Bound: true, Uncaptured: node.Interception == proxy.Redirect}
		// Without redirection there is no original destination to stand for the workload's address.
		if backend, err := netip.ParseAddrPort(port.Backend); err == nil && backend.Addr().IsUnspecified() {
			port.Backend = netip.AddrPortFrom(node.IPs[0], backend.Port()).String()
		}
	}
	return port
}
