package ztunnel

import (
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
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
	waypoint  string // see serviceOfWaypoint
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

// hostAddresses are what one namespace's declaration of a hostname adds to the index. The zero
// declaration adds every workload.
type hostAddresses struct {
	service     *listedService
	memberships []membership
	workloads   pmap.Map[*aggregate.Workload]
}

func (l hostAddresses) equal(other hostAddresses) bool {
	return l.workloads == other.workloads && slices.Equal(l.memberships, other.memberships) &&
		(l.service == other.service || l.service != nil && other.service != nil && l.service.resource.Equal(other.service.resource))
}

func (g *Generator) newIndex(graph *incr.Graph) *incr.Fold[ambient.Site, aggregate.Declaration, hostAddresses, pmap.Map[entry]] {
	workloads := pmap.Map[aggregate.Declaration]{}.With("", aggregate.Declaration{})
	return incr.NewFold(graph, incr.FoldSpec[ambient.Site, aggregate.Declaration, hostAddresses, pmap.Map[entry]]{
		Items: func(c *incr.Ctx, _ ambient.Site) []pmap.Map[aggregate.Declaration] {
			return []pmap.Map[aggregate.Declaration]{workloads, g.Registry.Declarations(c)}
		},
		Map:     g.list,
		Equal:   hostAddresses.equal,
		Reducer: func(ambient.Site) func([]incr.Delta[hostAddresses]) pmap.Map[entry] { return new(addressIndex).add },
	})
}

// list returns a namespace's service for a hostname, if some client gets it. ztunnel picks among
// those of a hostname by its client's namespace, and so must never be given a loser.
func (g *Generator) list(c *incr.Ctx, site ambient.Site, key string, declared aggregate.Declaration) hostAddresses {
	if key == "" {
		return hostAddresses{workloads: g.Registry.Workloads(c)}
	}
	namespace, hostname := declared.Namespace, declared.Hostname
	public := g.Registry.Resolve(c, hostname, aggregate.Client{Cluster: site.Cluster})
	// For a client that cannot see a Service, ztunnel falls back to any range over its ClusterIP.
	hidden := func(within netip.Prefix) []netip.Addr { return g.Registry.PrivateAddresses(c, within) }
	for _, d := range g.Registry.DefinitionsIn(c, declared) {
		service := public
		if d.Class != registry.ClassOther {
			service = g.Registry.Resolve(c, hostname, aggregate.Client{Namespace: d.Exported().Audience(namespace), Cluster: site.Cluster})
		}
		if service == nil || service.Owner != d || d.Resolution == registry.ResolveAlias {
			continue
		}
		if !d.Kubernetes() && g.Registry.CoversNamespace(c, hostname) {
			continue // its DNS would answer for Services: by their short names, or where it has not been told of them
		}
		built, addresses := site.Service(service, d.Kubernetes() || public != nil && public.Owner.Ref.Namespace == namespace, hidden)
		binding := waypoint.ForService(c, g.Store, service)
		built.GetService().Waypoint = ambient.Waypoint(binding)
		return hostAddresses{
			service:     &listedService{resources.Encode(key, built), addresses, serviceOfWaypoint(binding)},
			memberships: membershipsOf(key, g.Registry.Endpoints(c, service)),
		}
	}
	return hostAddresses{}
}

func membershipsOf(service string, endpoints []aggregate.Endpoint) (all []membership) {
	ports := map[string][]ambient.Port{}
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
	for i := range all {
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
		if s := delta.Old.service; s != nil {
			d.edit(s.resource.Name(), func(e *entry) { e.service = nil })
		}
		if s := delta.New.service; s != nil {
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
