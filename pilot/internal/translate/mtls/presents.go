package mtls

import tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"

// PresentsWorkload reports whether one end of a connection, Envoy's or gRPC's, presents the workload's own certificate.
func PresentsWorkload(context *tlsv3.CommonTlsContext) bool {
	secrets := context.GetTlsCertificateSdsSecretConfigs()
	return len(secrets) > 0 && secrets[0].GetName() == workloadSecret || context.GetTlsCertificateProviderInstance().GetCertificateName() == workloadSecret
}
