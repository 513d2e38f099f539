package waypoint

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/hbone"
	"github.com/fairway-mesh/fairway/xds"
)

// An address is one that a tunnel may ask for, with the routes that then apply.
type address struct {
	domain string       // "ip:port", "ip:*" for a workload, or anyDomain
	within netip.Prefix // under anyDomain
	rank   string       // of several objects that have the same domain, the lowest gets it
	routes string       // the bytes of a virtual host that has nothing else
}

// anyDomain is that of the one virtual host for all ranges.
const anyDomain = "*"

func encodeRoutes(all ...*routev3.Route) string {
	return string(resources.Encode("routes", &routev3.VirtualHost{Routes: all}).Bytes())
}

// An addressIndex gives each domain to one object: Envoy rejects routes that repeat one. The zero addressIndex is empty.
type addressIndex struct {
	claims  map[string]map[string][]address // by domain, then item
	changed map[string]bool
	hosts   resources.Parts
	current *addressTable
}

// An addressTable is some virtual hosts of the tunnels' route configuration.
type addressTable struct{ parts []*xds.Part }

func (x *addressIndex) move(id string, from, to []address) {
	if slices.Equal(from, to) {
		return
	}
	if x.claims == nil {
		x.claims, x.changed = map[string]map[string][]address{}, map[string]bool{}
	}
	for _, a := range from {
		delete(x.claims[a.domain], id)
		x.changed[a.domain] = true
	}
	for _, a := range to {
		if x.claims[a.domain] == nil {
			x.claims[a.domain] = map[string][]address{}
		}
		x.claims[a.domain][id] = append(x.claims[a.domain][id], a)
		x.changed[a.domain] = true
	}
}

func (x *addressIndex) table() *addressTable {
	if x.current != nil && len(x.changed) == 0 {
		return x.current
	}
	for domain := range x.changed {
		if len(x.claims[domain]) == 0 {
			delete(x.claims, domain)
			x.hosts.Set(domain, nil)
		} else {
			x.hosts.Set(domain, virtualHost(domain, slices.Concat(slices.Collect(maps.Values(x.claims[domain]))...)))
		}
	}
	clear(x.changed)
	x.current = &addressTable{x.hosts.Joined()}
	return x.current
}

func virtualHost(domain string, claims []address) *xds.Part {
	slices.SortFunc(claims, func(a, b address) int {
		return cmp.Or(cmp.Compare(b.within.Bits(), a.within.Bits()), cmp.Compare(a.rank, b.rank), cmp.Compare(a.routes, b.routes))
	})
	if domain != anyDomain {
		claims = claims[:1]
	}
	// Protobuf reads messages that are put end to end as one, with their routes in that order.
	var joined []byte
	for _, claim := range claims {
		joined = append(joined, claim.routes...)
	}
	host := &routev3.VirtualHost{Name: domain, Domains: []string{domain}}
	host.ProtoReflect().SetUnknown(joined)
	return resources.EncodePart(&routev3.RouteConfiguration{VirtualHosts: []*routev3.VirtualHost{host}})
}

var routesFrame = resources.EncodePart(hbone.WaypointRoutes())

func tunnelRoutes(services, workloads *addressTable) *xds.Resource {
	return xds.Assemble(xds.RouteType, hbone.Terminate, slices.Concat([]*xds.Part{routesFrame}, services.parts, workloads.parts))
}
