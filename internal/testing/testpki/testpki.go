// Package testpki makes throwaway certificates for tests.
package testpki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net/url"
	"strings"
	"testing"
	"time"
)

// A Pair is a certificate with its key, parsed and in PEM.
type Pair struct {
	TLS       tls.Certificate
	Cert, Key string
}

// An Authority is a CA that is valid for a year.
type Authority struct {
	Pair
	t testing.TB
}

// NewAuthority returns a root unlike any other.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	return newAuthority(t, nil)
}

// Intermediate returns a new CA that this one vouches for.
func (a *Authority) Intermediate() *Authority { return newAuthority(a.t, a) }

func newAuthority(t testing.TB, parent *Authority) *Authority {
	a, key := &Authority{t: t}, newKey(t)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	issuer := tls.Certificate{Leaf: template, PrivateKey: key}
	if parent != nil {
		issuer = parent.TLS
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	must(t, err)
	a.Pair = pair(t, encode("CERTIFICATE", der), key)
	return a
}

// Pool returns a pool that trusts the root alone.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.TLS.Leaf)
	return pool
}

// Issue returns a new key with a certificate for a DNS name or a SPIFFE id.
func (a *Authority) Issue(name string) Pair {
	key := newKey(a.t)
	return pair(a.t, a.Sign(key.Public(), name, time.Hour), key)
}

// Sign returns a certificate in PEM, for servers and clients.
func (a *Authority) Sign(key crypto.PublicKey, name string, lifetime time.Duration) string {
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(lifetime), KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if strings.HasPrefix(name, "spiffe://") {
		id, err := url.Parse(name)
		must(a.t, err)
		template.URIs = []*url.URL{id}
	} else {
		template.DNSNames = []string{name}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.TLS.Leaf, key, a.TLS.PrivateKey)
	must(a.t, err)
	return encode("CERTIFICATE", der)
}

func newKey(t testing.TB) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return key
}

func pair(t testing.TB, certificate string, key *ecdsa.PrivateKey) Pair {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	p := Pair{Cert: certificate, Key: encode("PRIVATE KEY", der)}
	p.TLS, err = tls.X509KeyPair([]byte(p.Cert), []byte(p.Key))
	must(t, err)
	return p
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
