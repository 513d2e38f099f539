package identity

import (
	"crypto/ecdsa"
	"strings"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

func TestUnusableAnswersAreRefused(t *testing.T) {
	ca := testpki.NewAuthority(t)
	own := ca.Issue(workload)
	key := own.TLS.PrivateKey.(*ecdsa.PrivateKey)
	for want, answer := range map[string][]string{
		"then the roots":    {own.Cert},
		"another key":       {ca.Issue(workload).Cert, ca.Cert},
		"0 identities":      {ca.Sign(key.Public(), "web.example.com", time.Hour), ca.Cert},
		"expired":           {ca.Sign(key.Public(), workload, -time.Minute), ca.Cert},
		"unknown authority": {own.Cert, testpki.NewAuthority(t).Cert},
	} {
		if _, err := accept(answer, key); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestCertificateExpiresWithItsSigner(t *testing.T) {
	ca := testpki.NewAuthority(t)
	key := ca.Issue(workload).TLS.PrivateKey.(*ecdsa.PrivateKey)
	issued, err := accept([]string{ca.Sign(key.Public(), workload, 1000*24*time.Hour), ca.Cert}, key)
	if err != nil || !issued.expires.Equal(ca.TLS.Leaf.NotAfter) {
		t.Errorf("expires at %s, want %s: %v", issued.expires, ca.TLS.Leaf.NotAfter, err)
	}
}
