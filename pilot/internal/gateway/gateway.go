// Package gateway is the model that Istio's Gateway and the Gateway API both yield, and from which
// gateways are configured: servers, and the routes that are attached to each.
//
// A server holds neither its routes nor the content of its credentials. So a new route or a rotated
// certificate leaves it equal, and nothing that was derived from it is derived again.
package gateway

import (
	"net/netip"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/registry"
)

// A Gateway is what the pods of one of the Gateway API's Gateways serve. It is comparable.
type Gateway struct {
	Ref registry.Ref
	// Account is the service account, in the Gateway's namespace, that is given the keys which it names.
	Account string
	// Servers are those of its accepted listeners and of its ListenerSets', the best first.
	Servers intern.List[Server]
	// ClientCertificate is presented to the backends that have a BackendTLSPolicy. It may be zero.
	ClientCertificate credential.Name
}

// A Protocol says what a server does with a connection.
type Protocol string

// The protocols. Those that begin with a TLS handshake can share a port.
const (
	HTTP           Protocol = "HTTP"
	HTTPS          Protocol = "HTTPS"
	TLSTerminate   Protocol = "TLS"
	TLSPassthrough Protocol = "TLS passthrough"
	TCP            Protocol = "TCP"
)

// IsHTTP reports whether requests are routed, rather than connections.
func (p Protocol) IsHTTP() bool { return p == HTTP || p == HTTPS }

// Terminates reports whether the server ends TLS, and so needs a certificate.
func (p Protocol) Terminates() bool { return p == HTTPS || p == TLSTerminate }

// HasSNI reports whether servers on a port are told apart by the TLS server name.
func (p Protocol) HasSNI() bool { return p.Terminates() || p == TLSPassthrough }

// AnyHost is the hostname that covers all others.
const AnyHost = "*"

// An API is where a server comes from.
type API uint8

const (
	// GatewayAPI gives each request to the one server that names its host most closely, and there
	// tries the routes of wider hostnames after those of narrower ones.
	GatewayAPI API = iota
	// Istio merges the routes of a port's plaintext servers, and tries only those of the narrowest
	// hostname. Its credentials have no namespace: they are looked for in the proxy's.
	Istio
)

// A Scope is a hostname for the routes of one namespace, or with "*" of all.
type Scope struct{ Namespace, Hostname string }

// A ServerID names a server, and stays the same while the server is edited.
type ServerID struct {
	Owner registry.Ref // the Gateway or ListenerSet
	Name  string       // unique within the owner
}

// String returns a key.
func (id ServerID) String() string { return id.Owner.String() + " " + id.Name }

// A Server is a listener of the Gateway API, or a server of Istio's Gateway. It is comparable.
type Server struct {
	ServerID
	API      API
	Port     uint16     // as clients and routes know it
	Bind     netip.Addr // zero for every address
	Protocol Protocol
	// Hostnames are in lower case, and may be wildcards. There is at least one, if only [AnyHost].
	Hostnames intern.List[string]
	TLS       TLS
	// Scopes say whose VirtualServices may use which of the hostnames of one of Istio's servers.
	Scopes intern.List[Scope]
	// GRPCWeb translates gRPC-Web requests to gRPC.
	GRPCWeb bool

	// RedirectToHTTPS answers every plaintext request with a redirect.
	RedirectToHTTPS bool
	// Broken marks a server that keeps its hostnames from the others, but serves nothing. One whose
	// credentials are missing or bad is treated so without this mark.
	Broken bool
}

// A Bound is a server as one pod has it.
type Bound struct {
	Server
	TargetPort uint16 // on which the pod listens
}

// TLS is how a server ends TLS.
type TLS struct {
	// Certificates are Secrets that the owner may refer to.
	Certificates intern.List[credential.Name]
	// Files are certificates on the gateway's own disk.
	Files intern.List[CertificateFiles]
	// Mesh has the gateway present its workload certificate, and demand one.
	Mesh bool

	Clients   ClientValidation
	ClientCAs intern.List[credential.Name] // all of whose roots are trusted
	CAFile    string
	// A client's certificate must match one item of each of these lists that is not empty.
	SubjectAltNames, SPKIs, Hashes intern.List[string]

	MinVersion, MaxVersion Version
	CipherSuites, Curves   intern.List[string]
	ALPN                   intern.List[string] // in place of the protocol's own
}

// CertificateFiles are the paths of a certificate chain and of its key.
type CertificateFiles struct{ Chain, Key string }

// ClientValidation says what a server asks of its clients' certificates.
type ClientValidation uint8

// The ways to treat clients.
const (
	NoClientCertificate ClientValidation = iota
	RequireValid
	ValidIfPresented
	InsecureFallback // one is asked for, but a client with none or a bad one is let in too
)

// A Version is one of TLS, numbered as in Istio's and Envoy's APIs. Zero is the default.
type Version uint8
