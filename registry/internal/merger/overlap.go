package merger

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/internal/hostmatch"
	"github.com/fairway-mesh/fairway/registry"
)

// This file finds the partial losses: the definition serves its hostname, but not all that it asked for.

// checkPorts reports members of one service that disagree about a port.
func (h *hearing) checkPorts(members []*Definition) {
	for i, later := range members {
		for _, port := range later.Ports {
			for _, earlier := range members[:i] {
				for _, kept := range earlier.Ports {
					if reason := portClash(earlier, kept, port); reason != "" {
						h.record(earlier, later, Conflict{
							Rule: RulePortClash, Partial: true, Reason: reason, Remedy: "declare the port alike in both, or in only one",
						})
					}
				}
				if slices.ContainsFunc(earlier.Ports, func(p registry.Port) bool { return p.Number == port.Number }) {
					break // this one's is served, so the others' do not count
				}
			}
		}
	}
}

func portClash(earlier *Definition, kept, port registry.Port) string {
	switch {
	case kept.Number != port.Number && earlier.Kubernetes() && kept.Name == port.Name:
		return fmt.Sprintf("port %q is %d in one cluster and %d in the other, so each number has only its own cluster's endpoints",
			port.Name, kept.Number, port.Number)
	case kept.Number != port.Number:
		return ""
	case kept.Protocol != port.Protocol:
		return fmt.Sprintf("port %d is served as %s, not as %s", port.Number, protocolName(kept.Protocol), protocolName(port.Protocol))
	case earlier.Resolution == registry.ResolveDNSRoundRobin:
		return fmt.Sprintf("DNS_ROUND_ROBIN takes one endpoint for port %d, that of the oldest entry", port.Number)
	}
	return ""
}

func protocolName(p registry.Protocol) string {
	if p == registry.ProtocolAuto {
		return "a detected protocol"
	}
	return string(p)
}

// checkReservations reports the ClusterIPs and names that a definition lists or covers in vain.
func (h *hearing) checkReservations(d *Definition) {
	for _, prefix := range d.Addresses {
		if holder := h.coveredHolder(d, prefix); holder != nil {
			h.record(holder, d, Conflict{
				Rule: RuleReservedAddress, Partial: true,
				Reason: fmt.Sprintf("%s would take that Service's ClusterIP", AddressText(prefix)),
				Remedy: "use addresses outside the cluster's Service range, or none",
			})
		}
	}
	if holder := h.coveredName(d); holder != nil {
		conflict := reservedName("a name that it matches belongs to that Service, whose clients it does not get")
		conflict.Partial = true
		h.record(holder, d, conflict)
	}
}

// AddressText writes a range as people do: with no length if it is one address.
func AddressText(prefix netip.Prefix) string {
	if prefix.IsSingleIP() {
		return prefix.Addr().String()
	}
	return prefix.String()
}

// coveredHolder returns the first Service whose ClusterIP a definition's address or range would take.
func (h *hearing) coveredHolder(d *Definition, prefix netip.Prefix) *Definition {
	if !prefix.IsSingleIP() {
		return h.firstReserved(d, func(holder *Definition) bool { return slices.ContainsFunc(holder.Addresses, prefix.Overlaps) })
	}
	holder := h.AddressHolder(h.ctx, prefix.Addr(), h.options.LocalCluster)
	if holder == nil || holder == d || d.mayStandIn(holder, "") && !d.sharesClients(holder) {
		return nil
	}
	return holder
}

// coveredName returns the first Service with a name that a wildcard or a dotless hostname matches.
func (h *hearing) coveredName(d *Definition) *Definition {
	if !h.CoversNames(h.hostname) && strings.Contains(h.hostname, ".") {
		return nil
	}
	return h.firstReserved(d, func(holder *Definition) bool {
		names := holder.Names(holder.Hostnames[0], d.reaches(holder.Ref.Namespace))
		return slices.ContainsFunc(names, func(name string) bool { return hostmatch.Covers(h.hostname, name) })
	})
}

func (h *hearing) firstReserved(d *Definition, covered func(holder *Definition) bool) *Definition {
	for _, port := range d.Ports {
		holders := h.ReservedOnPort(h.ctx, port.Number)
		if i := slices.IndexFunc(holders, covered); i >= 0 {
			return holders[i]
		}
	}
	return nil
}

// checkSharedPorts reports a TCP port that a better ranked definition also takes, on the same
// address or for want of one. A proxy has nothing to tell their connections apart by.
func (h *hearing) checkSharedPorts(d *Definition) {
	for _, port := range d.Ports {
		if !d.takesTCP(port.Number) || len(d.Allocated) > 0 {
			continue
		}
		for _, rival := range h.ranked(h.ctx, h.byPort.Get(h.ctx, port.Number)) {
			if rival == d {
				break
			}
			shared := len(d.Addresses)+len(rival.Addresses) == 0 && rival.Class != registry.ClassKubernetes && rival.Class != registry.ClassOther ||
				!rival.Kubernetes() && slices.ContainsFunc(d.Addresses, func(p netip.Prefix) bool { return slices.Contains(rival.Addresses, p) })
			if shared && rival.takesTCP(port.Number) && d.sharesClients(rival) && !slices.Contains(rival.Hostnames, h.hostname) {
				h.record(rival, d, Conflict{
					Rule: RuleAddressTaken, Partial: true,
					Reason: fmt.Sprintf("both take TCP port %d, and no address tells them apart", port.Number),
					Remedy: "give each an address of its own",
				})
				break
			}
		}
	}
}

func (d *Definition) takesTCP(number uint16) bool {
	return slices.ContainsFunc(d.Ports, func(p registry.Port) bool { return p.Number == number && p.Protocol == registry.ProtocolTCP })
}

// sharesClients reports whether some namespace sees both definitions.
func (d *Definition) sharesClients(other *Definition) bool {
	return slices.ContainsFunc(claims{definitions: []*Definition{d, other}}.audiences(), func(namespace string) bool {
		return d.reaches(namespace) && other.reaches(namespace)
	})
}
