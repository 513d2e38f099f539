package mtls

import (
	"cmp"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	networking "istio.io/api/networking/v1alpha3"
)

// Originate returns the socket for a DestinationRule's SIMPLE or MUTUAL mode. The server's
// certificate must hold one of names or, without any, the server name that was sent.
func Originate(settings *networking.ClientTLSSettings, sni string, names []string, alpn ...string) *corev3.TransportSocket {
	context := &tlsv3.UpstreamTlsContext{Sni: sni, CommonTlsContext: &tlsv3.CommonTlsContext{
		TlsParams:     &tlsv3.TlsParameters{TlsMaximumProtocolVersion: tlsv3.TlsParameters_TLSv1_3},
		AlpnProtocols: alpn,
	}}
	if !settings.GetInsecureSkipVerify().GetValue() {
		context.CommonTlsContext.ValidationContextType = validation("file-root:"+cmp.Or(settings.GetCaCertificates(), "system"), Peers{Names: names})
		context.AutoSniSanValidation = len(names) == 0
	}
	if settings.GetMode() == networking.ClientTLSSettings_MUTUAL {
		context.CommonTlsContext.TlsCertificateSdsSecretConfigs = []*tlsv3.SdsSecretConfig{
			secret("file-cert:" + settings.GetClientCertificate() + "~" + settings.GetPrivateKey()),
		}
	}
	return socket(context)
}
