package jwks

import (
	"crypto/x509"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// trustedRoots returns the system's, or Mozilla's where it has none, as in the image. To import package
// fallback instead would have every sidecar's agent parse them as it starts.
func trustedRoots() *x509.CertPool {
	roots := x509.NewCertPool()
	if system, err := x509.SystemCertPool(); err == nil && !system.Equal(roots) {
		return system
	}
	for root := range bundle.Roots() {
		if certificate, err := x509.ParseCertificate(root.Certificate); err == nil {
			roots.AddCertWithConstraint(certificate, root.Constraint)
		}
	}
	return roots
}
