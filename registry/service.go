package registry

import (
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"
)

// A Service is one object's claim to some hostnames: a Kubernetes Service, a ServiceEntry, or a
// service of another registry. Its namespace is that of its [Ref].
type Service struct {
	Class     Class
	Hostnames []string  // lower case, fully qualified, no trailing dot; "*." starts a wildcard
	Created   time.Time // the older of two ServiceEntries wins

	Addresses []netip.Prefix // declared virtual IPs and ranges; none for a service reached by name
	Allocated []Allocation   // automatic virtual IPs, for clients whose DNS the mesh answers
	Ports     []Port

	Resolution Resolution
	AliasFor   string // the target hostname under ResolveAlias
	External   bool   // outside the mesh, so never reached by automatic mTLS
	ExportTo   ExportTo

	// Endpoints are declared in place. Those of a Kubernetes Service come from an EndpointSet.
	Endpoints []Endpoint
	// Selector picks workloads of the service's namespace as further endpoints. Empty picks none.
	Selector Labels
	// Absolute are those Hostnames that a proxy looks up without its DNS search domains.
	Absolute []string

	SubjectAltNames []string // server identities to accept besides those of the endpoints
	ServiceAccounts []string // likewise, as accounts of the service's namespace

	Distribution Distribution
	NodeLocal    bool // only endpoints on the client's own node are used
	ServeUnready bool // its workloads get traffic before they are ready

	Waypoint Waypoint // its own choice
}

// Equal implements [Value].
func (s *Service) Equal(other Value) bool { return reflect.DeepEqual(Value(s), other) }

// Class ranks a claim to a hostname. A higher class wins.
type Class uint8

// The classes, weakest first.
const (
	ClassOther      Class = iota // Consul, and any source of your own
	ClassEntry                   // a ServiceEntry
	ClassFile                    // a Kubernetes Service written in a file
	ClassKubernetes              // a Service of a real cluster
)

// Resolution says how a client finds a service's endpoints.
type Resolution uint8

// The resolutions.
const (
	ResolveStatic        Resolution = iota // the control plane lists their addresses
	ResolveNone                            // the client's own destination is kept; a headless Service
	ResolveDNS                             // the proxy resolves their names and uses every answer
	ResolveDNSRoundRobin                   // the proxy resolves one name and uses the first answer
	ResolveAlias                           // another name for AliasFor; an ExternalName Service
)

// Distribution says which endpoints a client prefers.
type Distribution uint8

// The distributions.
const (
	DistributeUnset Distribution = iota // as the namespace says, else evenly
	PreferSameZone
	PreferSameNode
)

// An Allocation is an automatic virtual IP of one hostname.
type Allocation struct {
	Hostname string
	Address  netip.Addr
}

// A Port is one TCP port of a service. UDP and SCTP ports are not part of the mesh and are left out.
type Port struct {
	Name       string
	Number     uint16
	Protocol   Protocol
	Target     uint16 // the endpoints' port; zero means TargetName or, without one, Number
	TargetName string // a port name that each workload resolves for itself
}

// Protocol is what a port carries.
type Protocol string

// The protocols.
const (
	ProtocolAuto    Protocol = "" // detected on each connection
	ProtocolHTTP    Protocol = "HTTP"
	ProtocolHTTP2   Protocol = "HTTP2"
	ProtocolGRPC    Protocol = "GRPC"
	ProtocolGRPCWeb Protocol = "GRPC-Web"
	ProtocolTLS     Protocol = "TLS" // HTTPS too: routed by SNI, never terminated
	ProtocolTCP     Protocol = "TCP" // and every protocol that is proxied as opaque bytes
)

// ParseProtocol reads one of Istio's names for a protocol over TCP, in any case.
func ParseProtocol(name string) (protocol Protocol, known bool) {
	switch strings.ToLower(name) {
	case "http", "http_proxy":
		return ProtocolHTTP, true
	case "http2":
		return ProtocolHTTP2, true
	case "grpc":
		return ProtocolGRPC, true
	case "grpc-web":
		return ProtocolGRPCWeb, true
	case "https", "tls":
		return ProtocolTLS, true
	case "tcp", "mongo", "mysql", "redis":
		return ProtocolTCP, true
	}
	return ProtocolAuto, false
}

// IsHTTP reports whether the port is known to carry some version of HTTP.
func (p Protocol) IsHTTP() bool { return p == ProtocolHTTP || p.IsHTTP2() }

// IsHTTP2 reports whether the port is known to carry HTTP/2.
func (p Protocol) IsHTTP2() bool {
	return p == ProtocolHTTP2 || p == ProtocolGRPC || p == ProtocolGRPCWeb
}

// ExportTo lists who may see an object, in Istio's notation: "*" for all, "." for its own
// namespace, "~" for nobody, or namespace names. Empty means the mesh's default.
type ExportTo []string

// Reaches reports whether an object of namespace owner is visible in namespace client.
// An empty list reaches everyone, so apply the mesh's default first.
func (e ExportTo) Reaches(owner, client string) bool {
	switch {
	case e.Public():
		return true
	case slices.Contains(e, "~"):
		return false
	}
	return slices.Contains(e, client) || owner == client && slices.Contains(e, ".")
}

// Public reports whether the list reaches every namespace.
func (e ExportTo) Public() bool { return len(e) == 0 || slices.Contains(e, "*") }

// Beyond reports whether the list reaches any namespace but the owner's.
func (e ExportTo) Beyond(owner string) bool {
	return e.Public() || slices.ContainsFunc(e, func(to string) bool { return to != "." && to != owner && e.Reaches(owner, to) })
}

// Audience returns a namespace that the list reaches, if there is any: the owner's, where it can.
func (e ExportTo) Audience(owner string) string {
	if e.Reaches(owner, owner) || !e.Beyond(owner) {
		return owner
	}
	return e[0]
}
