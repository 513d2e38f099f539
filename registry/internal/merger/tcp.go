package merger

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/registry"
)

// A proxy matches plain TCP by address and port alone. This file finds the definitions that ask for
// the same two.

// A tcpPort stands for the definitions that take a TCP port on an address, for some clients.
type tcpPort struct {
	number  uint16
	address netip.Prefix // invalid for those that have none, and so take the whole port
	to      string       // a namespace, AllNamespaces or anyExport
	wait    wait         // if set, it stands for those that hold up such a port instead
}

// anyExport files a definition that any namespace sees. No namespace has this name.
const anyExport = "+"

// tcpPorts returns the ports and addresses that a definition takes, if it may lose them to a rival.
func (d *Definition) tcpPorts() (ports []tcpPort) {
	if d.Class == registry.ClassKubernetes || d.Headless() || d.Resolution == registry.ResolveAlias {
		return nil // a headless Service is matched on its pods' addresses, and an alias only by name
	}
	var addresses []netip.Prefix
	for _, prefix := range d.Addresses {
		if !prefix.IsSingleIP() || !prefix.Addr().IsUnspecified() {
			addresses = append(addresses, prefix.Masked())
		}
	}
	if d.Class == registry.ClassEntry && slices.ContainsFunc(addresses, func(p netip.Prefix) bool { return p.Bits() == 0 }) {
		// A range of every address takes the whole port, as no address does.
		addresses = append(slices.DeleteFunc(addresses, func(p netip.Prefix) bool { return p.Bits() == 0 }), netip.Prefix{})
	}
	switch {
	case len(addresses) == 0:
		addresses = []netip.Prefix{{}}
	case d.Kubernetes():
		return nil // its ClusterIPs are reserved
	}
	for _, port := range d.Ports {
		if port.Protocol == registry.ProtocolTCP {
			for _, address := range addresses {
				ports = append(ports, tcpPort{number: port.Number, address: address})
			}
		}
	}
	return ports
}

func (d *Definition) tcpKeys() (keys []tcpPort) {
	for _, port := range d.tcpPorts() {
		if d.Class == registry.ClassOther && !port.address.IsValid() {
			continue // every client reaches it on its automatic address
		}
		for _, to := range d.exportedTo() {
			keys = append(keys, tcpPort{port.number, port.address, to, 0}, tcpPort{port.number, port.address, anyExport, 0})
		}
	}
	return keys
}

// tcpRivals are the definitions on a port that serve some client, less those of one hostname.
type tcpRivals struct {
	tcpPort
	except string
}

func (r *Registry) onTCPPort(c *incr.Ctx, key tcpRivals) []pmap.Map[*Definition] {
	return []pmap.Map[*Definition]{r.byTCPPort.Get(c, key.tcpPort)}
}

func (r *Registry) isTCPRival(c *incr.Ctx, key tcpRivals, d *Definition) bool {
	return !slices.Contains(d.Hostnames, key.except) && r.inMesh(c, d) && r.owns(c, d)
}

// checkTCPPorts reports each TCP port that a better ranked definition also takes for some of the
// same clients, on the same address or because neither has one.
func (f *conflictFinder) checkTCPPorts(d *Definition) {
	if len(d.Allocated) > 0 {
		return
	}
	rivals := map[uint16]*Definition{}
	for _, port := range d.tcpPorts() {
		for _, port.to = range d.rivalExports() {
			rivals[port.number] = better(rivals[port.number], f.rivalOn(port, d))
		}
	}
	for number, rival := range rivals {
		if rival != nil {
			f.record(rival, d, Conflict{
				Rule: RuleAddressTaken, Partial: true,
				Reason: fmt.Sprintf("both take TCP port %d, and no address tells them apart", number),
				Remedy: "give each an address of its own",
			})
		}
	}
}

// rivalExports returns the keys of the definitions that share clients with d.
func (d *Definition) rivalExports() []string {
	if d.public {
		return []string{anyExport}
	}
	return append([]string{AllNamespaces}, d.audience...)
}

// rivalOn returns the best definition of another hostname on a port, if it outranks d.
func (f *conflictFinder) rivalOn(port tcpPort, d *Definition) *Definition {
	// All hostnames share the ranking without an exception, so only the best definition's need their own.
	for _, except := range []string{"", f.hostname} {
		rival := f.bestOnTCPPort.Get(f.ctx, tcpRivals{port, except})
		if rival == nil || rival.Compare(d) >= 0 {
			return nil
		}
		if !slices.Contains(rival.Hostnames, f.hostname) {
			return rival
		}
	}
	return nil
}
