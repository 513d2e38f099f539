// Package mtls builds the transport sockets of both ends of a connection. Envoy gets its
// certificates from the agent beside it by SDS, and gRPC from its bootstrap's provider.
package mtls

import (
	"net/netip"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/type/matcher/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
	"github.com/fairway-mesh/fairway/registry"
)

// The ALPN ids by which a server's sidecar tells what a mesh connection carries. None is ever agreed on.
const (
	ALPNMesh   = "istio"
	ALPNHTTP10 = "istio-http/1.0"
	ALPNHTTP11 = "istio-http/1.1"
	ALPNHTTP2  = "istio-h2"
)

// The names of the workload's own certificate and of the mesh's roots.
const (
	workloadSecret = "default"
	rootsSecret    = "ROOTCA"
)

// Capable reports whether a workload's labels say that it accepts the mesh's mutual TLS.
func Capable(labels registry.Labels) bool {
	return labels[capture.TLSModeLabel] == capture.TLSModeIstio
}

// Identity returns the SPIFFE id of a service account.
func Identity(trustDomain, namespace, account string) string {
	return "spiffe://" + trustDomain + "/ns/" + namespace + "/sa/" + account
}

// Peers are the identities that one end accepts of the other.
type Peers struct {
	Names        []string // subject alternative names
	TrustDomains []string // without Names, any identity of these will do
}

// Client returns Envoy's end of a mesh connection.
func Client(sni string, servers Peers, alpn ...string) *corev3.TransportSocket {
	return socket(&tlsv3.UpstreamTlsContext{Sni: sni, CommonTlsContext: meshContext(servers, alpn)})
}

// Server returns Envoy's end of an accepted mesh connection.
func Server(clients Peers, alpn ...string) *corev3.TransportSocket {
	return socket(&tlsv3.DownstreamTlsContext{RequireClientCertificate: wrapperspb.Bool(true), CommonTlsContext: meshContext(clients, alpn)})
}

func meshContext(peers Peers, alpn []string) *tlsv3.CommonTlsContext {
	return &tlsv3.CommonTlsContext{
		TlsParams:                      &tlsv3.TlsParameters{TlsMaximumProtocolVersion: tlsv3.TlsParameters_TLSv1_3},
		TlsCertificateSdsSecretConfigs: []*tlsv3.SdsSecretConfig{agentSecret(workloadSecret)},
		ValidationContextType:          validation(Source{name: rootsSecret}, peers),
		AlpnProtocols:                  alpn,
	}
}

func validation(roots Source, peers Peers) *tlsv3.CommonTlsContext_CombinedValidationContext {
	checks := new(tlsv3.CertificateValidationContext)
	for _, matcher := range peers.matchers() {
		checks.MatchTypedSubjectAltNames = append(checks.MatchTypedSubjectAltNames,
			&tlsv3.SubjectAltNameMatcher{SanType: nameType(matcher.GetExact() + matcher.GetPrefix()), Matcher: matcher})
	}
	return &tlsv3.CommonTlsContext_CombinedValidationContext{
		CombinedValidationContext: &tlsv3.CommonTlsContext_CombinedCertificateValidationContext{
			DefaultValidationContext:         checks,
			ValidationContextSdsSecretConfig: roots.config(),
		},
	}
}

func (p Peers) matchers() (matchers []*matcherv3.StringMatcher) {
	for _, name := range p.Names {
		matchers = append(matchers, typed.Exact(name))
	}
	if len(matchers) == 0 {
		for _, domain := range p.TrustDomains {
			matchers = append(matchers, typed.Prefix("spiffe://"+domain+"/"))
		}
	}
	return matchers
}

func nameType(name string) tlsv3.SubjectAltNameMatcher_SanType {
	if _, err := netip.ParseAddr(name); err == nil {
		return tlsv3.SubjectAltNameMatcher_IP_ADDRESS
	}
	if strings.Contains(name, "://") {
		return tlsv3.SubjectAltNameMatcher_URI
	}
	return tlsv3.SubjectAltNameMatcher_DNS
}

// agentSource asks the agent by delta SDS, in which it can say that a file is missing. That fails the
// secret's own cluster and holds up no other.
var agentSource = &corev3.ConfigSource{
	ResourceApiVersion:  corev3.ApiVersion_V3,
	InitialFetchTimeout: durationpb.New(0),
	ConfigSourceSpecifier: &corev3.ConfigSource_ApiConfigSource{ApiConfigSource: &corev3.ApiConfigSource{
		ApiType:                   corev3.ApiConfigSource_DELTA_GRPC,
		TransportApiVersion:       corev3.ApiVersion_V3,
		SetNodeOnFirstMessageOnly: true,
		GrpcServices: []*corev3.GrpcService{{
			TargetSpecifier: &corev3.GrpcService_EnvoyGrpc_{EnvoyGrpc: &corev3.GrpcService_EnvoyGrpc{ClusterName: "sds-grpc"}},
		}},
	}},
}

func agentSecret(name string) *tlsv3.SdsSecretConfig {
	return &tlsv3.SdsSecretConfig{Name: name, SdsConfig: agentSource}
}

func socket(context proto.Message) *corev3.TransportSocket {
	return &corev3.TransportSocket{
		Name:       "envoy.transport_sockets.tls",
		ConfigType: &corev3.TransportSocket_TypedConfig{TypedConfig: typed.Any(context)},
	}
}
