package ca

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The Secrets that a CA comes from, under Istio's names. The plugged-in one wins.
const (
	PluggedInSecret  = "cacerts"
	SelfSignedSecret = "istio-ca-secret"
)

// A layout names the keys of a Secret that hold each part of a CA.
type layout struct{ certificate, key, chain, roots string }

var (
	istioLayout = layout{certificate: "ca-cert.pem", key: "ca-key.pem", chain: "cert-chain.pem", roots: "root-cert.pem"}
	// tlsLayout is what cert-manager writes.
	tlsLayout = layout{certificate: corev1.TLSCertKey, key: corev1.TLSPrivateKeyKey, chain: corev1.TLSCertKey, roots: "ca.crt"}
)

// A source is the CA that the operator asks for.
type source struct {
	secret string
	signer *signer
	roots  *Bundle
}

// An unreadableError is a fault in a Secret's content, which no retry will cure.
type unreadableError struct {
	secret, key string
	cause       error
}

func unreadable(secret *corev1.Secret, key string, cause error) error {
	return &unreadableError{secret: secret.Namespace + "/" + secret.Name, key: key, cause: cause}
}

func (e *unreadableError) Error() string {
	return fmt.Sprintf("cannot use Secret %s: key %s: %v; mend or delete the Secret, which is left as it is",
		e.secret, e.key, e.cause)
}

// readSource checks that a Secret holds a CA whose certificates will verify now.
func readSource(secret *corev1.Secret, now time.Time) (*source, error) {
	keys := istioLayout
	if isBlank(secret.Data[istioLayout.certificate]) && !isBlank(secret.Data[tlsLayout.certificate]) {
		keys = tlsLayout
	}
	certificates, err := ParseCertificates(secret.Data[keys.certificate])
	if err != nil {
		return nil, unreadable(secret, keys.certificate, err)
	}
	own := certificates[0]
	if !own.IsCA || own.KeyUsage != 0 && own.KeyUsage&x509.KeyUsageCertSign == 0 {
		return nil, unreadable(secret, keys.certificate, fmt.Errorf("%q is not a CA that may sign certificates", own.Subject))
	}
	key, err := parseKeyFor(own, secret.Data[keys.key])
	if err != nil {
		return nil, unreadable(secret, keys.key, err)
	}
	if text := secret.Data[keys.chain]; !isBlank(text) {
		more, err := ParseCertificates(text)
		if err != nil {
			return nil, unreadable(secret, keys.chain, err)
		}
		certificates = append(certificates, more...)
	}
	roots, err := readRoots(secret.Data[keys.roots], own)
	if err != nil {
		return nil, unreadable(secret, keys.roots, err)
	}
	chain, err := longestLivedChain(certificates, roots, x509.ExtKeyUsageAny, now)
	if err != nil {
		return nil, unreadable(secret, keys.certificate,
			fmt.Errorf("%q does not lead through %s to a root in %s: %w", own.Subject, keys.chain, keys.roots, err))
	}
	return &source{secret: secret.Name, signer: &signer{key: key, chain: chain}, roots: roots}, nil
}

// readRoots accepts no text for a self-signed CA, as older releases of Istio stored it.
func readRoots(text []byte, own *x509.Certificate) (*Bundle, error) {
	switch {
	case !isBlank(text):
		roots, err := ParseCertificates(text)
		return newBundle(roots), err
	case own.CheckSignatureFrom(own) == nil:
		return newBundle([]*x509.Certificate{own}), nil
	}
	return nil, errors.New("an intermediate CA needs its root")
}

// longestLivedChain finds a path from the first certificate, through the others, to a root.
func longestLivedChain(certificates []*x509.Certificate, roots *Bundle, usage x509.ExtKeyUsage, now time.Time) ([]*x509.Certificate, error) {
	chains, err := certificates[0].Verify(x509.VerifyOptions{
		Roots:         roots.pool,
		Intermediates: newPool(certificates[1:]),
		CurrentTime:   now,
		KeyUsages:     []x509.ExtKeyUsage{usage},
	})
	if err != nil {
		return nil, err
	}
	return slices.MaxFunc(chains, func(a, b []*x509.Certificate) int {
		return earliestExpiry(a).Compare(earliestExpiry(b))
	}), nil
}

// newSelfSignedSecret makes a new root, stored so that istiod could take it over.
func newSelfSignedSecret(organization string, now time.Time) (*corev1.Secret, error) {
	signer, err := newSelfSigned(organization, now)
	if err != nil {
		return nil, err
	}
	key, err := encodeKey(signer.key)
	if err != nil {
		return nil, err
	}
	root := []byte(encodeCertificates(signer.root()))
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: SelfSignedSecret},
		Type:       "istio.io/ca-root",
		Data: map[string][]byte{
			istioLayout.certificate: root,
			istioLayout.key:         key,
			istioLayout.chain:       {},
			istioLayout.roots:       root,
			"key.pem":               {},
		},
	}, nil
}

func isBlank(text []byte) bool { return len(bytes.TrimSpace(text)) == 0 }
