package secretsource

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"math/big"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ocsp"
	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

// Go's TLS library takes every one of these, and Envoy none of those with a fault.
func TestASecretThatEnvoyWouldRejectIsFaulty(t *testing.T) {
	ca := testpki.NewAuthority(t)
	pair, signer := ca.Issue("example.com"), ca.TLS.PrivateKey.(crypto.Signer)
	encode := func(label string, der []byte, err error) string {
		harness.Must(t, err)
		return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
	}
	reissued := func(change func(*x509.Certificate)) string {
		template := *pair.TLS.Leaf
		change(&template)
		der, err := x509.CreateCertificate(rand.Reader, &template, ca.TLS.Leaf, template.PublicKey, signer)
		return encode("CERTIFICATE", der, err)
	}
	mustStaple := reissued(func(c *x509.Certificate) {
		c.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 1, 24}, Value: []byte{0x30, 3, 2, 1, 5}}}
	})
	staple := func(serial *big.Int) string {
		der, err := ocsp.CreateResponse(ca.TLS.Leaf, ca.TLS.Leaf, ocsp.Response{SerialNumber: serial, ThisUpdate: time.Now()}, signer)
		harness.Must(t, err)
		return string(der)
	}
	revoker := *ca.TLS.Leaf
	revoker.KeyUsage = x509.KeyUsageCRLSign
	list, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{Number: big.NewInt(1)}, &revoker, signer)
	harness.Must(t, err)

	for name, c := range map[string]struct {
		chain, key, staple, crl string
		fault                   string
	}{
		"a key with the wrong label": {chain: pair.Cert, key: strings.ReplaceAll(pair.Key, "PRIVATE KEY", "RSA PRIVATE KEY")},
		"a key beside the chain":     {chain: pair.Cert + pair.Key, key: pair.Key},
		"no name":                    {chain: reissued(func(c *x509.Certificate) { c.DNSNames = nil }), key: pair.Key, fault: "common name"},
		"a key that may not sign": {
			chain: reissued(func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageKeyAgreement }), key: pair.Key, fault: "digitalSignature",
		},
		"must-staple without a staple": {chain: mustStaple, key: pair.Key, fault: "must-staple"},
		"must-staple with one":         {chain: mustStaple, key: pair.Key, staple: staple(pair.TLS.Leaf.SerialNumber)},
		"another certificate's staple": {chain: pair.Cert, key: pair.Key, staple: staple(big.NewInt(1)), fault: "OCSP response"},
		"a damaged staple":             {chain: pair.Cert, key: pair.Key, staple: "junk", fault: "OCSP response"},
		"a revocation list":            {chain: pair.Cert, key: pair.Key, crl: encode("X509 CRL", list, nil)},
		"a damaged revocation list":    {chain: pair.Cert, key: pair.Key, crl: encode("X509 CRL", list[1:], nil), fault: "damaged"},
	} {
		value := credential.FromSecret(&corev1.Secret{StringData: map[string]string{
			"tls.crt": c.chain, "tls.key": c.key, "tls.ocsp-staple": c.staple, "ca.crt": ca.Cert, "ca.crl": c.crl,
		}})
		switch fault := value.PairFault + value.RootsFault; {
		case (fault == "") != (c.fault == "") || !strings.Contains(fault, c.fault):
			t.Errorf("%s: the fault is %q, want %q", name, fault, c.fault)
		case fault == "" && (value.Key.PEM() != pair.Key || strings.Contains(value.Chain, "KEY")):
			t.Errorf("%s: the key was not encoded afresh, or is in the chain", name)
		}
	}
}
