package inspect

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/registry/files"
)

// clientIn returns the kind of proxy that a namespace's pods have. Where they differ, a sidecar comes first.
func clientIn(c *incr.Ctx, s *mesh.State, namespace string) proxy.Kind {
	found := map[proxy.Kind]bool{}
	for _, pod := range s.Registry.Pods(c, namespace).All() {
		found[proxyOf(pod.Workload, pod.Labels)] = true
	}
	if i := slices.IndexFunc(Clients, func(kind proxy.Kind) bool { return found[kind] }); i >= 0 {
		return Clients[i]
	}
	if s.Registry.NamespaceLabels(c, registry.Ref{Source: files.Name, Namespace: namespace})[capture.DataplaneModeLabel] == capture.DataplaneAmbient {
		return proxy.Ztunnel
	}
	return proxy.Sidecar
}

// proxyOf returns the kind of proxy in front of a workload, which may be nil, or "" if it has none.
func proxyOf(w *registry.Workload, labels registry.Labels) proxy.Kind {
	switch {
	case w != nil && w.Ambient:
		return proxy.Ztunnel
	case w != nil && w.Proxyless:
		return proxy.Proxyless
	case mtls.Capable(labels):
		return proxy.Sidecar
	}
	return ""
}

// clientNode returns the node of a client with no labels and the injector's defaults. It has IPv4, unless the
// service that it calls, which may be nil, has only IPv6.
func clientNode(q Question, domain string, service *aggregate.Service) proxy.Node {
	// No workload has a documentation address, or an empty name, so none is taken for the client.
	address := netip.MustParseAddr("203.0.113.0")
	if service != nil && len(service.Owner.Addresses) > 0 && !slices.ContainsFunc(service.Owner.Addresses, func(p netip.Prefix) bool { return p.Addr().Is4() }) {
		address = netip.MustParseAddr("2001:db8::")
	}
	return proxy.Node{
		Kind: q.Client, Namespace: q.From, Domain: domain, IPs: []netip.Addr{address},
		Interception: proxy.Redirect, DNSCapture: true, Metrics: q.Client == proxy.Sidecar, HBONE: q.Client == proxy.Sidecar,
	}
}

// trafficTo gathers what it takes to follow the client's traffic to a service, which may be nil.
func (e *explainer) trafficTo(q Question, service *aggregate.Service) *traffic {
	t := &traffic{node: clientNode(q, e.Registry.Domain(), service), name: e.Hostname, service: service, dialled: map[uint16]dial{}}
	if hostmatch.IsWildcard(e.Hostname) {
		t.name = hostnameIn(q.Name)
	}
	if q.Client == proxy.Ztunnel {
		return t
	}
	for _, port := range t.ports() {
		t.dialled[port.Number] = e.dialOf(t.node.Families(), service, port)
	}
	views := e.Views()
	client := cluster.Client{Families: t.node.Families(), Proxyless: q.Client == proxy.Proxyless, Metrics: t.node.Metrics, HBONE: e.Tunnels.For(e.ctx, &t.node)}
	node := t.node
	node.Cluster = e.LocalCluster
	resolver := views.Resolver(e.ctx, views.ContextOf(e.ctx, &node, client).View)
	t.origins.views = views
	for _, hostname := range slices.Compact(append([]string{t.name}, hostmatch.Wildcards(t.name)...)) {
		if routing, found := resolver.RoutingOf(hostname); found {
			t.origins.routings = append(t.origins.routings, routing)
		}
	}
	return t
}

func (e *explainer) dialOf(families proxy.Families, service *aggregate.Service, port aggregate.Port) dial {
	d := dial{protocol: port.Protocol}
	if listeners := e.scope.Listeners(service.Owner.Ref.Namespace, service.Hostname, port.Number); len(listeners) > 0 {
		egress := listeners[0]
		d.protocol = cmp.Or(egress.Protocol, d.protocol)
		if egress.Bind.IsValid() && !egress.Bind.IsUnspecified() || egress.Direct {
			d.address = cmp.Or(egress.Bind, listener.Loopback(families, port.Number).Address)
			return d
		}
	}
	var addresses []netip.Addr
	for _, prefix := range port.Addresses {
		addresses = append(addresses, prefix.Addr())
	}
	addresses = append(addresses, port.Allocated...)
	if service.Owner.Headless() {
		addresses = e.Views().PodAddresses(e.ctx, service).All
	}
	if i := slices.IndexFunc(addresses, families.Has); i >= 0 {
		d.address = addresses[i]
	}
	return d
}
