package mtls

import (
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/registry"
)

// Tunnelled reports whether a workload's labels say that it accepts HBONE.
func Tunnelled(labels registry.Labels) bool { return labels[capture.TunnelLabel] == capture.TunnelHTTP }

// TunnelOnly reports whether they say that it accepts no other mutual TLS. A sidecar that accepts both
// is sent the other kind.
func TunnelOnly(labels registry.Labels) bool { return Tunnelled(labels) && !Capable(labels) }

// TunnelClient returns the socket that starts HBONE. It is for every server, so each connection names the
// identity that it expects, and none resumes a session that another server gave it.
func TunnelClient(trustDomains []string) *corev3.TransportSocket {
	return socket(&tlsv3.UpstreamTlsContext{CommonTlsContext: tunnelContext(trustDomains), MaxSessionKeys: wrapperspb.UInt32(0)})
}

// TunnelServer returns the socket that ends HBONE.
func TunnelServer(trustDomains []string) *corev3.TransportSocket {
	return socket(&tlsv3.DownstreamTlsContext{RequireClientCertificate: wrapperspb.Bool(true), CommonTlsContext: tunnelContext(trustDomains)})
}

func tunnelContext(trustDomains []string) *tlsv3.CommonTlsContext {
	context := meshContext(Peers{TrustDomains: trustDomains}, []string{"h2"})
	context.TlsParams.TlsMinimumProtocolVersion = tlsv3.TlsParameters_TLSv1_3
	return context
}
