package identity

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	securityv1 "istio.io/api/security/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/agent/pemfile"
)

const requestTimeout = 20 * time.Second

// A certificate is one answer of the CA, checked, with its key.
type certificate struct {
	chain, key []byte // PEM; the chain has no root
	roots      pemfile.Roots
	identity   string
	expires    time.Time
}

// request has a new key signed. The request names no identity: the CA takes that from the token.
func request(ctx context.Context, ca securityv1.IstioCertificateServiceClient, lifetime time.Duration) (certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return certificate{}, fmt.Errorf("generate a key: %w", err)
	}
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		return certificate{}, fmt.Errorf("write a signing request: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := ca.CreateCertificate(ctx, &securityv1.IstioCertificateRequest{
		Csr:              string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csr})),
		ValidityDuration: int64(lifetime / time.Second),
	})
	if err != nil {
		return certificate{}, err
	}
	issued, err := accept(response.GetCertChain(), key)
	if err != nil {
		return certificate{}, fmt.Errorf("the CA's answer is unusable: %w", err)
	}
	return issued, nil
}

// accept checks an answer: the leaf, any intermediates, and last a bundle of every root.
func accept(answer []string, key *ecdsa.PrivateKey) (certificate, error) {
	last := len(answer) - 1
	if last < 1 {
		return certificate{}, errors.New("it must hold a certificate and then the roots")
	}
	roots, err := pemfile.ParseRoots([]byte(answer[last]))
	if err != nil {
		return certificate{}, fmt.Errorf("roots: %w", err)
	}
	chain, err := pemfile.Certificates([]byte(strings.Join(answer[:last], "\n")))
	if err != nil {
		return certificate{}, err
	}
	leaf, err := x509.ParseCertificate(chain[0])
	switch {
	case err != nil:
		return certificate{}, err
	case !key.PublicKey.Equal(leaf.PublicKey):
		return certificate{}, errors.New("the certificate is for another key")
	case len(leaf.URIs) != 1:
		return certificate{}, fmt.Errorf("the certificate has %d identities, not one", len(leaf.URIs))
	}
	issued := certificate{chain: pemfile.Encode(chain), roots: roots, identity: leaf.URIs[0].String(), expires: leaf.NotAfter}

	intermediates := x509.NewCertPool()
	intermediates.AppendCertsFromPEM(pemfile.Encode(chain[1:]))
	paths, err := leaf.Verify(x509.VerifyOptions{Roots: roots.Pool(), Intermediates: intermediates})
	if err != nil {
		return certificate{}, err
	}
	for _, link := range paths[0] {
		if link.NotAfter.Before(issued.expires) {
			issued.expires = link.NotAfter
		}
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	issued.key = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	return issued, err
}
