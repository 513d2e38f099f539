package ztunnel

import (
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/ambient"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
	"github.com/fairway-mesh/fairway/xds"
)

// The registry lists a service's workloads, but ztunnel wants each workload to list its services.
// The index turns the one into the other, by the name of ztunnel's resource.

// An entry is a service, or else a workload with the services that it belongs to.
type entry struct {
	service     *listedService
	workload    *aggregate.Workload  // nil for an endpoint that is only an address
	memberships pmap.Map[membership] // by service
}

type listedService struct {
	resource  *xds.Resource
	addresses []netip.Addr
}

// A membership puts one workload behind one service.
type membership struct {
	uid, service string
	ports        intern.List[ambient.Port]
	synthetic    *aggregate.Workload // describes an endpoint that is only an address
}

// subject returns the entry's workload, or a synthetic one.
func (e entry) subject() *aggregate.Workload {
	if e.workload == nil {
		for _, m := range e.memberships.All() {
			return m.synthetic
		}
	}
	return e.workload
}

// What entries are looked up by, besides their addresses.
const (
	nodeTag    = "node "
	serviceTag = "service "
)

func (e entry) tags() (tags []string) {
	if e.service != nil {
		for _, address := range e.service.addresses {
			tags = append(tags, address.String())
		}
	}
	if w := e.subject(); w != nil {
		tags = append(tags, w.Addresses...)
		if w.Node != "" {
			tags = append(tags, nodeTag+w.Node)
		}
	}
	for service := range e.memberships.All() {
		tags = append(tags, serviceTag+service)
	}
	return tags
}

// hostAddresses are what one hostname adds to the index. The empty hostname adds every workload.
type hostAddresses struct {
	services    []*listedService
	memberships []membership
	workloads   pmap.Map[*aggregate.Workload]
}

func (l hostAddresses) equal(other hostAddresses) bool {
	return l.workloads == other.workloads && slices.Equal(l.memberships, other.memberships) &&
		slices.EqualFunc(l.services, other.services, func(a, b *listedService) bool { return a.resource.Equal(b.resource) })
}

func (g *Generator) newIndex(graph *incr.Graph) *incr.Fold[ambient.Site, bool, hostAddresses, pmap.Map[entry]] {
	workloads := pmap.Map[bool]{}.With("", true)
	return incr.NewFold(graph, incr.FoldSpec[ambient.Site, bool, hostAddresses, pmap.Map[entry]]{
		Items: func(c *incr.Ctx, _ ambient.Site) []pmap.Map[bool] {
			return []pmap.Map[bool]{workloads, g.Registry.Hostnames(c, aggregate.AllNamespaces)}
		},
		Map:     g.list,
		Equal:   hostAddresses.equal,
		Reducer: func(ambient.Site) func([]incr.Delta[hostAddresses]) pmap.Map[entry] { return new(addressIndex).add },
	})
}

// list returns one service for each namespace whose definition some client gets. ztunnel picks
// among them by its client's namespace, and so must never be given a loser.
func (g *Generator) list(c *incr.Ctx, site ambient.Site, hostname string, _ bool) (l hostAddresses) {
	if hostname == "" {
		return hostAddresses{workloads: g.Registry.Workloads(c)}
	}
	public := g.Registry.Resolve(c, hostname, aggregate.Client{Cluster: site.Cluster})
	// For a client that cannot see a Service, ztunnel falls back to any range over its ClusterIP.
	hidden := func(within netip.Prefix) []netip.Addr { return g.Registry.PrivateAddresses(c, within) }
	var listed []string
	for _, d := range g.Registry.Definitions(c, hostname) {
		namespace := d.Ref.Namespace
		service := public
		if d.Class != registry.ClassOther {
			service = g.Registry.Resolve(c, hostname, aggregate.Client{Namespace: d.Exported().Audience(namespace), Cluster: site.Cluster})
		}
		if service == nil || service.Owner != d || d.Resolution == registry.ResolveAlias || slices.Contains(listed, namespace) {
			continue
		}
		if !d.Kubernetes() && g.Registry.CoversNamespace(c, hostname) {
			continue // its DNS would answer for Services: by their short names, or where it has not been told of them
		}
		listed = append(listed, namespace)
		key := namespace + "/" + hostname
		built, addresses := site.Service(service, d.Kubernetes() || public != nil && public.Owner.Ref.Namespace == namespace, hidden)
		l.services = append(l.services, &listedService{resources.Encode(key, built), addresses})
		l.memberships = appendMemberships(l.memberships, key, g.Registry.Endpoints(c, service))
	}
	return l
}

func appendMemberships(all []membership, service string, endpoints []aggregate.Endpoint) []membership {
	first, ports := len(all), map[string][]ambient.Port{}
	for i := range endpoints {
		e := &endpoints[i]
		if e.Port == 0 {
			continue // a Unix socket
		}
		m := membership{uid: ambient.EndpointUID(e), service: service}
		if ports[m.uid] == nil {
			if e.Workload == nil {
				m.synthetic = ambient.SyntheticWorkload(e)
			}
			all = append(all, m)
		}
		if !slices.ContainsFunc(ports[m.uid], func(p ambient.Port) bool { return p.Service == e.ServicePort }) {
			ports[m.uid] = append(ports[m.uid], ambient.Port{Service: e.ServicePort, Target: e.Port})
		}
	}
	for i := first; i < len(all); i++ {
		all[i].ports = intern.Of(ports[all[i].uid])
	}
	return all
}

// An addressIndex adds up hostAddresses.
type addressIndex struct{ entries pmap.Editor[entry] }

func (d *addressIndex) add(deltas []incr.Delta[hostAddresses]) pmap.Map[entry] {
	for _, delta := range deltas {
		for change := range pmap.Diff(delta.Old.workloads, delta.New.workloads) {
			w := change.New
			if w == nil {
				w = change.Old
			}
			d.edit(ambient.UID(w.Ref), func(e *entry) { e.workload = change.New })
		}
		for _, s := range delta.Old.services {
			d.edit(s.resource.Name(), func(e *entry) { e.service = nil })
		}
		for _, s := range delta.New.services {
			d.edit(s.resource.Name(), func(e *entry) { e.service = s })
		}
		d.move(delta.Old.memberships, delta.New.memberships)
	}
	return d.entries.Map()
}

// move touches only the workloads whose membership differs.
func (d *addressIndex) move(from, to []membership) {
	added := make(map[membership]bool, len(to))
	for _, m := range to {
		added[m] = true
	}
	for _, m := range from {
		if added[m] {
			delete(added, m)
		} else {
			d.edit(m.uid, func(e *entry) { e.memberships = e.memberships.Without(m.service) })
		}
	}
	for m := range added {
		d.edit(m.uid, func(e *entry) { e.memberships = e.memberships.With(m.service, m) })
	}
}

func (d *addressIndex) edit(name string, change func(*entry)) {
	e, _ := d.entries.Get(name)
	if change(&e); e.service == nil && e.workload == nil && e.memberships.Len() == 0 {
		d.entries.Delete(name)
	} else {
		d.entries.Set(name, e)
	}
}
