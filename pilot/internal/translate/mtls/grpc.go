package mtls

import (
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// GRPCClient returns a proxyless client's end of a mesh connection.
func GRPCClient(servers Peers) *corev3.TransportSocket {
	return socket(&tlsv3.UpstreamTlsContext{CommonTlsContext: providedContext(servers)})
}

// GRPCServer returns a proxyless server's end. gRPC refuses to match a client's names here.
func GRPCServer() *corev3.TransportSocket {
	return socket(&tlsv3.DownstreamTlsContext{RequireClientCertificate: wrapperspb.Bool(true), CommonTlsContext: providedContext(Peers{})})
}

func providedContext(peers Peers) *tlsv3.CommonTlsContext {
	const provider = "default"
	return &tlsv3.CommonTlsContext{
		TlsCertificateProviderInstance: &tlsv3.CertificateProviderPluginInstance{InstanceName: provider, CertificateName: workloadSecret},
		ValidationContextType: &tlsv3.CommonTlsContext_ValidationContext{ValidationContext: &tlsv3.CertificateValidationContext{
			CaCertificateProviderInstance: &tlsv3.CertificateProviderPluginInstance{InstanceName: provider, CertificateName: rootsSecret},
			MatchSubjectAltNames:          peers.matchers(), // gRPC does not read the typed field
		}},
	}
}
