package credential

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/ocsp"
)

const stapleKey = "tls.ocsp-staple"

// checkServable refuses what Envoy would, so that the fault is reported on whatever names the Secret.
func checkServable(leaf *x509.Certificate, staple []byte) error {
	switch {
	case !hasServableKey(leaf):
		return errors.New("its key must be RSA of at least 2048 bits, or ECDSA on P-256, P-384 or P-521")
	case leaf.PublicKeyAlgorithm == x509.ECDSA && leaf.KeyUsage != 0 && leaf.KeyUsage&x509.KeyUsageDigitalSignature == 0:
		return errors.New("its certificate's key usage must include digitalSignature")
	case leaf.Subject.CommonName == "" && len(leaf.DNSNames)+len(leaf.URIs)+len(leaf.IPAddresses) == 0:
		return errors.New("its certificate must have a common name, or a DNS, URI or IP name")
	case len(staple) == 0 && slices.ContainsFunc(leaf.Extensions, demandsStaple):
		return fmt.Errorf("its certificate is marked must-staple, so it needs %s", stapleKey)
	case len(staple) == 0:
		return nil
	}
	if response, err := ocsp.ParseResponse(staple, nil); err != nil || response.SerialNumber.Cmp(leaf.SerialNumber) != 0 {
		return fmt.Errorf("%s does not hold an OCSP response for its certificate, in DER", stapleKey)
	}
	return nil
}

func hasServableKey(leaf *x509.Certificate) bool {
	switch key := leaf.PublicKey.(type) {
	case *rsa.PublicKey:
		return key.N.BitLen() >= 2048
	case *ecdsa.PublicKey:
		return key.Params().BitSize >= 256
	}
	return false
}

// tlsFeatures is the extension of RFC 7633.
var tlsFeatures = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 1, 24}

func demandsStaple(extension pkix.Extension) bool {
	const statusRequest = 5
	if !extension.Id.Equal(tlsFeatures) {
		return false
	}
	var features []int
	_, err := asn1.Unmarshal(extension.Value, &features)
	return err == nil && slices.Contains(features, statusRequest)
}
