package merger

import (
	"cmp"
	"slices"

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
	for _, d := range r.servicesOf(c, w) {
		if !r.owns(c, d) {
			continue
		}
		for _, port := range d.Ports {
			if number := r.servedPort(c, d, port, w); number != 0 {
				served = append(served, ServedPort{Number: number, ServicePort: port.Number, Protocol: port.Protocol, Hostname: d.Hostnames[0]})
			}
		}
	}
	slices.SortStableFunc(served, func(a, b ServedPort) int { return cmp.Compare(a.Number, b.Number) })
	return slices.CompactFunc(served, func(a, b ServedPort) bool { return a.Number == b.Number })
}

// ServedObjects names the objects of a kind, such as Service, that a workload is behind.
func (r *Registry) ServedObjects(c *incr.Ctx, w *Workload, kind string) (names []string) {
	for _, d := range r.servicesOf(c, w) {
		if d.Ref.Kind == kind && slices.ContainsFunc(d.Ports, func(port registry.Port) bool { return r.servedPort(c, d, port, w) != 0 }) {
			names = append(names, d.Ref.Name)
		}
	}
	return names
}

// servicesOf returns the definitions that select the workload or list its address, the best first.
func (r *Registry) servicesOf(c *incr.Ctx, w *Workload) (found []*Definition) {
	for _, group := range r.bySelector.Matching(c, w.Ref.Namespace, w.Labels) {
		found = append(found, r.ranked(c, group)...)
	}
	for _, address := range w.Addresses {
		at := place{namespace: w.Ref.Namespace, name: address}
		for _, e := range r.byEndpoint.Get(c, at).All() {
			if r.inMesh(c, e.definition) {
				found = append(found, e.definition)
			}
		}
		for _, target := range r.slicesAt.Get(c, at).All() {
			found = append(found, r.ranked(c, r.byHostname.Get(c, r.ServiceHostname(target.service, w.Ref.Namespace)))...)
		}
	}
	slices.SortFunc(found, (*Definition).Compare)
	return slices.DeleteFunc(slices.Compact(found), func(d *Definition) bool {
		elsewhere := d.Class == registry.ClassKubernetes && w.IsPod() && d.Ref.Source != w.Ref.Source
		return elsewhere || d.Ref.Namespace != w.Ref.Namespace
	})
}

// owns reports whether a definition wins one of its hostnames for any client.
func (r *Registry) owns(c *incr.Ctx, d *Definition) bool {
	if !d.Kubernetes() {
		return r.entryOwns.Get(c, d)
	}
	return slices.ContainsFunc(d.Hostnames, func(hostname string) bool {
		return slices.Contains(r.claims.Get(c, hostname).sameService(), d)
	})
}

func (r *Registry) winsAnywhere(c *incr.Ctx, d *Definition) bool {
	return slices.ContainsFunc(d.Hostnames, func(hostname string) bool {
		all := r.claims.Get(c, hostname)
		return slices.ContainsFunc(r.narrowed(c, all, d.Ref.Namespace).audiences(), func(namespace string) bool {
			return d.reaches(namespace) && slices.Contains(r.winners(c, all, Client{Namespace: namespace}), d)
		})
	})
}

func (r *Registry) servedPort(c *incr.Ctx, d *Definition, port registry.Port, w *Workload) uint16 {
	if len(d.Selector) > 0 && w.Labels.Contains(d.Selector) {
		overrides := w.Ports
		if d.Kubernetes() && w.IsPod() && port.TargetName == "" {
			overrides = nil // Kubernetes ignores a container port that is named like the Service's
		}
		if number := targetPort(port, overrides); number != 0 {
			return number
		}
	}
	for _, address := range w.Addresses {
		at := place{namespace: d.Ref.Namespace, name: address}
		if e, listed := r.byEndpoint.Get(c, at).Get(d.id); listed {
			return targetPort(port, e.Ports)
		}
		if !d.Kubernetes() {
			continue
		}
		for _, target := range r.slicesAt.Get(c, at).All() {
			if number := portNamed(target.ports, port.Name); number != 0 && target.source == d.Ref.Source && target.service == d.Ref.Name {
				return number
			}
		}
	}
	return 0
}
