package ca

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
)

const (
	maxCSRBytes = 16 << 10

	minRSABits   = 2048
	maxRSABits   = 8192 // crypto/tls refuses a peer with more
	minCurveBits = 256
)

// parseCSR reads a request and checks that its author holds a key worth certifying.
func parseCSR(text string) (*x509.CertificateRequest, error) {
	if len(text) > maxCSRBytes {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", len(text), maxCSRBytes)
	}
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, errors.New("it is not PEM")
	}
	csr, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil, err
	}
	if err := checkKey(csr.PublicKey); err != nil {
		return nil, err
	}
	return csr, csr.CheckSignature()
}

func checkKey(key crypto.PublicKey) error {
	switch key := key.(type) {
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits < minRSABits || bits > maxRSABits {
			return fmt.Errorf("its RSA key has %d bits; use %d to %d", bits, minRSABits, maxRSABits)
		}
	case *ecdsa.PublicKey:
		if key.Params().BitSize < minCurveBits {
			return fmt.Errorf("its key is on curve %s; use P-256 or a larger one", key.Params().Name)
		}
	case ed25519.PublicKey:
	default:
		return errors.New("its key is not ECDSA, RSA or Ed25519")
	}
	return nil
}
