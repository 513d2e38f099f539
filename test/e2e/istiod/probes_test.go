package istiod

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
)

// An opening is what a client sends first.
type opening string

const (
	withNothing opening = "silence" // it waits for the server to speak
	withBytes   opening = "TCP"
	withTLS     opening = "TLS"
	withHTTP    opening = "HTTP"
)

// A probe is a connection that a sidecar might get.
type probe struct {
	inbound bool
	to      netip.AddrPort
	opens   opening
	name    string // the server name, or the Host
	alpn    string // with spaces between
}

func (p probe) String() string {
	direction := "outbound"
	if p.inbound {
		direction = "inbound"
	}
	return strings.Join(strings.Fields(fmt.Sprint(direction, " ", p.opens, " to ", p.to, " ", p.name, " ", p.alpn)), " ")
}

// What no mesh has.
const (
	unknownPort = 4444
	unknownName = "unknown.test"
)

var unknownAddress = netip.MustParseAddr("192.0.2.250")

// landmarks are the addresses and names that either side tells apart on one port.
type landmarks struct {
	addresses map[netip.Addr]bool
	names     map[string]bool
}

func (l landmarks) addName(name string) {
	if address, err := netip.ParseAddr(name); err == nil {
		l.addresses[address] = true
	} else if name != "*" && !strings.Contains(name, "/") { // istiod lists ranges among the domains
		l.names[strings.Replace(strings.ToLower(name), "*", "any", 1)] = true
	}
}

// outboundProbes try every name at every address, on each port that either side knows.
func outboundProbes(c client, sides ...*envoy) (probes []probe) {
	ports := map[uint16]landmarks{}
	on := func(port uint16) landmarks {
		if _, known := ports[port]; !known {
			ports[port] = landmarks{map[netip.Addr]bool{unknownAddress: true}, map[string]bool{unknownName: true}}
		}
		return ports[port]
	}
	on(unknownPort)
	for _, e := range sides {
		for _, l := range e.listeners {
			if l.GetTrafficDirection() != corev3.TrafficDirection_OUTBOUND {
				continue
			}
			marks := on(socketOf(l).Port())
			if address := socketOf(l).Addr(); !address.IsUnspecified() {
				marks.addresses[address] = true
			}
			for _, p := range pods { // a headless Service's are told apart without a listener
				marks.addresses[netip.MustParseAddr(p.ip)] = true
			}
			for _, chain := range chainsOf(l) {
				for _, r := range chain.GetFilterChainMatch().GetPrefixRanges() {
					marks.addresses[prefixOf(r).Addr()] = true
				}
				for _, name := range chain.GetFilterChainMatch().GetServerNames() {
					marks.addName(name)
				}
				for _, host := range e.routesOf(e.managers[chain]).GetVirtualHosts() {
					for _, domain := range host.GetDomains() {
						marks.addName(domain)
					}
				}
			}
		}
	}
	for _, port := range slices.Sorted(maps.Keys(ports)) {
		delete(ports[port].addresses, netip.MustParseAddr(c.ip)) // a pod's traffic to itself is not redirected
		names := slices.Sorted(maps.Keys(ports[port].names))
		for _, address := range slices.SortedFunc(maps.Keys(ports[port].addresses), netip.Addr.Compare) {
			to := netip.AddrPortFrom(address, port)
			probes = append(probes, probe{to: to, opens: withNothing}, probe{to: to, opens: withBytes},
				probe{to: to, opens: withTLS}, probe{to: to, opens: withHTTP, name: address.String()})
			for _, name := range names {
				probes = append(probes, probe{to: to, opens: withHTTP, name: name})
				if !strings.HasSuffix(name, ".") { // a server name has no trailing dot
					probes = append(probes, probe{to: to, opens: withTLS, name: name})
				}
			}
		}
	}
	return probes
}

// inboundProbes come from plain clients and from sidecars, to each port that either side knows.
func inboundProbes(c client, sides ...*envoy) (probes []probe) {
	ports := map[uint16]bool{unknownPort: true}
	for _, e := range sides {
		for _, l := range e.listeners {
			if l.GetTrafficDirection() == corev3.TrafficDirection_INBOUND {
				for _, chain := range chainsOf(l) {
					ports[cmp.Or(uint16(chain.GetFilterChainMatch().GetDestinationPort().GetValue()), socketOf(l).Port())] = true
				}
			}
		}
	}
	delete(ports, 15006) // both refuse their own port, one after waiting for the client
	for _, port := range slices.Sorted(maps.Keys(ports)) {
		to := netip.AddrPortFrom(netip.MustParseAddr(c.ip), port)
		for _, opens := range []opening{withNothing, withBytes, withHTTP} {
			probes = append(probes, probe{inbound: true, to: to, opens: opens, name: unknownName})
		}
		for _, alpn := range []string{"", "h2 http/1.1", "istio", "istio-http/1.1 istio", "istio-h2 istio h2"} {
			probes = append(probes, probe{inbound: true, to: to, opens: withTLS, alpn: alpn})
		}
	}
	return probes
}
