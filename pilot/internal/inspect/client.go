package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/spelling"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/mtls"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/registry/files"
)

// clientIn returns the kind of proxy that a namespace's pods have, and whether its labels give that to every pod.
// Where its pods differ, a sidecar comes first.
func (f *follower) clientIn(namespace string) (kind proxy.Kind, certain bool) {
	labels := f.Registry.NamespaceLabels(f.ctx, registry.Ref{Source: files.Name, Namespace: namespace})
	byLabels, injector := proxy.Kind(""), revision.InjectorOf(labels)
	if injector != "" {
		byLabels = proxy.Sidecar
	} else if labels[capture.DataplaneModeLabel] == capture.DataplaneAmbient {
		byLabels = proxy.Ztunnel
	}
	found := map[proxy.Kind]bool{}
	for _, pod := range f.Registry.Pods(f.ctx, namespace).All() {
		found[proxyOf(pod.Workload, pod.Labels)] = true
	}
	kind = cmp.Or(byLabels, proxy.Sidecar)
	if i := slices.IndexFunc(Clients, func(kind proxy.Kind) bool { return found[kind] }); i >= 0 {
		kind = Clients[i]
	}
	return kind, kind == byLabels && (f.deployment == nil || !f.deployment.Revision.Excludes(injector))
}

// checkNamespace refuses a caller's that does not exist, since a policy would deny whatever came from there.
func (l Local) checkNamespace(m *mesh.Mesh, name string) error {
	known := m.Namespaces()
	known["default"] = true
	for node := range l.streams {
		known[node.Namespace] = true
	}
	if known[name] {
		return nil
	}
	hint := "for a workload, write deploy/" + name
	if near := spelling.Near(name, slices.Sorted(maps.Keys(known))); len(near) > 0 {
		hint = "did you mean " + near[0] + "?"
	}
	return fmt.Errorf("%w; %s", badQuestion("the mesh has no namespace %s", name), hint)
}

// proxyOf returns the kind of a workload's proxy, or "" if it has none. The workload may be nil.
func proxyOf(w *registry.Workload, labels registry.Labels) proxy.Kind {
	switch {
	case w != nil && w.Ambient:
		return proxy.Ztunnel
	case w != nil && w.Proxyless:
		return proxy.Proxyless
	case mtls.Capable(labels), w != nil && w.Injected && labels[capture.TLSModeLabel] != "" && w.ProxyAnnotations[capture.TemplatesAnnotation] != "gateway":
		return proxy.Sidecar
	}
	return ""
}

// trafficTo gathers what it takes to follow the client's traffic to a service, which may be nil.
func (e *explainer) trafficTo(service *aggregate.Service) *traffic {
	t := &traffic{reader: e.reader, peer: e.caller, client: e.client, name: e.Hostname, service: service, dialled: map[uint16]dial{}}
	if hostmatch.IsWildcard(e.Hostname) {
		t.name = e.asked
	}
	if kind := t.node.Kind; kind == proxy.Sidecar || kind == proxy.Proxyless || kind == proxy.Waypoint {
		for _, port := range t.ports() {
			t.dialled[port.Number] = e.dialOf(t.node.Families(), service, port)
		}
		t.routings = e.routingsOf(t.node, t.name)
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
