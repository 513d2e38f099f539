package ca

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// backdating lets a peer whose clock is behind accept a fresh certificate.
	backdating = 2 * time.Minute

	selfSignedLifetime = 10 * 365 * 24 * time.Hour
)

// A signer is a CA key with its path to a root.
type signer struct {
	key   crypto.Signer
	chain []*x509.Certificate // the key's own certificate first, the root last; they may be one
}

// newSelfSigned makes a root that signs for itself.
func newSelfSigned(organization string, now time.Time) (*signer, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		// During a rotation two roots are trusted, and not every verifier tells namesakes apart.
		Subject:               pkix.Name{Organization: []string{organization}, CommonName: "Fairway root " + rand.Text()[:8]},
		NotBefore:             now.Add(-backdating),
		NotAfter:              now.Add(selfSignedLifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	root, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	return &signer{key: key, chain: []*x509.Certificate{root}}, nil
}

func (s *signer) root() *x509.Certificate { return s.chain[len(s.chain)-1] }

// intermediates returns what a leaf must be presented with.
func (s *signer) intermediates() []*x509.Certificate { return s.chain[:len(s.chain)-1] }

func (s *signer) expiry() time.Time { return earliestExpiry(s.chain) }

func (s *signer) equal(other *signer) bool {
	return slices.EqualFunc(s.chain, other.chain, (*x509.Certificate).Equal)
}

// A leafRequest describes a certificate that is not a CA.
type leafRequest struct {
	names    x509.Certificate // only its subject and its subject alternative names are read
	key      crypto.PublicKey
	usage    []x509.ExtKeyUsage
	lifetime time.Duration
}

// sign issues a leaf. Its lifetime is cut to the chain's, or its holder would put off renewing
// until peers had begun to refuse it.
func (s *signer) sign(request leafRequest, now time.Time) (der []byte, expires time.Time, err error) {
	expires = s.expiry()
	if !now.Before(expires) {
		return nil, expires, fmt.Errorf("the CA's chain expired at %s", expires.UTC().Format(time.RFC3339))
	}
	if asked := now.Add(request.lifetime); asked.Before(expires) {
		expires = asked
	}
	template := &x509.Certificate{
		Subject:               request.names.Subject,
		URIs:                  request.names.URIs,
		DNSNames:              request.names.DNSNames,
		IPAddresses:           request.names.IPAddresses,
		NotBefore:             now.Add(-backdating),
		NotAfter:              expires,
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
		ExtKeyUsage:           request.usage,
		BasicConstraintsValid: true,
	}
	der, err = x509.CreateCertificate(rand.Reader, template, s.chain[0], request.key, s.key)
	return der, expires, err
}

func earliestExpiry(chain []*x509.Certificate) time.Time {
	return slices.MinFunc(chain, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
}

// parseKeyFor reads the private key of a CA certificate, as PKCS #8, PKCS #1 or SEC 1.
func parseKeyFor(certificate *x509.Certificate, text []byte) (crypto.Signer, error) {
	key, err := parseKey(text)
	if err != nil {
		return nil, err
	}
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	if !ok || !public.Equal(certificate.PublicKey) {
		return nil, fmt.Errorf("the key does not belong to the certificate of %q", certificate.Subject)
	}
	return key, nil
}

func parseKey(text []byte) (crypto.Signer, error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "RSA PRIVATE KEY":
			return x509.ParsePKCS1PrivateKey(block.Bytes)
		case "EC PRIVATE KEY":
			return x509.ParseECPrivateKey(block.Bytes)
		case "PRIVATE KEY":
			key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
			if err != nil {
				return nil, err
			}
			if key, ok := key.(crypto.Signer); ok {
				return key, nil
			}
		}
	}
	return nil, errors.New("no unencrypted PEM signing key found")
}

func encodeKey(key crypto.Signer) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}
