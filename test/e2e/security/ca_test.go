package security

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// An authority is a CA as Istio's tools make them: RSA, with a PKCS #1 key.
type authority struct {
	*x509.Certificate
	key         *rsa.PrivateKey
	pem, keyPEM string
}

// newAuthority makes a CA under parent, or a root if that is nil.
func newAuthority(t *testing.T, name string, parent *authority, lifetime time.Duration) *authority {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	harness.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{name}}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(lifetime),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}
	if parent == nil {
		parent = &authority{Certificate: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Certificate, key.Public(), parent.key)
	harness.Must(t, err)
	certificate, err := x509.ParseCertificate(der)
	harness.Must(t, err)
	return &authority{certificate, key, encodePEM("CERTIFICATE", der), encodePEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key))}
}

func (m *mesh) addSecret(name string, kind corev1.SecretType, data map[string]string) *corev1.Secret {
	m.t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Type: kind, StringData: data}
	secret, err := m.Client.CoreV1().Secrets(m.home).Create(m.t.Context(), secret, metav1.CreateOptions{})
	harness.Must(m.t, err)
	return secret
}

func (m *mesh) wantUnchanged(secret *corev1.Secret) {
	m.t.Helper()
	now, err := m.Client.CoreV1().Secrets(m.home).Get(m.t.Context(), secret.Name, metav1.GetOptions{})
	harness.Must(m.t, err)
	harness.Must(m.t, differs(now.ResourceVersion, secret.ResourceVersion))
}

// The mesh begins on istiod's self-signed Secret, and moves to a plugged-in intermediate.
func TestIstiosSecretsOpenUnchangedAndRotateLive(t *testing.T) {
	t.Parallel()
	m := newMesh(t)
	old, root := newAuthority(t, "cluster.local", nil, 1000*time.Hour), newAuthority(t, "root", nil, 1000*time.Hour)
	intermediate := newAuthority(t, "intermediate", root, 5*time.Hour)
	selfSigned := m.addSecret("istio-ca-secret", "istio.io/ca-root", map[string]string{
		"ca-cert.pem": old.pem, "ca-key.pem": old.keyPEM, "root-cert.pem": old.pem, "cert-chain.pem": "", "key.pem": "",
	})
	r := m.start("a", withTLS, "--rootOverlap=2s")
	m.awaitRoots(m.home, old.pem)
	token := m.Token(t, m.addNamespace(), "cart", audience)
	before, err := r.issue(old.pem, token, certificateRequest{})
	harness.Must(t, err)
	if !before.root.Equal(old.Certificate) || time.Since(before.Leaf.NotBefore) < 2*time.Minute {
		t.Errorf("the leaf is under %s and valid from %s", before.root.Subject, before.Leaf.NotBefore)
	}

	current, err := m.configMap(m.home, rootConfigMap)
	harness.Must(t, err)
	published, err := m.Client.CoreV1().ConfigMaps(m.home).Watch(t.Context(), metav1.ListOptions{ResourceVersion: current.ResourceVersion})
	harness.Must(t, err)
	defer published.Stop()
	next := func() string {
		select {
		case event := <-published.ResultChan():
			if configMap, ok := event.Object.(*corev1.ConfigMap); ok {
				return configMap.Data[rootKey]
			}
			return fmt.Sprint("the watch ended: ", event.Object)
		case <-time.After(harness.Patience):
			return "no change"
		}
	}
	pluggedIn := m.addSecret("cacerts", corev1.SecretTypeOpaque, map[string]string{
		"ca-cert.pem": intermediate.pem, "ca-key.pem": intermediate.keyPEM, "root-cert.pem": root.pem, "cert-chain.pem": intermediate.pem + root.pem,
	})
	if both := next(); !strings.Contains(both, old.pem) || !strings.Contains(both, root.pem) {
		t.Fatalf("the new root was not first published beside the old:\n%s", both)
	}
	harness.Must(t, differs(next(), root.pem))

	after, err := r.issue(root.pem, token, certificateRequest{})
	harness.Must(t, err)
	if !after.root.Equal(root.Certificate) || !after.Leaf.NotAfter.Equal(intermediate.NotAfter) {
		t.Errorf("the leaf is under %s until %s; its signer ends at %s", after.root.Subject, after.Leaf.NotAfter, intermediate.NotAfter)
	}
	harness.Must(t, errors.Join(
		differs(r.metric("fairway_ca_root_expiry_timestamp_seconds"), float64(root.NotAfter.Unix())),
		differs(r.metric("fairway_ca_signer_expiry_timestamp_seconds"), float64(intermediate.NotAfter.Unix())),
	))
	m.wantUnchanged(selfSigned)
	m.wantUnchanged(pluggedIn)

	foreign := newAuthority(t, "foreign", nil, time.Hour)
	config := selecting(m.home) + "caCertificates: [{pem: " + strconv.Quote(foreign.pem) + "}]\n"
	harness.Must(t, os.WriteFile(m.config, []byte(config), 0o600))
	if both := next(); !strings.Contains(both, foreign.pem) || !strings.Contains(both, root.pem) {
		t.Errorf("the mesh config's root is not published beside the CA's:\n%s", both)
	}
}

func TestUnreadableSecretStopsTheStartAndIsLeftAlone(t *testing.T) {
	t.Parallel()
	m := newMesh(t)
	secret := m.addSecret("istio-ca-secret", "istio.io/ca-root", map[string]string{"ca-cert.pem": "not PEM"})
	r := m.launch("a", withTLS)
	if err := r.Wait(t); err == nil || !strings.Contains(r.Log(), m.home+"/istio-ca-secret: key ca-cert.pem: no PEM certificate") {
		t.Errorf("it ended with %v", err)
	}
	m.wantUnchanged(secret)
}

// What a real istiod stored stays in force: its root, and its automatic addresses.
func TestTakesOverFromIstiod(t *testing.T) {
	harness.Peer(t, "istiod")
	m := newMesh(t)
	m.Apply(t, m.home, serviceEntry("db", "db.example.com"))
	istiod := harness.StartIstiod(t, []string{"POD_NAMESPACE=" + m.home}, "--kubeconfig="+m.Kubeconfig, "--namespace="+m.home, "--meshConfig="+m.config)
	roots, addresses := m.roots(), m.awaitAddresses(m.home, "db").addresses()
	istiod.Kill()
	secret, err := m.Client.CoreV1().Secrets(m.home).Get(t.Context(), "istio-ca-secret", metav1.GetOptions{})
	harness.Must(t, err)

	r := m.start("a", withTLS)
	leaf, err := r.issue(roots, m.Token(t, m.home, "app", audience), certificateRequest{})
	harness.Must(t, err)
	harness.Must(t, differs(leaf.roots, roots))
	harness.Must(t, differs(m.awaitCondition(m.home, "db", "True Accepted").addresses(), addresses))
	harness.Must(t, differs(r.metric("fairway_controller_writes_total", `controller="namespace"`), 0))
	m.wantUnchanged(secret)
}
