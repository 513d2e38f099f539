package view

import (
	"cmp"
	"net/netip"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/rulebook"
	"github.com/fairway-mesh/fairway/pilot/internal/rules"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A serverKey says whom a workload admits. It does not name the workload, so replicas share one.
type serverKey struct {
	client         cluster.Client
	authentication rulebook.Authentication
	policies       intern.List[*rules.AuthorizationPolicy]
	advertisesMTLS bool
}

func (v *Views) serverOf(c *incr.Ctx, w *aggregate.Workload, client cluster.Client) serverKey {
	var policies []*rules.AuthorizationPolicy
	for _, policy := range v.Book.Authorization(c, w) {
		policies = append(policies, policy.Rule)
	}
	return serverKey{client, v.Book.Peers(c, w.Ref.Namespace).For(w.Labels), intern.Of(policies), mtls.Capable(w.Labels)}
}

type inboundKey struct {
	serverKey
	ports      intern.List[listener.Port]
	redirected bool
}

// inbound is a sidecar's config for the connections that its application is sent.
type inbound struct{ clusters, listeners resources }

func (v *Views) buildInbound(_ *incr.Ctx, key inboundKey) *inbound {
	in, ports := new(inbound), key.ports.Slice()
	server := listener.Server{Families: key.client.Families, NoSDS: key.client.NoSDS, Authentication: key.authentication, Policies: key.policies.Slice()}
	for _, l := range v.listeners.Inbound(server, ports, key.redirected) {
		in.listeners = append(in.listeners, encode(l.GetName(), l))
	}
	if key.redirected {
		ports = append(ports, listener.Port{})
	}
	for _, port := range ports {
		in.clusters = append(in.clusters, encode(port.Name(), port.Cluster(v.Config, server.Families)))
	}
	return in
}

// inboundPorts returns a sidecar's ports: those that its Sidecar lists, or else those of its services.
func (v *Views) inboundPorts(c *incr.Ctx, view *view, node *proxy.Node, w *aggregate.Workload) (ports []listener.Port) {
	spec := view.scope.Spec()
	for _, ingress := range spec.GetIngress() {
		port := ingressPort(ingress, node)
		port.Connections = cmp.Or(ingress.GetConnectionPool(), spec.GetInboundConnectionPool())
		ports = append(ports, port)
	}
	if len(ports) > 0 || !view.redirected {
		return ports
	}
	for _, served := range v.Registry.ServedPorts(c, w) {
		connections := spec.GetInboundConnectionPool()
		if connections == nil {
			connections = v.servicePool(c, view, served)
		}
		ports = append(ports, listener.Port{
			Inbound:     cluster.Inbound{Port: served.Number, Protocol: served.Protocol, Connections: connections},
			ServicePort: served.ServicePort,
		})
	}
	return ports
}

// servicePool returns the connection pool of a service's DestinationRule, which limits its servers too.
func (v *Views) servicePool(c *incr.Ctx, view *view, served aggregate.ServedPort) *networking.ConnectionPoolSettings {
	rule := v.Book.ForHost(c, served.Hostname).DestinationRule(c, view.namespace, view.rules)
	if rule == nil {
		return nil
	}
	return cluster.ConnectionsOn(rule.Spec, served.ServicePort)
}

func ingressPort(ingress *networking.IstioIngressListener, node *proxy.Node) listener.Port {
	number := uint16(ingress.GetPort().GetNumber())
	port := listener.Port{Inbound: cluster.Inbound{Port: number, Backend: ingress.GetDefaultEndpoint()}, ServicePort: number}
	port.Protocol, _ = registry.ParseProtocol(ingress.GetPort().GetProtocol())
	if strings.HasPrefix(port.Backend, ":") {
		port.Backend = "127.0.0.1" + port.Backend
	}
	if node.Interception == proxy.None || ingress.GetCaptureMode() == networking.CaptureMode_NONE {
		bind, _ := netip.ParseAddr(ingress.GetBind())
		port.Socket = listener.Socket{Address: cmp.Or(bind, node.IPs[0]), Port: number, Bound: true}
		// Without redirection there is no original destination to stand for the workload's address.
		if backend, err := netip.ParseAddrPort(port.Backend); err == nil && backend.Addr().IsUnspecified() {
			port.Backend = netip.AddrPortFrom(node.IPs[0], backend.Port()).String()
		}
	}
	return port
}
