package merger

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
)

// A ServedPort is a port on which a workload serves a service.
type ServedPort struct {
	Number      uint16
	ServicePort uint16
	Protocol    registry.Protocol
	Hostname    string // the service's first
}

// ServedPorts returns the ports on which a workload serves any service, by number. Where services
// disagree about a port, the best ranked decides. The workload need not be stored, so a proxy can
// describe itself before its pod is known.
func (r *Registry) ServedPorts(c *incr.Ctx, w *Workload) []ServedPort {
	var served []ServedPort
	for _, d := range r.servicesNear(c, w) {
		if !r.owns(c, d) {
			continue
		}
		for _, port := range d.Ports {
			number := r.servedPort(c, d, port, w)
			if number != 0 && !slices.ContainsFunc(served, func(s ServedPort) bool { return s.Number == number }) {
				served = append(served, ServedPort{Number: number, ServicePort: port.Number, Protocol: port.Protocol, Hostname: d.Hostnames[0]})
			}
		}
	}
	slices.SortFunc(served, func(a, b ServedPort) int { return cmp.Compare(a.Number, b.Number) })
	return served
}

// ServedObjects names the objects of a kind, such as Service, that a workload is behind.
func (r *Registry) ServedObjects(c *incr.Ctx, w *Workload, kind string) (names []string) {
	for _, d := range r.servicesNear(c, w) {
		if d.Ref.Kind == kind && slices.ContainsFunc(d.Ports, func(port registry.Port) bool { return r.servedPort(c, d, port, w) != 0 }) {
			names = append(names, d.Ref.Name)
		}
	}
	return names
}

// servicesNear returns the definitions that may select the workload or list its address, the best first.
func (r *Registry) servicesNear(c *incr.Ctx, w *Workload) (near []*Definition) {
	for _, tag := range slices.Sorted(slices.Values(w.tags())) {
		at := place{namespace: w.Ref.Namespace, name: tag}
		if !slices.Contains(w.Addresses, tag) {
			near = append(near, r.ranked(c, r.bySelector.Get(c, at))...)
			continue
		}
		for _, hostnames := range r.hostsAt.Get(c, at).All() {
			for hostname := range strings.SplitSeq(hostnames, ",") {
				near = append(near, r.Definitions(c, hostname)...)
			}
		}
	}
	slices.SortFunc(near, (*Definition).Compare)
	return slices.DeleteFunc(slices.Compact(near), func(d *Definition) bool {
		elsewhere := d.Class == registry.ClassKubernetes && w.IsPod() && d.Ref.Source != w.Ref.Source
		return elsewhere || d.Ref.Namespace != w.Ref.Namespace
	})
}

// owns reports whether a definition wins one of its hostnames for any client.
func (r *Registry) owns(c *incr.Ctx, d *Definition) bool {
	return slices.ContainsFunc(d.Hostnames, func(hostname string) bool {
		all := r.claims.Get(c, hostname)
		if d.Kubernetes() {
			return slices.Contains(all.sameService(), d)
		}
		return slices.ContainsFunc(all.audiences(), func(namespace string) bool {
			return slices.Contains(all.winners(Client{Namespace: namespace}), d)
		})
	})
}

func (r *Registry) servedPort(c *incr.Ctx, d *Definition, port registry.Port, w *Workload) uint16 {
	if len(d.Selector) > 0 && w.Labels.Contains(d.Selector) {
		overrides := w.Ports
		if d.Kubernetes() && w.IsPod() && port.TargetName == "" {
			overrides = nil // Kubernetes pays no heed to a container port named like the Service's
		}
		if number := targetPort(port, overrides); number != 0 {
			return number
		}
	}
	for _, e := range d.Endpoints {
		if slices.Contains(w.Addresses, e.Address) {
			return targetPort(port, e.Ports)
		}
	}
	if d.Kubernetes() {
		for _, s := range r.slicesFor(c, d).All() {
			number := portNamed(s.Ports, port.Name)
			if number != 0 && slices.ContainsFunc(s.Members, func(m registry.Member) bool { return slices.Contains(w.Addresses, m.Address) }) {
				return number
			}
		}
	}
	return 0
}
