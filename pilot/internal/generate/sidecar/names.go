package sidecar

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/view"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// names returns those by which a client may call the host.
func (k *hostKey) names() []string {
	if k.Service != nil && k.Service.Owner.Kubernetes() {
		return withPods(k.Service.Owner.Names(k.Hostname, k.sameNamespace), k.Target.Service.Owner) // an alias has its target's pods
	}
	if _, err := netip.ParseAddr(k.Hostname); err == nil || k.Service == nil {
		return []string{k.Hostname}
	}
	return append([]string{k.Hostname, k.Hostname + "."}, k.shortNames.Slice()...)
}

// withPods adds to some names those of the pods under them, if their Service is headless.
func withPods(names []string, service *aggregate.Definition) []string {
	if service.Headless() {
		for _, name := range names {
			names = append(names, "*."+name)
		}
	}
	return names
}

// shortNamesOf returns the names that the DNS search path completes to a hostname in the cluster's
// domain, without those that are a Service's or another host's own.
func shortNamesOf(r view.Resolver, hostname string) (none intern.List[string]) {
	labels := strings.SplitN(hostname, ".", 3)
	if len(labels) < 3 || labels[2] != "svc."+r.Registry.Domain() || hostmatch.IsWildcard(hostname) {
		return none
	}
	name, namespace := labels[0], labels[1]
	names := []string{name + "." + namespace + ".svc", name + "." + namespace}
	r.Exceptions.Namespaces = append(r.Exceptions.Namespaces, namespace)
	if namespace == r.View.Namespace {
		names = append(names, name)
	}
	return intern.Of(slices.DeleteFunc(names, func(short string) bool {
		_, taken := r.RoutingOf(short)
		return taken || r.Registry.NameHolder(r.Ctx, short, r.View.Namespace) != nil
	}))
}

type routedPortsKey struct {
	view *view.View
	rule *virtualservice.Object
}

// routedPorts are those on which a VirtualService's hosts are routed by name: as in Istio, port 80
// and every port on which one of them may speak HTTP.
type routedPorts struct {
	ports      intern.List[uint16]
	exceptions intern.List[string] // the namespaces whose clients may see others
}

func (g *Generator) findRoutedPorts(c *incr.Ctx, key routedPortsKey) routedPorts {
	r, ports := g.Resolver(c, key.view), []uint16{80}
	if hosts := key.rule.Spec.GetHosts(); len(hosts) > 1 {
		for _, host := range hosts {
			service := r.Resolve(host)
			if service == nil {
				continue
			}
			for _, port := range service.Ports {
				if port.Protocol.IsHTTP() || port.Protocol == registry.ProtocolAuto {
					ports = append(ports, port.Number)
				}
			}
		}
	}
	slices.Sort(ports)
	slices.Sort(r.Exceptions.Namespaces)
	return routedPorts{intern.Of(slices.Compact(ports)), intern.Of(slices.Compact(r.Exceptions.Namespaces))}
}
