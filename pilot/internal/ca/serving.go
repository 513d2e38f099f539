package ca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"sync"
	"time"
)

const servingLifetime = 24 * time.Hour

// A ServingCertificate is the control plane's own TLS certificate. It renews itself as it is used:
// at half-life, and as soon as the CA signs with another key. Its key never leaves memory.
type ServingCertificate struct {
	authority *Authority
	names     x509.Certificate

	mu      sync.Mutex
	current *tls.Certificate
	signer  *signer
	renewAt time.Time
}

// ServingCertificate returns a certificate for the given DNS names and IP addresses.
func (a *Authority) ServingCertificate(names ...string) *ServingCertificate {
	c := &ServingCertificate{authority: a}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			c.names.IPAddresses = append(c.names.IPAddresses, ip)
		} else {
			c.names.DNSNames = append(c.names.DNSNames, name)
		}
	}
	return c
}

// Get is a [tls.Config.GetCertificate]. It fails until the authority is ready.
func (c *ServingCertificate) Get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	signer, now := c.authority.current.Load().signer, time.Now()
	if signer == nil {
		return nil, errNotReady
	}
	if now.Before(c.renewAt) && signer.equal(c.signer) {
		return c.current, nil
	}

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	leaf, expires, err := signer.sign(leafRequest{
		names:    c.names,
		key:      key.Public(),
		usage:    []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		lifetime: servingLifetime,
	}, now)
	if err != nil {
		return nil, err
	}
	chain := [][]byte{leaf}
	for _, intermediate := range signer.intermediates() {
		chain = append(chain, intermediate.Raw)
	}
	c.current = &tls.Certificate{Certificate: chain, PrivateKey: key}
	c.signer, c.renewAt = signer, now.Add(expires.Sub(now)/2)
	return c.current, nil
}
