package ca

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/kubefake"
)

const (
	home    = "system"
	overlap = 10 * time.Minute
	year    = 365 * 24 * time.Hour
)

// must is for steps that only a broken test can fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() crypto.Signer { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// newCA makes a CA under parent, or a root if that is nil.
func newCA(name string, parent *signer, lifetime time.Duration) *signer {
	s := &signer{key: newKey()}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(lifetime),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}
	issuer, issuerKey := template, s.key
	if parent != nil {
		issuer, issuerKey, s.chain = parent.chain[0], parent.key, parent.chain
	}
	own := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, issuer, s.key.Public(), issuerKey))))
	s.chain = append([]*x509.Certificate{own}, s.chain...)
	return s
}

// cacerts lays a CA out as Istio's guide does, with further roots after its own.
func cacerts(s *signer, roots ...*x509.Certificate) map[string][]byte {
	return map[string][]byte{
		"ca-cert.pem":    []byte(encodeCertificates(s.chain[0])),
		"ca-key.pem":     must(encodeKey(s.key)),
		"cert-chain.pem": []byte(encodeCertificates(s.chain...)),
		"root-cert.pem":  []byte(encodeCertificates(s.root()) + encodeCertificates(roots...)),
	}
}

func newCSR(key crypto.Signer, uris ...string) string {
	template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: "ignored"}, DNSNames: []string{"ignored.example"}}
	for _, uri := range uris {
		template.URIs = append(template.URIs, must(url.Parse(uri)))
	}
	der := must(x509.CreateCertificateRequest(rand.Reader, template, key))
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
}

// A world is a cluster on a fake clock. Its methods return once everything has come to rest.
type world struct {
	*testing.T
	cluster *kubefake.Cluster
}

func inWorld(t *testing.T, test func(world)) {
	synctest.Test(t, func(t *testing.T) { test(world{t, kubefake.New()}) })
}

func (w world) secret(name string) *corev1.Secret {
	secret, err := w.cluster.Connect().Secrets(home).Get(w.Context(), name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return secret
}

func (w world) put(name string, data map[string][]byte) {
	secrets := w.cluster.Connect().Secrets(home)
	if secret := w.secret(name); secret != nil {
		secret.Data = data
		must(secrets.Update(w.Context(), secret, metav1.UpdateOptions{}))
	} else {
		must(secrets.Create(w.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}, metav1.CreateOptions{}))
	}
	synctest.Wait()
}

func (w world) remove(name string) {
	if err := w.cluster.Connect().Secrets(home).Delete(w.Context(), name, metav1.DeleteOptions{}); err != nil {
		w.Fatal(err)
	}
	synctest.Wait()
}

func (world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

type replica struct {
	*Authority
	client  *kubefake.Client
	metrics *prometheus.Registry
	ended   chan error
}

// launch does not wait, so that replicas can race.
func (w world) launch(client *kubefake.Client) *replica {
	r := &replica{client: client, metrics: prometheus.NewRegistry(), ended: make(chan error, 1)}
	r.Authority = New(Config{
		Client: client, Namespace: home, Overlap: overlap, Logger: slog.New(slog.DiscardHandler), Registerer: r.metrics,
		Mesh: Mesh{TrustDomain: "cluster.local", TrustDomainAliases: []string{"old.example"}},
	})
	ctx, cancel := context.WithCancel(w.Context())
	w.Cleanup(cancel)
	go func() { r.ended <- r.Run(ctx) }()
	return r
}

func (w world) start() *replica {
	r := w.launch(w.cluster.Connect())
	synctest.Wait()
	return r
}

func (r *replica) signer() *signer { return r.current.Load().signer }

func (w world) want(r *replica, signer *signer, roots ...*x509.Certificate) {
	w.Helper()
	if r.signer() == nil || !r.signer().equal(signer) {
		w.Fatalf("it does not sign with %s (health: %v)", signer.chain[0].Subject, r.Health())
	}
	if got, _ := r.Roots(); got.PEM() != newBundle(roots).PEM() {
		w.Fatalf("it trusts %d roots, which are not the %d wanted", len(got.roots), len(roots))
	}
}
