package view

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A range, a whole port or a wildcard name would also catch traffic meant for Kubernetes Services,
// even for those that the client cannot see. Guards are narrower matches that give that traffic
// the treatment it would have had without such a claim.

// guard adds guards for names to the door, and returns those for addresses: listeners with only
// the rest of its chains. A listener that the view has of its own takes precedence over one of these.
func (b *doorBuilder) guard(c *incr.Ctx, rest []listener.Chain) (guards resources) {
	wildcards := b.wildcards()
	catches := b.broadMatches()
	if len(wildcards) == 0 && len(catches) == 0 {
		return nil
	}
	guarded := map[netip.Addr]bool{}
	for _, holder := range b.Registry.ReservedOnPort(c, b.socket.Port) {
		b.guardNames(holder, wildcards)
		if len(catches) == 0 {
			continue
		}
		for _, address := range b.addressesOf(c, holder) {
			caught := slices.ContainsFunc(catches, func(subnet netip.Prefix) bool { return !subnet.IsValid() || subnet.Contains(address) })
			if caught && b.view.client.Families.Has(address) && !guarded[address] {
				at := listener.Socket{Address: address, Port: b.socket.Port}
				guarded[address], guards = true, append(guards, encode(at.Name(), b.listeners.Outbound(at, rest)))
			}
		}
	}
	return guards
}

// addressesOf returns what a Service's names stand for. Those of a headless one count only if they
// are its pods', or anyone could take an address from a range by listing it in a slice.
func (b *doorBuilder) addressesOf(c *incr.Ctx, holder *aggregate.Definition) (addresses []netip.Addr) {
	for _, prefix := range holder.Addresses {
		addresses = append(addresses, prefix.Addr())
	}
	if !holder.Headless() {
		return addresses
	}
	client := aggregate.Client{Namespace: holder.Exported().Audience(holder.Ref.Namespace), Cluster: b.view.place.Cluster}
	if service := b.Registry.Resolve(c, holder.Hostnames[0], client); service != nil && service.Owner == holder {
		for _, e := range b.Registry.Endpoints(c, service) {
			if address, err := netip.ParseAddr(e.Address); err == nil && e.Workload != nil && slices.Contains(e.Workload.Addresses, e.Address) {
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

func (b *doorBuilder) wildcards() (hostnames []string) {
	for _, c := range b.ranked {
		if b.Registry.CoversNames(c.hostname) {
			hostnames = append(hostnames, c.hostname)
		}
	}
	return hostnames
}

// broadMatches returns the subnets in which a chain takes connections whatever name they give.
// An invalid one stands for every address.
func (b *doorBuilder) broadMatches() (subnets []netip.Prefix) {
	if !b.socket.Address.IsUnspecified() || b.socket.Bound {
		return nil
	}
	for _, chain := range b.chains {
		if m := chain.Match; m.Subnet.IsValid() || m.SNI == "" || m.SNI == "*" {
			subnets = append(subnets, m.Subnet)
		}
	}
	return subnets
}

func (b *doorBuilder) guardNames(holder *aggregate.Definition, wildcards []string) {
	hostname := holder.Hostnames[0]
	names := slices.DeleteFunc(namesOf(holder, hostname, holder.Ref.Namespace == b.view.namespace), func(name string) bool {
		return !slices.ContainsFunc(wildcards, func(wildcard string) bool { return hostmatch.Covers(wildcard, name) })
	})
	if len(names) == 0 {
		return
	}
	if own, _ := b.claims.Get(hostname); own == nil || own.host == nil || !own.kubernetes() {
		host := listener.UnknownHost(b.view.scope.RegistryOnly)
		host.Name, host.Domains = hostname+":"+strconv.Itoa(int(b.socket.Port)), names
		b.addHost(host, nil)
	}
	if slices.ContainsFunc(b.chains, func(chain listener.Chain) bool { return strings.HasPrefix(chain.Match.SNI, "*.") }) {
		for _, name := range names {
			b.chains = append(b.chains, listener.Chain{Match: listener.Match{SNI: name}, Filters: b.listeners.Unknown(b.view.scope.RegistryOnly)})
		}
	}
}
