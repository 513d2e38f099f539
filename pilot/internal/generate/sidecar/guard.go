package sidecar

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

// A range, a whole port or a wildcard name would also catch traffic meant for Kubernetes Services,
// even for those that the client cannot see. A guard is a narrower listener or match that takes
// that traffic first, and treats it as if the broad match did not exist.

// broadMatches returns the subnets in which a chain takes connections whatever name they give.
// An invalid one stands for every address.
func (b *rankedBuilder) broadMatches() (subnets []netip.Prefix) {
	if !b.socket.Address.IsUnspecified() || b.socket.Bound {
		return nil
	}
	for _, chain := range b.chains {
		if m := chain.Match; m.Subnet.IsValid() || m.SNI == "" || m.SNI == "*" {
			subnets = append(subnets, m.Subnet)
		}
	}
	slices.SortFunc(subnets, netip.Prefix.Compare)
	return slices.Compact(subnets)
}

// A guardKey identifies the guards of the addresses in one subnet. Views share them, whatever their scope.
type guardKey struct {
	defaultChains
	subnet   netip.Prefix
	families proxy.Families
	cluster  string
}

func (g *Generator) guardedServices(c *incr.Ctx, key guardKey) []pmap.Map[*aggregate.Definition] {
	return g.Registry.ReservedIn(c, key.socket.Port, key.subnet)
}

// addressGuards returns a listener on each of a Service's addresses, with only the shared listener's
// default chains. A listener that the view has of its own takes precedence over one of these.
func (g *Generator) addressGuards(c *incr.Ctx, key guardKey, _ string, holder *aggregate.Definition) (guards resources.List) {
	if !g.Registry.Selected(c, holder.Ref) {
		return nil
	}
	for _, address := range g.addressesOf(c, holder, key.cluster) {
		if (!key.subnet.IsValid() || key.subnet.Contains(address)) && key.families.Has(address) {
			at := listener.Socket{Address: address, Port: key.socket.Port}
			guards = append(guards, encodeForAddress(key.own, g.listeners.With(key.own).Reserved(at, key.buildDefault(g.listeners))))
		}
	}
	return guards
}

// addressesOf returns what a Service's names stand for. Those of a headless one count only if they
// are its pods', or anyone could take an address from a range by listing it in a slice.
func (g *Generator) addressesOf(c *incr.Ctx, holder *aggregate.Definition, cluster string) (addresses []netip.Addr) {
	for _, prefix := range holder.Addresses {
		addresses = append(addresses, prefix.Addr())
	}
	if !holder.Headless() {
		return addresses
	}
	client := aggregate.Client{Namespace: holder.Exported().Audience(holder.Ref.Namespace), Cluster: cluster}
	if service := g.Registry.Resolve(c, holder.Hostnames[0], client); service != nil && service.Owner == holder {
		for _, e := range g.Registry.Endpoints(c, service) {
			if address, err := netip.ParseAddr(e.Address); err == nil && e.Workload != nil && slices.Contains(e.Workload.Addresses, e.Address) {
				addresses = append(addresses, address)
			}
		}
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}

// guardNames adds a virtual host and chains for the names of Services that the listener's wildcards cover.
func (b *rankedBuilder) guardNames(c *incr.Ctx) {
	matchesSNI := slices.ContainsFunc(b.chains, func(chain listener.Chain) bool { return strings.HasPrefix(chain.Match.SNI, "*.") })
	for _, part := range b.bestFirst {
		if !part.coversNames {
			continue
		}
		for _, holder := range b.Registry.ReservedUnder(c, b.socket.Port, part.hostname) {
			names := slices.DeleteFunc(withPods(holder.Names(holder.Hostnames[0], holder.Ref.Namespace == b.namespace), holder), func(name string) bool {
				return !hostmatch.Covers(part.hostname, strings.TrimSuffix(name, "."))
			})
			b.guardHost(holder.Hostnames[0], names)
			if matchesSNI {
				for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, ".") }) {
					b.chains = append(b.chains, listener.Chain{Match: listener.Match{SNI: name}, Filters: b.listeners.Unknown(b.registryOnly)})
				}
			}
		}
	}
}

// guardHost adds a virtual host for those of a Service's domains that have none. It treats them as unknown
// destinations: passed through, or blocked under REGISTRY_ONLY.
func (b *rankedBuilder) guardHost(hostname string, names []string) {
	if own, _ := b.allParts.Get(hostname); own != nil && own.host != nil && own.kubernetes() {
		return
	}
	host := listener.UnknownHost(b.registryOnly)
	host.Name, host.Domains = hostname+":"+strconv.Itoa(int(b.socket.Port)), nil
	for _, name := range names {
		if standIn, _ := b.allParts.Get(strings.TrimSuffix(name, ".")); standIn == nil || standIn.host == nil || standIn.owner == nil && name != standIn.hostname {
			host.Domains = append(host.Domains, name)
		}
	}
	b.addHost(host, nil)
}
