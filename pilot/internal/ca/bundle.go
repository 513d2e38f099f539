package ca

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Bundle is an immutable set of trusted roots. Order, repeats and comments in the text that it
// was read from leave no trace, so equal sets have equal PEM.
type Bundle struct {
	roots []*x509.Certificate
	pool  *x509.CertPool
	pem   string
}

func newBundle(lists ...[]*x509.Certificate) *Bundle {
	roots := slices.Concat(lists...)
	slices.SortFunc(roots, func(a, b *x509.Certificate) int { return bytes.Compare(a.Raw, b.Raw) })
	roots = slices.CompactFunc(roots, (*x509.Certificate).Equal)
	return &Bundle{roots: roots, pool: newPool(roots), pem: encodeCertificates(roots...)}
}

// PEM returns the roots, concatenated.
func (b *Bundle) PEM() string { return b.pem }

func newPool(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

const certificateBlock = "CERTIFICATE"

// ParseCertificates reads every block of text. One damaged block fails them all: to skip it, as
// encoding/pem does, would quietly stop trusting a root.
func ParseCertificates(text []byte) ([]*x509.Certificate, error) {
	var certificates []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != certificateBlock {
			return nil, fmt.Errorf("PEM block %d is a %s, not a certificate", len(certificates)+1, block.Type)
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d: %w", len(certificates)+1, err)
		}
		certificates = append(certificates, certificate)
	}
	switch begun := bytes.Count(text, []byte("-----BEGIN")); {
	case begun == 0:
		return nil, errors.New("no PEM certificate found")
	case begun != len(certificates):
		return nil, fmt.Errorf("only %d of %d PEM blocks are whole", len(certificates), begun)
	}
	return certificates, nil
}

func encodeCertificates(certificates ...*x509.Certificate) string {
	var text strings.Builder
	for _, certificate := range certificates {
		text.WriteString(encodeDER(certificate.Raw))
	}
	return text.String()
}

func encodeDER(certificate []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: certificate}))
}
