package sidecar

import (
	"cmp"
	"net/netip"
	"strconv"
	"strings"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/resources"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/cluster"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/route"
	"github.com/fairway-mesh/fairway/registry"
)

// ownChains take every connection to an address or a subnet that is the port's own.
func (b portBuilder) ownChains(subnet netip.Prefix) []listener.Chain {
	chains := b.ruleChains(subnet)
	if b.protocol == registry.ProtocolAuto {
		chains = append(chains, listener.Chain{Match: listener.Match{Subnet: subnet, HTTP: true}, Filters: b.ownHTTP()})
	}
	return append(chains, b.defaultChain(subnet))
}

// defaultChain sends the connections that no rule takes to the host itself.
func (b portBuilder) defaultChain(subnet netip.Prefix) listener.Chain {
	target := b.DefaultTarget()
	spec, found := b.Clusters[target.Cluster]
	return listener.Chain{
		Match: listener.Match{Subnet: subnet}, Filters: b.forward([]route.WeightedTarget{{Target: target}}),
		ByDestination: found && spec.Discovery() == cluster.ByOriginalDestination,
	}
}

// rangeChains take the port's connections to a range. Other hosts live there too, so TLS needs the name.
func (b portBuilder) rangeChains(subnet netip.Prefix) []listener.Chain {
	if b.protocol == registry.ProtocolTLS {
		return append(b.ruleChains(subnet), b.nameChains(subnet)...)
	}
	return b.ownChains(subnet)
}

// ownHTTP routes every request as the host's, whatever name it gives.
func (b portBuilder) ownHTTP() listener.Filters {
	if b.built.routes.Named(b.name()) == nil {
		host := &routev3.VirtualHost{Name: b.name(), Domains: []string{"*"}, Routes: b.httpRoutes(), IncludeRequestAttemptCount: true}
		b.built.routes = append(b.built.routes, resources.Encode(b.name(), listener.Routes(b.name(), host)))
	}
	return b.listeners.HTTP(b.Hostname+"_"+strconv.Itoa(int(b.Port)), b.name())
}

// sharedChains take what they can of a listener that other hosts have too: TLS by its server name,
// and anything else whole.
func (b portBuilder) sharedChains() []listener.Chain {
	switch {
	case b.protocol == registry.ProtocolTLS:
		return append(b.ruleChains(netip.Prefix{}), b.nameChains(netip.Prefix{})...)
	case b.byNameOnly() || b.declared.Displaced:
		return nil
	}
	return append(b.ruleChains(netip.Prefix{}), b.defaultChain(netip.Prefix{}))
}

// restTargets returns where a TCP port sends the connections that no rule picks by their subnet.
func (b portBuilder) restTargets() []route.WeightedTarget {
	for _, r := range b.L4Routes() {
		if len(r.SNI) == 0 && (len(r.Subnets) == 0 || r.Subnets[0].Bits() == 0) {
			return r.Targets
		}
	}
	return []route.WeightedTarget{{Target: b.DefaultTarget()}}
}

// nameChains take TLS by the host's names.
func (b portBuilder) nameChains(subnet netip.Prefix) (chains []listener.Chain) {
	forward := b.forward([]route.WeightedTarget{{Target: b.DefaultTarget()}})
	for _, name := range b.key.names() {
		partial := strings.HasPrefix(name, "*") && !strings.HasPrefix(name, "*.") // Envoy would reject it
		if !partial && !strings.HasSuffix(name, ".") {
			chains = append(chains, listener.Chain{Match: listener.Match{Subnet: subnet, SNI: name}, Filters: forward})
		}
	}
	return chains
}

// ruleChains are the VirtualService's: its TLS routes on a TLS port, and its TCP routes on any other.
func (b portBuilder) ruleChains(subnet netip.Prefix) (chains []listener.Chain) {
	for _, r := range b.L4Routes() {
		match := listener.Match{Subnet: subnet}
		if len(r.Subnets) > 0 {
			match.Subnet = cmp.Or(narrowing(r.Subnets[0]), subnet)
		}
		if len(r.SNI) == 0 && b.protocol != registry.ProtocolTLS {
			chains = append(chains, listener.Chain{Match: match, Filters: b.forward(r.Targets)})
		} else if b.protocol == registry.ProtocolTLS {
			for _, match.SNI = range r.SNI {
				chains = append(chains, listener.Chain{Match: match, Filters: b.forward(r.Targets)})
			}
		}
	}
	return chains
}

func (b portBuilder) forward(targets []route.WeightedTarget) listener.Filters {
	f := listener.Forwarding{Targets: targets, Connections: b.Clusters[targets[0].Cluster].Connections}
	for _, target := range targets {
		spec, found := b.Clusters[target.Cluster]
		if found && spec.AnnouncesHTTP() {
			f.Opaque = true
		}
		// Also while the mesh has no tunnels: a chain that changed with the first would close its connections.
		if found && b.key.speaksHBONE && spec.MayTunnelByDestination() {
			f.Before.Traffic = listener.Filters{listener.NoteDialled}
		}
	}
	return b.listeners.TCP(f)
}

// narrowing returns no subnet for one of every address. Envoy ranks the two alike, and would pick
// between their chains by chance.
func narrowing(subnet netip.Prefix) netip.Prefix {
	if subnet.Bits() == 0 {
		return netip.Prefix{}
	}
	return subnet
}
