package mtls

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
)

// Each step of the rotation waits for the sidecars, as an operator would, so no outcome depends on a
// clock but the certificates' own. Every TCP request makes a new handshake between the sidecars.
func TestRenewalAndRootRotationLoseNoRequest(t *testing.T) {
	t.Parallel()
	api := cluster(t)
	home, namespace := api.Namespace(t), api.Namespace(t)
	old, next := testpki.NewAuthority(t), testpki.NewAuthority(t)
	plugIn(t, home, old, old)
	m := startMesh(t, home, "--rootOverlap=1s")
	m.Apply(t, namespace, peerAuthentication("default", strict))
	server := m.startInjected(t, namespace, "server", "--certTTL=30s")
	client := m.startInjected(t, namespace, "client", "--certTTL=30s")
	awaitRefusal(t, server.plaintext(tcpPort))
	var loads []*harness.Load
	for _, port := range []int{httpPort, tcpPort} {
		harness.AwaitBackend(t, "server", client.call(server, port))
		loads = append(loads, harness.StartLoad(t, client.call(server, port)))
	}
	step := func(signer *testpki.Authority, roots ...*testpki.Authority) {
		t.Helper()
		plugIn(t, home, signer, roots...)
		for _, w := range []*workload{server, client} {
			harness.Eventually(t, w.name+" to follow the CA", func() error {
				harness.ReplaceFile(t, w.file("roots"), m.roots(t))
				return w.holds(t, signer, roots)
			})
		}
		for _, load := range loads {
			load.AwaitMore(t, 20)
		}
	}

	step(old, old, next)
	signer := next.Intermediate()
	step(signer, old, next) // the roots stay as they are, so this takes a renewal at half-life
	step(signer, next)
	for _, load := range loads {
		t.Logf("%d requests", load.StopWithoutLoss(t).Sent)
	}

	// The agents must also know the control plane by its new root.
	m.discovery.Restart(t)
	m.Apply(t, namespace, peerAuthentication("default", "mtls: {mode: PERMISSIVE}"))
	harness.AwaitBackend(t, "server", server.plaintext(httpPort))
}

func plugIn(t *testing.T, namespace string, signer *testpki.Authority, roots ...*testpki.Authority) {
	t.Helper()
	var bundle strings.Builder
	for _, root := range roots {
		bundle.WriteString(root.Cert)
	}
	secret, err := json.Marshal(corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Name: "cacerts"},
		Data:       map[string][]byte{"ca-cert.pem": []byte(signer.Cert), "ca-key.pem": []byte(signer.Key), "root-cert.pem": []byte(bundle.String())},
	})
	harness.Must(t, err)
	cluster(t).Apply(t, namespace, string(secret))
}

// holds checks the secrets that Envoy is using.
func (w *workload) holds(t *testing.T, signer *testpki.Authority, roots []*testpki.Authority) error {
	type source struct {
		PEM []byte `json:"inline_bytes"`
	}
	var dump struct {
		Configs []struct {
			Secret struct {
				Own struct {
					Chain source `json:"certificate_chain"`
				} `json:"tls_certificate"`
				Trust struct {
					Roots source `json:"trusted_ca"`
				} `json:"validation_context"`
			}
		}
	}
	harness.Must(t, json.Unmarshal([]byte(w.admin(t, "/config_dump?resource=dynamic_active_secrets")), &dump))
	if len(dump.Configs) == 0 {
		return errors.New("no secrets")
	}
	for _, config := range dump.Configs {
		if block, _ := pem.Decode(config.Secret.Own.Chain.PEM); block != nil {
			leaf, err := x509.ParseCertificate(block.Bytes)
			harness.Must(t, err)
			if err := leaf.CheckSignatureFrom(signer.TLS.Leaf); err != nil {
				return fmt.Errorf("its certificate has another signer: %w", err)
			}
			continue
		}
		trusted := string(config.Secret.Trust.Roots.PEM)
		missing := slices.ContainsFunc(roots, func(root *testpki.Authority) bool { return !strings.Contains(trusted, root.Cert) })
		if missing || strings.Count(trusted, "BEGIN") != len(roots) {
			return fmt.Errorf("it trusts other roots:\n%s", trusted)
		}
	}
	return nil
}
