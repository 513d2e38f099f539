package review

import (
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/config/waypoint"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A destination is what a waypoint tells its entries apart by.
type destination struct {
	waypoint registry.Waypoint
	prefix   netip.Prefix
	port     uint16
}

func (r reviewer) destinationsOf(entry *aggregate.Service) (all []destination) {
	name := waypoint.ForService(r.ctx, r.Store, entry).Name
	for _, port := range entry.Ports {
		for _, prefix := range port.Addresses {
			all = append(all, destination{name, prefix.Masked(), port.Number})
		}
	}
	return all
}

// reviewOverlaps reports the entries that their waypoint cannot tell from another. Of two ranges that
// overlap, one contains the other, so each looks only for those that contain it.
func (r reviewer) reviewOverlaps(entries []*aggregate.Service) {
	declared := map[destination][]registry.Ref{}
	for _, entry := range entries {
		for _, d := range r.destinationsOf(entry) {
			if !slices.Contains(declared[d], entry.Owner.Ref) {
				declared[d] = append(declared[d], entry.Owner.Ref)
			}
		}
	}
	for _, entry := range entries {
		for _, d := range r.destinationsOf(entry) {
			for ; d.prefix.IsValid(); d.prefix = netip.PrefixFrom(d.prefix.Addr(), d.prefix.Bits()-1).Masked() {
				for _, other := range declared[d] {
					r.reportOverlap(d.waypoint, entry.Owner.Ref, other)
					r.reportOverlap(d.waypoint, other, entry.Owner.Ref)
				}
			}
		}
	}
}

func (r reviewer) reportOverlap(name registry.Waypoint, entry, other registry.Ref) {
	if entry == other {
		return
	}
	r.add(entry, registry.Problem{
		Severity: registry.Invalid, Field: "spec.addresses", Remedy: "give each its own addresses, or its own waypoint",
		Reason: "overlap those of " + other.String() + ", and waypoint " + name.String() + " gives those calls the endpoints and policies of the narrower, or else the older",
	})
}

// reviewAddresses reports the entries whose addresses do not tell a waypoint where a call is to go.
func (r reviewer) reviewAddresses(service *aggregate.Service) {
	owner := service.Owner
	if len(owner.Hostnames) > 1 && len(owner.Addresses) > 0 {
		r.warn(owner.Ref, "spec.addresses", "", "the hosts share these, and a waypoint goes by the address, so it takes every call as one to "+owner.Hostnames[0],
			"write an entry for each host, or leave the addresses to be allocated")
	}
	if owner.Resolution == registry.ResolveNone && (len(owner.Addresses) != 1 || !owner.Addresses[0].IsSingleIP()) {
		r.warn(owner.Ref, "spec.addresses", "", "a sidecar or a gateway cannot tell the waypoint which of these was dialled, so its calls are refused",
			"write an entry for each address, or use resolution DNS or STATIC")
	}
}

// reviewTakenAddresses reports the entries that declare the address of a workload of their waypoint, which outranks them there.
func (r reviewer) reviewTakenAddresses(entries []*aggregate.Service, workloads []*aggregate.Workload) {
	type place struct {
		waypoint registry.Waypoint
		address  string
	}
	holders := map[place]*aggregate.Workload{}
	for _, w := range workloads {
		if b := waypoint.ForWorkload(r.ctx, r.Store, w); b.Usable() {
			for _, address := range w.Addresses {
				holders[place{b.Name, address}] = w
			}
		}
	}
	for _, entry := range entries {
		name := waypoint.ForService(r.ctx, r.Store, entry).Name
		for _, declared := range entry.Owner.Addresses {
			address := declared.Addr().String()
			if w := holders[place{name, address}]; w != nil && declared.IsSingleIP() {
				r.add(entry.Owner.Ref, registry.Problem{
					Severity: registry.Invalid, Field: "spec.addresses", Value: address, Remedy: "leave the address to be allocated",
					Reason: "is that of " + w.Ref.String() + ", so waypoint " + name.String() + " takes the calls for that workload's, and skips this entry's policies and routes",
				})
			}
		}
	}
}
