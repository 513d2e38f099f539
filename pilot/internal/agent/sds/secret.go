package sds

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/agent/identity"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/pemfile"
)

// The names of secrets.
const (
	workloadName    = "default"
	rootsName       = "ROOTCA"
	systemRootsName = "file-root:system"
	fileRootsPrefix = "file-root:" // then a path
	filePairPrefix  = "file-cert:" // then <certificate path>~<key path>
)

// load returns a secret as it is now. It is nil without an error while the CA has not answered.
func load(name string, material identity.Material) (*tlsv3.Secret, error) {
	switch {
	case name == workloadName && material.Chain == nil:
		return nil, nil // the certificate manager reports why
	case name == workloadName:
		return pairSecret(name, material.Chain, material.Key), nil
	case name == rootsName:
		return rootsSecret(name, material.Roots), nil
	case name == systemRootsName:
		path, err := systemRootsFile()
		if err != nil {
			return nil, err
		}
		return loadRoots(name, path)
	case strings.HasPrefix(name, fileRootsPrefix):
		return loadRoots(name, name[len(fileRootsPrefix):])
	case strings.HasPrefix(name, filePairPrefix):
		return loadPair(name, name[len(filePairPrefix):])
	}
	return nil, fmt.Errorf("unknown name: the agent serves %s, %s, %s<path> and %s<certificate>~<key>",
		workloadName, rootsName, fileRootsPrefix, filePairPrefix)
}

// loadRoots does not parse them, since system stores hold old ones that Envoy accepts and Go does not.
// It drops any key that shares their file, which Envoy's admin pages would show.
func loadRoots(name, path string) (*tlsv3.Secret, error) {
	text, err := pemfile.Read(path)
	if err != nil {
		return nil, err
	}
	roots, err := pemfile.Certificates(text)
	if err != nil {
		return nil, err
	}
	return rootsSecret(name, pemfile.Encode(roots)), nil
}

func loadPair(name, paths string) (*tlsv3.Secret, error) {
	chainPath, keyPath, ok := strings.Cut(paths, "~")
	if !ok {
		return nil, errors.New("the name must have the form " + filePairPrefix + "<certificate>~<key>")
	}
	chain, err := pemfile.Read(chainPath)
	if err != nil {
		return nil, err
	}
	key, err := pemfile.Read(keyPath)
	if err != nil {
		return nil, err
	}
	return pairSecret(name, chain, key), nil
}

// checkPair catches a chain that is half written, and a pair of which only one has been replaced so far.
func checkPair(secret *tlsv3.Secret) error {
	pair := secret.GetTlsCertificate()
	if pair == nil {
		return nil
	}
	chain := pair.GetCertificateChain().GetInlineBytes()
	if _, err := pemfile.Certificates(chain); err != nil {
		return err
	}
	_, err := tls.X509KeyPair(chain, pair.GetPrivateKey().GetInlineBytes())
	return err
}

func systemRootsFile() (string, error) {
	if path := os.Getenv("SSL_CERT_FILE"); path != "" {
		return path, nil
	}
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt", // Debian, Alpine, distroless
		"/etc/pki/tls/certs/ca-bundle.crt",   // Red Hat
		"/etc/ssl/ca-bundle.pem",             // SUSE
		"/etc/ssl/cert.pem",                  // macOS, BSD
	} {
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", errors.New("this system has no trust store: set SSL_CERT_FILE, or caCertificates in the DestinationRule")
}

func pairSecret(name string, chain, key []byte) *tlsv3.Secret {
	return &tlsv3.Secret{Name: name, Type: &tlsv3.Secret_TlsCertificate{
		TlsCertificate: &tlsv3.TlsCertificate{CertificateChain: inline(chain), PrivateKey: inline(key)},
	}}
}

func rootsSecret(name string, roots []byte) *tlsv3.Secret {
	return &tlsv3.Secret{Name: name, Type: &tlsv3.Secret_ValidationContext{
		ValidationContext: &tlsv3.CertificateValidationContext{TrustedCa: inline(roots)},
	}}
}

func inline(content []byte) *corev3.DataSource {
	return &corev3.DataSource{Specifier: &corev3.DataSource_InlineBytes{InlineBytes: content}}
}
