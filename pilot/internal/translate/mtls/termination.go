package mtls

import (
	"cmp"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/secret"
)

// Terminate returns the socket of a gateway's server that ends TLS.
func Terminate(server gateway.Server, trustDomains []string) *corev3.TransportSocket {
	tls := server.TLS
	common := &tlsv3.CommonTlsContext{
		TlsParams: &tlsv3.TlsParameters{
			TlsMinimumProtocolVersion: tlsv3.TlsParameters_TlsProtocol(tls.MinVersion),
			TlsMaximumProtocolVersion: tlsv3.TlsParameters_TlsProtocol(tls.MaxVersion),
			CipherSuites:              tls.CipherSuites.Slice(),
			EcdhCurves:                tls.Curves.Slice(),
		},
		AlpnProtocols: tls.ALPN.Slice(),
	}
	if len(common.AlpnProtocols) == 0 && server.Protocol == gateway.HTTPS {
		common.AlpnProtocols = []string{"h2", "http/1.1"}
	}
	certificates, roots := sourcesOf(server)
	for _, certificate := range certificates {
		common.TlsCertificateSdsSecretConfigs = append(common.TlsCertificateSdsSecretConfigs, certificate.config())
	}
	context := &tlsv3.DownstreamTlsContext{CommonTlsContext: common}
	if tls.Clients == gateway.NoClientCertificate {
		return socket(context)
	}

	clients := Peers{Names: tls.SubjectAltNames.Slice()}
	if tls.Mesh {
		clients.TrustDomains = trustDomains
	}
	combined := validation(roots, clients)
	checks := combined.CombinedValidationContext.GetDefaultValidationContext()
	checks.VerifyCertificateSpki, checks.VerifyCertificateHash = tls.SPKIs.Slice(), tls.Hashes.Slice()
	if tls.Clients == gateway.InsecureFallback {
		checks.TrustChainVerification = tlsv3.CertificateValidationContext_ACCEPT_UNTRUSTED
	}
	common.ValidationContextType = combined
	context.RequireClientCertificate = wrapperspb.Bool(tls.Clients == gateway.RequireValid)
	// A resumed session is not checked again, so it would outlive a revocation.
	context.DisableStatefulSessionResumption = true
	context.SessionTicketKeysType = &tlsv3.DownstreamTlsContext_DisableStatelessSessionResumption{DisableStatelessSessionResumption: true}
	return socket(context)
}

func sourcesOf(server gateway.Server) (certificates []Source, roots Source) {
	if server.TLS.Mesh {
		return []Source{{name: workloadSecret}}, Source{name: rootsSecret}
	}
	named := secret.OfServer(server)
	for _, pair := range named.Pairs {
		certificates = append(certificates, FromControlPlane(pair))
	}
	for files := range server.TLS.Files.All() {
		certificates = append(certificates, filePair(files.Chain, files.Key))
	}
	return certificates, cmp.Or(FromControlPlane(named.Roots), fileRoots(server.TLS.CAFile))
}

// NeedsAgent reports whether a server gets any of its secrets from the agent.
func NeedsAgent(server gateway.Server) bool {
	return server.Protocol.Terminates() && (server.TLS.Mesh || server.TLS.CAFile != "" || len(server.TLS.Files.Slice()) > 0)
}
