package credential

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
)

// data is an object's content. Of two keys for the same thing, Istio's older one wins, as in istiod.
type data map[string][]byte

// FromSecret returns what a Secret holds.
func FromSecret(secret *corev1.Secret) *Value {
	d, v := newData(secret.Data, secret.StringData), &Value{}
	if err := d.readPair(v); err != nil {
		v.PairFault = err.Error()
	}
	if err := d.readRoots(v); err != nil {
		v.RootsFault = err.Error()
	}
	return v
}

// FromConfigMap returns the CA certificates of a ConfigMap.
func FromConfigMap(configMap *corev1.ConfigMap) *Value {
	v := &Value{PairFault: "a ConfigMap cannot hold a private key"}
	if err := newData(configMap.BinaryData, configMap.Data).readRoots(v); err != nil {
		v.RootsFault = err.Error()
	}
	return v
}

func newData(binary map[string][]byte, text map[string]string) data {
	d := data{}
	maps.Copy(d, binary)
	for key, value := range text {
		d[key] = []byte(value)
	}
	return d
}

// first returns the first of the keys that has content, or else the last.
func (d data) first(keys ...string) string {
	for _, key := range keys {
		if len(d[key]) > 0 {
			return key
		}
	}
	return keys[len(keys)-1]
}

func (d data) readPair(v *Value) error {
	chain, key := corev1.TLSCertKey, corev1.TLSPrivateKeyKey
	if len(d["cert"]) > 0 && len(d["key"]) > 0 {
		chain, key = "cert", "key"
	}
	if len(d[chain]) == 0 || len(d[key]) == 0 {
		return fmt.Errorf("it needs both %s and %s", chain, key)
	}
	if _, err := cert.ParseCertsPEM(d[chain]); err != nil {
		return fmt.Errorf("%s does not hold valid certificates in PEM", chain)
	}
	pair, err := tls.X509KeyPair(d[chain], d[key])
	if err != nil {
		return fmt.Errorf("%s does not hold the certificate's private key, in PEM and not encrypted", key)
	}
	if !servable(pair.Leaf) {
		return errors.New("its key must be RSA of at least 2048 bits, or ECDSA on P-256, P-384 or P-521")
	}
	v.Chain, v.Key, v.Staple = string(d[chain]), Key{string(d[key])}, string(d["tls.ocsp-staple"])
	return nil
}

// servable reports whether Envoy takes a certificate's type of key.
func servable(leaf *x509.Certificate) bool {
	switch key := leaf.PublicKey.(type) {
	case *rsa.PublicKey:
		return key.N.BitLen() >= 2048
	case *ecdsa.PublicKey:
		return key.Params().BitSize >= 256
	}
	return false
}

func (d data) readRoots(v *Value) error {
	roots, crl := d.first("cacert", "ca.crt"), d.first("crl", "ca.crl")
	if len(d[roots]) == 0 {
		return fmt.Errorf("it has no %s", roots)
	}
	certificates, err := cert.ParseCertsPEM(d[roots])
	if err != nil {
		return fmt.Errorf("%s does not hold valid certificates in PEM", roots)
	}
	// Encoded afresh: roots go to more proxies than keys do, and a key may have been pasted beside them.
	onlyRoots, err := cert.EncodeCertificates(certificates...)
	if err != nil {
		return err
	}
	var lists []byte
	for block, rest := pem.Decode(d[crl]); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "X509 CRL" {
			lists = append(lists, pem.EncodeToMemory(block)...)
		}
	}
	if len(d[crl]) > 0 && len(lists) == 0 {
		return fmt.Errorf("%s does not hold a revocation list in PEM", crl)
	}
	v.Roots, v.CRL = string(onlyRoots), string(lists)
	return nil
}
