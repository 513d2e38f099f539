package difference

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

func losesToServiceBesideIt(c aggregate.Conflict) bool {
	return entryLosesBy(aggregate.RuleKubernetes)(c) && c.Winner.Namespace == c.Loser.Namespace
}

func losesToServiceElsewhere(c aggregate.Conflict) bool {
	return entryLosesBy(aggregate.RuleKubernetes)(c) && c.Winner.Namespace != c.Loser.Namespace
}

func portsDifferBetweenClusters(c aggregate.Conflict) bool {
	return c.Rule == aggregate.RulePortClash && c.Loser.Kind == registry.KindService
}

// mergesOtherwise reports whether an entry merges without conflict, but not as istiod merges it.
func mergesOtherwise(m *Mesh, h host) bool {
	definitions := m.Registry.Definitions(m.Ctx, h.name)
	lead := definitions[slices.IndexFunc(definitions, func(d *aggregate.Definition) bool { return d.Ref.Namespace == h.Ref.Namespace })]
	if lead == h.Definition || lead.Class != registry.ClassEntry || !h.MergesInto(lead) || slices.Equal(h.Ports, lead.Ports) {
		return false
	}
	return !maps.Equal(h.Selector, lead.Selector) || !slices.Equal(h.ExportTo, lead.ExportTo) || h.hasPort(func(p registry.Port) bool {
		return slices.ContainsFunc(lead.Ports, func(q registry.Port) bool { return (p.Name == q.Name) != (p.Number == q.Number) })
	})
}

func mayBeHTTP(p registry.Port) bool {
	return p.Protocol.IsHTTP() || p.Protocol == registry.ProtocolAuto
}

// takesWholePort reports whether an entry has no address to tell a port's connections apart by.
func (h host) takesWholePort(p registry.Port) bool {
	everywhere := len(h.Addresses) == 0 || slices.ContainsFunc(h.Addresses, func(a netip.Prefix) bool { return a.Addr().IsUnspecified() })
	return !h.Kubernetes() && everywhere && (p.Protocol == registry.ProtocolTCP || p.Protocol == registry.ProtocolAuto)
}

func takesAServicesPort(m *Mesh, h host) bool {
	return h.hasPort(func(p registry.Port) bool {
		return h.takesWholePort(p) && hasServiceOn(m, p.Number)
	})
}

func hasServiceOn(m *Mesh, port uint16) bool {
	for _, services := range m.Registry.ReservedIn(m.Ctx, port, netip.Prefix{}) {
		for _, service := range services.All() {
			if m.Registry.Selected(m.Ctx, service.Ref) {
				return true
			}
		}
	}
	return false
}

func takesWholeTCPPort(_ *Mesh, h host) bool {
	return h.hasPort(func(p registry.Port) bool { return h.takesWholePort(p) && p.Protocol == registry.ProtocolTCP })
}

func hasSeveralHTTPAddresses(_ *Mesh, h host) bool {
	return !h.Kubernetes() && len(h.Addresses) > 1 && h.hasPort(mayBeHTTP)
}

func hasRange(_ *Mesh, h host) bool {
	return slices.ContainsFunc(h.Addresses, func(a netip.Prefix) bool { return !a.IsSingleIP() })
}

// mayGetAutomaticTLSAddress does not ask whether it has one: files and a new cluster have none yet.
func mayGetAutomaticTLSAddress(_ *Mesh, h host) bool {
	return !h.Kubernetes() && len(h.Addresses) == 0 && h.Resolution != registry.ResolveNone && h.speaks(registry.ProtocolTLS)
}

func tlsAddresses(h host) []netip.Prefix {
	if h.Kubernetes() || !h.speaks(registry.ProtocolTLS) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(h.Addresses), func(a netip.Prefix) bool { return !a.IsSingleIP() })
}

var sharesTLSAddress = sharing(tlsAddresses)

func isHeadless(_ *Mesh, h host) bool { return h.Headless() }

func isHeadlessHTTP(_ *Mesh, h host) bool {
	return h.Headless() && h.hasPort(func(p registry.Port) bool { return p.Protocol.IsHTTP() })
}

func resolvesByDNS(_ *Mesh, h host) bool {
	return h.Resolution == registry.ResolveDNS || h.Resolution == registry.ResolveDNSRoundRobin
}

func speaksGRPCWeb(_ *Mesh, h host) bool { return h.speaks(registry.ProtocolGRPCWeb) }

func prefersNearEndpoints(_ *Mesh, h host) bool {
	return h.Distribution == registry.PreferSameZone || h.Distribution == registry.PreferSameNode
}
