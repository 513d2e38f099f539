package identity

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	securityv1 "istio.io/api/security/v1alpha1"

	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

const (
	workload = "spiffe://cluster.local/ns/shop/sa/web"
	lifetime = 10 * time.Minute
)

type fakeCA struct {
	mu       sync.Mutex
	signer   *testpki.Authority
	down     bool
	requests int
}

func (c *fakeCA) CreateCertificate(
	_ context.Context, request *securityv1.IstioCertificateRequest, _ ...grpc.CallOption,
) (*securityv1.IstioCertificateResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.requests++; c.down {
		return nil, errors.New("down")
	}
	block, _ := pem.Decode([]byte(request.GetCsr()))
	csr, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil, err
	}
	leaf := c.signer.Sign(csr.PublicKey, workload, time.Duration(request.GetValidityDuration())*time.Second)
	return &securityv1.IstioCertificateResponse{CertChain: []string{leaf, c.signer.Cert}}, nil
}

type rig struct {
	*CertManager
	ca *fakeCA
}

// start runs a manager in a synctest bubble, until it has its first certificate.
func start(t *testing.T) rig {
	ca := &fakeCA{signer: testpki.NewAuthority(t)}
	rootFile := filepath.Join(t.TempDir(), "root.pem")
	write(t, rootFile, ca.signer.Cert)
	manager, err := NewCertManager(Config{RootFile: rootFile, Lifetime: lifetime, Log: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry()})
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = manager.Run(t.Context(), ca) }()
	manager.Await(t.Context())
	return rig{manager, ca}
}

// after lets time pass with the CA changed by edit.
func (r rig) after(d time.Duration, edit func(*fakeCA)) (material Material, requests int) {
	r.ca.mu.Lock()
	edit(r.ca)
	r.ca.requests = 0
	r.ca.mu.Unlock()
	time.Sleep(d)
	synctest.Wait()
	material, _ = r.Current()
	r.ca.mu.Lock()
	defer r.ca.mu.Unlock()
	return material, r.ca.requests
}

func unchanged(*fakeCA) {}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestRenewsWithANewKeyByHalfLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t)
		first, requests := r.after(lifetime*39/100, unchanged)
		if requests != 0 {
			t.Errorf("%d early requests", requests)
		}
		second, requests := r.after(lifetime*12/100, unchanged)
		if requests != 1 || string(first.Key) == string(second.Key) || !second.Expires.After(first.Expires) {
			t.Errorf("after %d requests it expires at %s, before at %s", requests, second.Expires, first.Expires)
		}
	})
}

func TestOutageKeepsTheCertificateAndEndsInRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t)
		first, _ := r.Current()
		during, requests := r.after(2*lifetime, func(ca *fakeCA) { ca.down = true })
		if string(during.Chain) != string(first.Chain) || requests > int(2*lifetime/(maxRetry/2)) {
			t.Errorf("lost the certificate, or made too many requests: %d", requests)
		}
		if after, _ := r.after(maxRetry, func(ca *fakeCA) { ca.down = false }); !after.Expires.After(time.Now()) {
			t.Errorf("still expired at %s", after.Expires)
		}
	})
}

func TestNewRootIsTrustedWhicheverWayItComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t)
		old, next := r.ca.signer, testpki.NewAuthority(t)
		trusts := func(when string, material Material, wantOld bool) {
			if roots := string(material.Roots); strings.Contains(roots, old.Cert) != wantOld || !strings.Contains(roots, next.Cert) {
				t.Errorf("%s: want the new root, and the old one %v; got\n%s", when, wantOld, roots)
			}
		}
		write(t, r.config.RootFile, next.Cert)
		material, requests := r.after(2*time.Second, unchanged)
		trusts("from the file", material, true)
		if requests != 1 {
			t.Errorf("a change of roots caused %d requests, want 1", requests)
		}
		material, _ = r.after(lifetime, func(ca *fakeCA) { ca.signer = next })
		trusts("once both have moved on", material, false)

		write(t, r.config.RootFile, old.Cert)
		material, _ = r.after(2*time.Second, unchanged)
		trusts("from the CA", material, true)
	})
}

func TestDamagedRootFileChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t)
		before, _ := r.Current()
		for _, content := range []string{"", r.ca.signer.Cert[:100]} {
			write(t, r.config.RootFile, content)
			if after, requests := r.after(2*time.Second, unchanged); string(after.Roots) != string(before.Roots) || requests != 0 {
				t.Errorf("%q: %d requests, roots %s", content, requests, after.Roots)
			}
		}
	})
}
