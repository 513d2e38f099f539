package merger

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/registry"
)

// drainingLabel takes a workload out of its services without stopping it.
const drainingLabel = "istio.io/draining"

// An Endpoint is one address and port behind one port of a service.
type Endpoint struct {
	ServicePort uint16
	Port        uint16 // zero for a Unix socket
	Health      registry.Health
	Weight      uint32 // at least one
	Address     string

	Labels         registry.Labels
	ServiceAccount string
	Locality       registry.Locality
	Network        string
	Cluster        string
	Node           string
	Hostname       string // its DNS label under a headless Service

	Declarer *registry.Ref // the object that lists it
	Workload *Workload     // nil for an endpoint that is only an address
}

// Endpoints returns a service's endpoints in every state of health, by service port and address.
// The caller must not modify the list.
func (r *Registry) Endpoints(c *incr.Ctx, s *Service) []Endpoint { return r.endpoints.Get(c, s) }

func sameEndpoints(a, b []Endpoint) bool {
	return slices.EqualFunc(a, b, func(a, b Endpoint) bool {
		return a.compareTarget(b) == 0 && a.Health == b.Health && a.Weight == b.Weight && a.Workload == b.Workload &&
			*a.Declarer == *b.Declarer && a.Locality == b.Locality && a.Node == b.Node && a.Hostname == b.Hostname &&
			a.Network == b.Network && a.ServiceAccount == b.ServiceAccount && maps.Equal(a.Labels, b.Labels)
	})
}

func (e Endpoint) compareTarget(other Endpoint) int {
	return cmp.Or(cmp.Compare(e.ServicePort, other.ServicePort), cmp.Compare(e.Address, other.Address), cmp.Compare(e.Port, other.Port))
}

// An endpointCollector gathers the endpoints of one service.
type endpointCollector struct {
	*Registry
	ctx     *incr.Ctx
	service *Service
	found   []Endpoint
}

func (r *Registry) collectEndpoints(c *incr.Ctx, s *Service) []Endpoint {
	all := endpointCollector{Registry: r, ctx: c, service: s}
	for _, d := range s.Members {
		switch {
		case !d.Kubernetes():
			all.addDeclared(d)
		case s.onlyCluster == "" || s.onlyCluster == d.Ref.Source:
			all.addSlices(d)
			all.addSelected(d, false)
		}
	}
	// A stable sort keeps the better member first among copies of equal health.
	found := all.found
	if s.Owner.Resolution == registry.ResolveDNSRoundRobin {
		slices.SortStableFunc(found, func(a, b Endpoint) int { return cmp.Compare(a.ServicePort, b.ServicePort) })
		return slices.CompactFunc(found, func(a, b Endpoint) bool { return a.ServicePort == b.ServicePort })
	}
	slices.SortStableFunc(found, func(a, b Endpoint) int { return cmp.Or(a.compareTarget(b), cmp.Compare(a.Health, b.Health)) })
	return slices.CompactFunc(found, func(a, b Endpoint) bool { return a.compareTarget(b) == 0 })
}

// add puts e behind each of the definition's own ports for which target gives a number.
func (all *endpointCollector) add(d *Definition, e Endpoint, target func(registry.Port) uint16) {
	socket := strings.HasPrefix(e.Address, "unix://")
	if _, err := netip.ParseAddr(e.Address); err != nil {
		byName := all.service.Owner.Resolution == registry.ResolveDNS || all.service.Owner.Resolution == registry.ResolveDNSRoundRobin
		if d.Kubernetes() || socket == byName {
			return // the proxy could not connect to it
		}
	}
	e.Weight, e.Cluster = max(e.Weight, 1), cmp.Or(e.Cluster, all.options.LocalCluster)
	if e.Labels[drainingLabel] != "" {
		e.Health = max(e.Health, registry.Draining)
	}
	for _, port := range d.Ports {
		e.ServicePort = port.Number
		if !socket {
			e.Port = target(port)
		}
		if (socket || e.Port != 0) && all.service.Port(port.Number) != nil {
			all.found = append(all.found, e)
		}
	}
}

func (all *endpointCollector) addDeclared(d *Definition) {
	declared := d.Endpoints
	if len(declared) == 0 && len(d.Selector) == 0 && d.Class == registry.ClassEntry && !strings.HasPrefix(all.service.Hostname, "*") {
		declared = []registry.Endpoint{{Address: all.service.Hostname}} // add keeps it only under DNS resolution
		if slices.Contains(d.Absolute, all.service.Hostname) {
			declared[0].Address += "."
		}
	}
	for _, e := range declared {
		all.add(d, Endpoint{
			Address: e.Address, Health: e.Health, Weight: e.Weight, Labels: e.Labels,
			ServiceAccount: e.ServiceAccount, Locality: e.Locality, Network: e.Network, Declarer: &d.Ref,
		}, func(port registry.Port) uint16 { return targetPort(port, e.Ports) })
	}
	all.addSelected(d, false)
	all.addSelected(d, true)
}

// targetPort returns the port that a selected or declared workload serves a service port on.
func targetPort(port registry.Port, overrides []registry.NamedPort) uint16 {
	if port.TargetName != "" {
		return portNamed(overrides, port.TargetName)
	}
	return cmp.Or(portNamed(overrides, port.Name), port.Target, port.Number)
}

func (all *endpointCollector) addSelected(d *Definition, pods bool) {
	if d.Headless() {
		return
	}
	for _, w := range all.selectWorkloads(all.ctx, d, pods) {
		e := all.describe(w)
		e.Address, e.Declarer = w.Addresses[0], &w.Ref
		all.add(d, e, func(port registry.Port) uint16 { return targetPort(port, w.Ports) })
	}
}

func (all *endpointCollector) addSlices(d *Definition) {
	inCluster := d.Class == registry.ClassKubernetes
	for _, s := range all.slicesFor(all.ctx, d).All() {
		for _, m := range s.Members {
			var e Endpoint
			switch pod := all.podBehind(d, m); {
			case pod != nil:
				e = all.describe(pod)
			case m.Pod != "" && inCluster:
				continue // until its pod is known, it would be sent plaintext that it may refuse
			default:
				e = Endpoint{Node: m.Node, Locality: all.nodeLocality(all.ctx, d.Ref.Source, m.Node)}
			}
			e.Address, e.Health, e.Hostname, e.Declarer = m.Address, m.Health, m.Hostname, &s.ref
			if inCluster {
				e.Cluster = d.Ref.Source
			}
			all.add(d, e, func(port registry.Port) uint16 { return portNamed(s.Ports, port.Name) })
		}
	}
}

func (all *endpointCollector) podBehind(d *Definition, m registry.Member) *Workload {
	if m.Pod != "" {
		return all.Pod(all.ctx, d.Ref.Source, d.Ref.Namespace, m.Pod)
	}
	return all.podAt(all.ctx, d.Ref.Source, d.Ref.Namespace, m.Address)
}

func (all *endpointCollector) describe(w *Workload) Endpoint {
	e := Endpoint{
		Weight: w.Weight, Labels: w.Labels, ServiceAccount: w.ServiceAccount,
		Locality: all.Locality(all.ctx, w), Network: w.Network, Node: w.Node, Workload: w,
	}
	if w.IsPod() {
		e.Cluster = w.Ref.Source
	}
	return e
}
