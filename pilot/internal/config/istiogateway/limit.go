package istiogateway

import (
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

const (
	maxServers      = 4096
	maxHosts        = 16384 // in all the servers
	maxCertificates = 16    // of one server
	maxSecrets      = 8192  // in all the servers, since each is watched
)

// checkSize reports whether a Gateway is within the limits.
func checkSize(f validate.Field, servers []*networking.Server) bool {
	if !f.AtMost(len(servers), maxServers, "servers") {
		return false
	}
	hosts, secrets := 0, map[string]bool{}
	for i, server := range servers {
		at, tls := f.Item(i).At("tls"), server.GetTls()
		if !at.At("credentialNames").AtMost(len(tls.GetCredentialNames()), maxCertificates, "names") ||
			!at.At("tlsCertificates").AtMost(len(tls.GetTlsCertificates()), maxCertificates, "certificates") {
			return false
		}
		hosts += len(server.GetHosts())
		secrets[tls.GetCredentialName()], secrets[tls.GetCaCertCredentialName()] = true, true
		for _, name := range tls.GetCredentialNames() {
			secrets[name] = true
		}
	}
	delete(secrets, "")
	return f.AtMost(hosts, maxHosts, "hosts in all") && f.AtMost(len(secrets), maxSecrets, "different Secrets in all")
}
