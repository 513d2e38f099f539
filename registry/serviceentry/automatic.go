package serviceentry

import (
	"cmp"
	"slices"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/internal/convert"
)

const autoAllocateLabel = "networking.istio.io/enable-autoallocate-ip"

// AutomaticHosts returns the hosts that qualify for automatic addresses, sorted and in canonical
// form, given an entry's own labels and its spec. Addresses in the status of any other are ignored.
func AutomaticHosts(labels map[string]string, spec *networking.ServiceEntry) []string {
	resolved := spec.GetResolution() == networking.ServiceEntry_STATIC || resolvesNames(spec)
	if !resolved || len(spec.GetAddresses()) > 0 || labels[autoAllocateLabel] == "false" {
		return nil
	}
	var hosts []string
	for _, text := range spec.GetHosts() {
		if host := convert.Hostname(text); isDNSName(host) {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// allocations reads the hosts' addresses from the status. Whatever else is there is the allocating
// controller's to clear, and no fault of the entry's author.
func allocations(hosts []string, status *networking.ServiceEntryStatus) []registry.Allocation {
	var all []registry.Allocation
	for _, stored := range status.GetAddresses() {
		host := convert.Hostname(stored.GetHost())
		_, wanted := slices.BinarySearch(hosts, host)
		if address, ok := convert.ParseIP(stored.GetValue()); ok && wanted {
			all = append(all, registry.Allocation{Hostname: host, Address: address})
		}
	}
	slices.SortFunc(all, func(a, b registry.Allocation) int {
		return cmp.Or(cmp.Compare(a.Hostname, b.Hostname), a.Address.Compare(b.Address))
	})
	return slices.Compact(all)
}
