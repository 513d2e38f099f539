// Package proxy says who is at the other end of a stream: what the client states about itself in
// Istio's node format, and what its credential proves.
package proxy

import (
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/registry"
)

// Kind is the sort of client, which decides what it is sent.
type Kind string

// The kinds of client.
const (
	Sidecar   Kind = "sidecar"  // Envoy
	Router    Kind = "router"   // Envoy as a gateway
	Waypoint  Kind = "waypoint" // Envoy in front of some services
	Proxyless Kind = "grpc"     // a gRPC application
	Ztunnel   Kind = "ztunnel"
	DNS       Kind = "dns" // the sidecar agent's DNS proxy
)

// Standalone reports whether the kind is an Envoy that has no application beside it.
func (k Kind) Standalone() bool { return k == Router || k == Waypoint }

// byGenerator reports whether a client of the kind has a sidecar's node id, and names its kind in the
// GENERATOR metadata. Any other kind is the first part of the id.
func (k Kind) byGenerator() bool { return k == Proxyless || k == DNS }

// Interception says how traffic reaches a sidecar.
type Interception string

// The interception modes.
const (
	Redirect Interception = "REDIRECT" // by firewall rules in the pod
	None     Interception = "NONE"     // the application connects to the proxy's own ports
)

// A Node is what a client states about itself. None of it is verified by [Parse].
type Node struct {
	Kind           Kind
	Name           string // the pod's
	Namespace      string
	Domain         string // such as "cluster.local"
	ServiceAccount string
	IPs            []netip.Addr // at least one

	Cluster  string // empty means the control plane's own
	Network  string
	NodeName string
	Labels   registry.Labels   // stand in for the pod's while it is unknown
	Locality registry.Locality // likewise

	Interception Interception
	DNSCapture   bool // the mesh answers its DNS, so automatic virtual IPs are routed
	NoSDS        bool // it has no agent to serve certificates, so it cannot use mTLS
	HBONE        bool // its Envoy has certificates and internal listeners, and so can start and end tunnels
	Metrics      bool // its agent turns Envoy's counts into Istio's standard metrics
	Lazy         bool // it is an agent, which keeps the config and gives Envoy only the services that the workload calls
	Connections  Connections
	// TrustedProxies is how many proxies stand before a gateway. If nil, the mesh config says.
	TrustedProxies *uint32
	Tracing        Tracing

	// Verified says that a credential has proved the namespace and the account. It is never on the wire.
	Verified bool
}

// ID returns the node id.
func (n Node) ID() string {
	role, ip := Sidecar, ""
	if n.Kind != "" && !n.Kind.byGenerator() {
		role = n.Kind
	}
	if len(n.IPs) > 0 {
		ip = n.IPs[0].String()
	}
	return string(role) + "~" + ip + "~" + n.Name + "." + n.Namespace + "~" + n.Namespace + ".svc." + n.Domain
}

// Families are the IP versions that a client has addresses of.
type Families struct{ IPv4, IPv6 bool }

// Families returns those of the node's addresses.
func (n Node) Families() Families {
	return Families{IPv4: slices.ContainsFunc(n.IPs, netip.Addr.Is4), IPv6: slices.ContainsFunc(n.IPs, netip.Addr.Is6)}
}

// Has reports whether an address is of one of the families.
func (f Families) Has(address netip.Addr) bool {
	return address.Is4() && f.IPv4 || address.Is6() && f.IPv6
}

// Pick returns those of two addresses that are of the families.
func (f Families) Pick(ipv4, ipv6 netip.Addr) []netip.Addr {
	return slices.DeleteFunc([]netip.Addr{ipv4, ipv6}, func(address netip.Addr) bool { return !f.Has(address) })
}
