package consul

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"github.com/hashicorp/consul/api"

	"github.com/fairway-mesh/fairway/registry"
)

func TestAddressesAreDistinctInRangeAndIndependentOfOrder(t *testing.T) {
	var hostnames []string
	for i := range 30_000 { // enough for several to hash alike
		hostnames = append(hostnames, fmt.Sprintf("s%d.service.consul", i))
	}
	all, taken := allocate(hostnames), map[netip.Addr]bool{}
	entries := []netip.Prefix{netip.MustParsePrefix("240.240.0.0/16"), netip.MustParsePrefix("2001:2::/48")}
	for _, hostname := range hostnames {
		for i, within := range []netip.Prefix{rangeV4, rangeV6} {
			address := all[hostname][i].Address
			if taken[address] || !within.Contains(address) || entries[i].Contains(address) || looksSpecial(address) {
				t.Fatalf("%s has %s", hostname, address)
			}
			taken[address] = true
		}
	}
	if slices.Reverse(hostnames); !reflect.DeepEqual(all, allocate(hostnames)) {
		t.Error("the addresses depend on the order of the names")
	}
}

func TestAContestedAddressGoesToNobody(t *testing.T) {
	const first, second, contested = "s8030", "s8323", "244.168.242.183"
	c := newCatalog(Options{Suffix: DefaultSuffix})
	changes := func() map[string]string {
		addresses := map[string]string{}
		for _, record := range c.changes() {
			if service, ok := record.Value.(*registry.Service); ok {
				addresses[record.Ref.Name] = service.Allocated[0].Address.String()
			}
		}
		return addresses
	}
	entries := []*api.ServiceEntry{entry("192.0.2.1", 80)}
	c.put(first, entries)
	c.put("bystander", entries)
	if got := changes(); got[first] != contested {
		t.Fatalf("alone: %v, want %s", got, contested)
	}
	c.put(second, entries)
	if got := changes(); len(got) != 2 || got[first] == contested || got[second] == contested || got[first] == got[second] {
		t.Errorf("together: %v, want two other addresses", got)
	}
	c.remove(first)
	if got := changes(); len(got) != 1 || got[second] != contested {
		t.Errorf("alone again: %v, want %s as after a cold start", got, contested)
	}
}
