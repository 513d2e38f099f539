package served

import (
	"maps"
	"net/http"
	"net/netip"
	"slices"

	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/types/known/structpb"
)

// A Stream is one connection between two hops, with what it carries. It is never modified in place.
type Stream struct {
	Source  netip.Addr // invalid if it is not known
	Address netip.Addr // likewise
	Port    uint16

	TLS     []Handshake // the outermost first
	Request *Request    // nil for bytes that are not HTTP
	Tunnel  *Stream     // what a CONNECT request carries, of which only TLS and Request are set

	// Proxied says that an earlier proxy reads the request, and answers 503 if the connection fails.
	Proxied bool
	// Outside says that it comes from beyond the cluster, through any proxies that a gateway trusts.
	Outside bool
}

// A Handshake is the client's side of TLS.
type Handshake struct {
	SNI  string
	ALPN []string
	// Identity is the client's in the mesh. Such a client accepts only a server of the mesh.
	Identity string
	// Certified is set if it presents a certificate from elsewhere.
	Certified bool

	servers []*matcherv3.StringMatcher // of which the server's identity must meet one
}

// Accepts reports whether the client goes on with a server that has an identity in the mesh.
func (h Handshake) Accepts(identity string) bool {
	return len(h.servers) == 0 || anyOf(h.servers, func(m *matcherv3.StringMatcher) truth { return matchString(m, identity) }) == yes
}

// A Request is one of HTTP.
type Request struct {
	// Headers have lower-case names, and include :method, :authority and :path. Repeats are joined by commas.
	Headers map[string]string
	// Claims are those of the token that [TokenMark] stands for.
	Claims *structpb.Struct

	edits edits
}

// TokenMark stands for a request's token, in a header or in the query.
const TokenMark = "{token}"

// The pseudo-headers.
const (
	MethodHeader    = ":method"
	AuthorityHeader = ":authority"
	PathHeader      = ":path"
	schemeHeader    = ":scheme"
)

func (r *Request) clone() *Request { return &Request{maps.Clone(r.Headers), r.Claims, r.edits} }

// Unassigned has the addresses that stand in for those which Kubernetes has yet to give out. No host can have one.
var Unassigned = netip.MustParsePrefix("0.1.0.0/16")

// Unassigned6 is one such address of IPv6.
var Unassigned6 = netip.MustParseAddr("100::")

// IsKnown reports whether an address is a real one.
func IsKnown(address netip.Addr) bool {
	return address.IsValid() && !Unassigned.Contains(address) && address != Unassigned6
}

// A Stage is one part of a proxy's work on a request.
type Stage string

// The stages.
const (
	StageName     Stage = "name"
	StageCapture  Stage = "capture"
	StageListener Stage = "listener"
	StageTLS      Stage = "TLS"
	StageToken    Stage = "token"
	StagePolicy   Stage = "policy"
	StageHost     Stage = "host"
	StageSkipped  Stage = "skipped"
	StageRoute    Stage = "route"
	StageEffect   Stage = "effect"
	StageBackend  Stage = "backend"
)

// A Step is one thing that a proxy does. The fields after Text let a caller find the object behind it.
type Step struct {
	Stage Stage
	Text  string

	Listener string
	Host     *VirtualHost // for StageHost, StageSkipped and StageRoute
	Route    int          // the position in Host
	Shares   []Share      // for the StageRoute of a connection
	Port     uint16       // that the connection came to
	Address  netip.Addr
	SNI      string
	Policy   PolicyRule
	Unmet    []PolicyRule // set, though perhaps empty, if no ALLOW policy matches
	Issuer   string
}

// A PolicyRule names a rule of an AuthorizationPolicy, as the proxy has it.
type PolicyRule struct {
	Namespace, Name string
	Rule            int // negative if the proxy does not say
}

// A Verdict is what becomes of a request.
type Verdict string

// The verdicts.
const (
	Allowed  Verdict = "allowed"  // it reaches an application, or leaves the mesh
	Denied   Verdict = "denied"   // by a policy, for its token, for lack of mutual TLS, or under REGISTRY_ONLY
	Answered Verdict = "answered" // by a proxy: a redirect, a direct response, an injected fault or a CORS preflight
	Fails    Verdict = "fails"    // it has no route, no endpoint or no transport in common with the server
	Unknown  Verdict = "unknown"  // that depends on something which cannot be evaluated
)

// An End is where a request stops.
type End struct {
	Verdict Verdict
	Status  int // that the caller gets; zero if it gets the application's, or its connection is closed
	Reason  string
}

// An Exit is one way in which a request leaves a proxy, or ends there.
type Exit struct {
	Percent float64
	Steps   []Step
	// Doubt is what the request must also have passed, and what cannot be evaluated.
	Doubt string
	// Bypass says how it may get through even if it is denied further on.
	Bypass string

	Cluster   string
	Endpoint  string     // as [Endpoint.Address]
	Idle      []Endpoint // those of the cluster that get none of the traffic
	Transport Transport

	Next *Stream // one of the two is set
	End  *End
}

// Closed returns the end of a stream whose connection is closed.
func (s Stream) Closed(verdict Verdict, reason string) *End {
	end := &End{Verdict: verdict, Reason: reason}
	if s.Proxied {
		end.Status = http.StatusServiceUnavailable
	}
	return end
}

// within returns the stream with one more layer of TLS around it.
func (s Stream) within(h Handshake) Stream {
	s.TLS = slices.Concat([]Handshake{h}, s.TLS)
	return s
}

// inTunnel returns the stream as the content of a CONNECT request.
func (s Stream) inTunnel(authority string) Stream {
	s.Tunnel = &Stream{TLS: s.TLS, Request: s.Request, Tunnel: s.Tunnel}
	s.TLS, s.Request = nil, &Request{Headers: map[string]string{MethodHeader: "CONNECT", AuthorityHeader: authority}}
	return s
}

func (s Stream) outOfTunnel() Stream {
	s.TLS, s.Request, s.Tunnel = s.Tunnel.TLS, s.Tunnel.Request, s.Tunnel.Tunnel
	return s
}

// Target returns the address and port that the stream is meant for in the end.
func (s Stream) Target() netip.AddrPort {
	if s.Tunnel != nil {
		target, _ := netip.ParseAddrPort(s.Request.Headers[AuthorityHeader])
		return target
	}
	return netip.AddrPortFrom(s.Address, s.Port)
}
