package credential

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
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
	certificates, err := cert.ParseCertsPEM(d[chain])
	if err != nil {
		return fmt.Errorf("%s does not hold valid certificates in PEM", chain)
	}
	pair, err := tls.X509KeyPair(d[chain], d[key])
	if err != nil {
		return fmt.Errorf("%s does not hold the certificate's private key, in PEM and not encrypted", key)
	}
	if err := checkServable(pair.Leaf, d[stapleKey]); err != nil {
		return err
	}
	// Both are encoded afresh: Envoy goes by a block's label where Go does not, and its admin
	// interface shows the chain, into which a key may have been pasted.
	onlyChain, err := cert.EncodeCertificates(certificates...)
	if err != nil {
		return err
	}
	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		return err
	}
	v.Chain, v.Staple = string(onlyChain), string(d[stapleKey])
	v.Key = Key{string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))}
	return nil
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
		if block.Type != "X509 CRL" {
			continue
		}
		if _, err := x509.ParseDERCRL(block.Bytes); err != nil { //nolint:staticcheck // Its successor refuses version 1, which OpenSSL writes.
			return fmt.Errorf("%s holds a damaged revocation list", crl)
		}
		lists = append(lists, pem.EncodeToMemory(block)...)
	}
	if len(d[crl]) > 0 && len(lists) == 0 {
		return fmt.Errorf("%s does not hold a revocation list in PEM", crl)
	}
	v.Roots, v.CRL = string(onlyRoots), string(lists)
	return nil
}
