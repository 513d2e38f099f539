package merger

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/registry"
)

// To read a Host or an SNI, a sidecar waits for the first bytes of every connection to a port that
// has no listener for its own address. This file finds the TCP ports that are held up by that.

// A wait says which TCP ports are held up.
type wait uint8

const (
	// waitInRanges holds up those that are matched by an address range.
	waitInRanges wait = iota + 1
	// waitOnWholePort holds up those that have no address. A Kubernetes Service never causes it, since
	// beside such a port it gets a listener on each of its own addresses.
	waitOnWholePort
)

// detectionKeys files a definition under the ports on which it makes sidecars wait.
func (d *Definition) detectionKeys() (keys []tcpPort) {
	byAddress := d.Kubernetes() || len(d.Addresses) > 0 && !d.hasRange()
	for _, port := range d.Ports {
		if port.Protocol == registry.ProtocolTCP || byAddress && !port.Protocol.IsHTTP() {
			continue
		}
		for _, to := range append(slices.Clip(d.exportedTo()), anyExport) {
			keys = append(keys, tcpPort{number: port.Number, to: to, wait: waitInRanges})
			if !d.Kubernetes() {
				keys = append(keys, tcpPort{number: port.Number, to: to, wait: waitOnWholePort})
			}
		}
	}
	return keys
}

func (d *Definition) hasRange() bool {
	return slices.ContainsFunc(d.Addresses, func(p netip.Prefix) bool { return !p.IsSingleIP() })
}

// checkDetection reports each TCP port on which another definition keeps a server from speaking first.
func (f *conflictFinder) checkDetection(d *Definition) {
	if d.Class != registry.ClassEntry {
		return
	}
	for _, port := range d.tcpPorts() {
		if port.address.IsSingleIP() {
			continue
		}
		key := tcpPort{number: port.number, wait: waitInRanges}
		if port.address.Bits() <= 0 {
			key.wait = waitOnWholePort
		}
		var rival *Definition
		for _, key.to = range d.rivalExports() {
			rival = better(rival, f.bestOnTCPPort.Get(f.ctx, tcpRivals{tcpPort: key}))
		}
		if rival != nil && !slices.Contains(rival.Hostnames, f.hostname) {
			f.record(rival, d, Conflict{
				Rule: RuleProtocolDetection, Partial: true,
				Reason: fmt.Sprintf("sidecars wait for a client's first bytes on port %d to find that host's name, so a server that speaks first hangs", port.number),
				Remedy: "list the entry's IPs in addresses, or use another port; if its clients speak first, nothing is needed",
			})
		}
	}
}
