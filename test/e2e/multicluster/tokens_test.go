package multicluster_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	security "istio.io/api/security/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func (m *mesh) dialCA() security.IstioCertificateServiceClient {
	m.Helper()
	roots := x509.NewCertPool()
	harness.Eventually(m.T, "the mesh's root", func() error {
		published, err := m.west.Client.CoreV1().ConfigMaps(m.namespace).Get(m.Context(), "istio-ca-root-cert", metav1.GetOptions{})
		if err == nil {
			roots.AppendCertsFromPEM([]byte(published.Data["root-cert.pem"]))
		}
		return err
	})
	conn, err := grpc.NewClient(m.discovery.Address(m.T, "secureGRPCAddr"), grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: roots})))
	harness.Must(m.T, err)
	m.Cleanup(func() { _ = conn.Close() })
	return security.NewIstioCertificateServiceClient(conn)
}

func newCSR(t *testing.T) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	harness.Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
}

// documentedReader returns a kubeconfig with the rights that docs/multicluster.md asks for.
func (m *mesh) documentedReader() string {
	m.Helper()
	page, err := os.ReadFile(filepath.Join(harness.Root(m.T), "docs", "multicluster.md"))
	harness.Must(m.T, err)
	_, manifests, _ := strings.Cut(string(page), "```yaml\n")
	manifests, _, _ = strings.Cut(manifests, "```")
	m.east.Apply(m.T, "", manifests)
	return m.east.WriteKubeconfig(m.T, m.east.Address, m.east.Token(m.T, "istio-system", "fairway-reader"))
}

func TestATokenIsCheckedByItsOwnCluster(t *testing.T) {
	m := newMesh(t)
	kubeconfig := m.documentedReader()
	m.join(kubeconfig)
	m.start("--secureGRPCAddr=" + harness.Loopback(0))
	m.awaitEast("healthy")
	ca, csr := m.dialCA(), newCSR(t)
	tokens := map[string]string{"west": m.west.Token(t, m.namespace, "web", "istio-ca"), "east": m.east.Token(t, m.namespace, "web", "istio-ca")}
	ask := func(issuer, claimed string, want codes.Code) error {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+tokens[issuer], "clusterid", claimed)
		if _, err := ca.CreateCertificate(ctx, &security.IstioCertificateRequest{Csr: csr}); status.Code(err) != want {
			return fmt.Errorf("a token of %s, said to be of %s: got %s, want %s", issuer, claimed, status.Convert(err), want)
		}
		return nil
	}
	harness.Must(t, errors.Join(
		ask("east", "east", codes.OK), ask("west", "west", codes.OK),
		ask("east", "west", codes.Unauthenticated), ask("west", "east", codes.Unauthenticated), ask("east", "north", codes.Unauthenticated),
	))
	m.west.Delete(t, m.namespace, m.secret(kubeconfig))
	harness.Eventually(t, "the removed cluster's token to be refused", func() error { return ask("east", "east", codes.Unauthenticated) })
}
