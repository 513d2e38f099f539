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

// checkPorts reports the members of one service that disagree with a better one about a port.
func (f *conflictFinder) checkPorts(members []*Definition) {
	if len(members) < 2 {
		return
	}
	type served struct {
		by *Definition
		registry.Port
	}
	byNumber, byName := map[uint16]served{}, map[string][]served{}
	for _, d := range members {
		for _, port := range d.Ports {
			numbered := byNumber[port.Number]
			for _, first := range append([]served{numbered}, byName[port.Name]...) {
				if first.by == nil || first.by == d || numbered.by != nil && numbered.by.Compare(first.by) < 0 {
					continue // only the member that serves the port, or a better one, can clash with it
				}
				if reason := portClash(first.by, first.Port, port); reason != "" {
					f.record(first.by, d, Conflict{
						Rule: RulePortClash, Partial: true, Reason: reason, Remedy: "declare the port alike in both, or in only one",
					})
				}
			}
			if byNumber[port.Number].by == nil {
				byNumber[port.Number] = served{d, port}
			}
			if d.Kubernetes() {
				byName[port.Name] = append(byName[port.Name], served{d, port})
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

// checkReservations reports the ClusterIPs and names that a definition lists or covers, but that a Service keeps.
func (f *conflictFinder) checkReservations(d *Definition) {
	for _, prefix := range d.Addresses {
		if holder := f.coveredHolder(d, prefix); holder != nil {
			f.record(holder, d, Conflict{
				Rule: RuleReservedAddress, Partial: true,
				Reason: fmt.Sprintf("%s would take that Service's ClusterIP", AddressText(prefix)),
				Remedy: "use addresses outside the cluster's Service range, or none",
			})
		}
	}
	if holder := f.coveredName(d); holder != nil {
		conflict := reservedName("a name that it matches belongs to that Service, whose clients it does not get")
		conflict.Partial = true
		f.record(holder, d, conflict)
	}
}

// AddressText writes a range as people do: with no length if it is one address.
func AddressText(prefix netip.Prefix) string {
	if prefix.IsSingleIP() {
		return prefix.Addr().String()
	}
	return prefix.String()
}

// coveredHolder returns the best Service whose ClusterIP a definition's address or range would take.
func (f *conflictFinder) coveredHolder(d *Definition, prefix netip.Prefix) *Definition {
	if !prefix.IsSingleIP() {
		return firstOnPorts(d, func(port uint16) *Definition { return f.bestInRange.Get(f.ctx, portRange{port, prefix}) })
	}
	holder := f.AddressHolder(f.ctx, prefix.Addr(), f.options.LocalCluster)
	if holder == nil || holder == d || d.mayStandIn(holder, "") && !d.sharesClients(holder) {
		return nil
	}
	return holder
}

// coveredName returns the best Service with a name that a wildcard or a dotless hostname matches.
func (f *conflictFinder) coveredName(d *Definition) *Definition {
	switch bare := !strings.Contains(f.hostname, "."); {
	case f.CoversNames(f.hostname), bare && (d.public || hostmatch.IsWildcard(f.hostname)):
		return firstOnPorts(d, func(port uint16) *Definition { return f.bestNamed.Get(f.ctx, portName{port, f.hostname}) })
	case bare:
		// A bare name is a Service's only in its own namespace.
		for _, namespace := range d.audience {
			if holder := f.localHolder(f.ctx, f.hostname, namespace); holder != nil && holder.sharesPort(d) {
				return holder
			}
		}
	}
	return nil
}

func firstOnPorts(d *Definition, find func(port uint16) *Definition) *Definition {
	for _, port := range d.Ports {
		if found := find(port.Number); found != nil {
			return found
		}
	}
	return nil
}

func (d *Definition) sharesPort(other *Definition) bool {
	return slices.ContainsFunc(d.Ports, func(p registry.Port) bool {
		return slices.ContainsFunc(other.Ports, func(q registry.Port) bool { return p.Number == q.Number })
	})
}

// sharesClients reports whether some namespace sees both definitions.
func (d *Definition) sharesClients(other *Definition) bool {
	return d.public && other.public || slices.ContainsFunc(d.audience, other.reaches) || slices.ContainsFunc(other.audience, d.reaches)
}
