package sds

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"

	"github.com/fairway-mesh/fairway/internal/testing/testpki"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/identity"
)

const (
	silence = "silence"
	absent  = "absent"
)

type client struct {
	*testing.T
	stream   stream
	material identity.Material
}

func subscribe(t *testing.T, name string) *client {
	c := &client{T: t, stream: stream{log: slog.New(slog.DiscardHandler), wanted: map[string]*subscription{}}}
	c.stream.handle(&discoveryv3.DeltaDiscoveryRequest{ResourceNamesSubscribe: []string{name}})
	return c
}

// expect checks the next answer: silence, absent, or a secret's PEM.
func (c *client) expect(want string) {
	c.Helper()
	got := silence
	if response := c.stream.next(c.material); len(response.GetRemovedResources()) > 0 {
		got = absent
	} else if response != nil {
		var secret tlsv3.Secret
		if err := response.GetResources()[0].GetResource().UnmarshalTo(&secret); err != nil {
			c.Fatal(err)
		}
		got = string(secret.GetValidationContext().GetTrustedCa().GetInlineBytes()) +
			string(secret.GetTlsCertificate().GetCertificateChain().GetInlineBytes()) +
			string(secret.GetTlsCertificate().GetPrivateKey().GetInlineBytes())
	}
	if got != want {
		c.Fatalf("got %s, want %s", got, want)
	}
}

func (c *client) write(path, content string) {
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		c.Fatal(err)
	}
}

func TestWorkloadCertificateIsAwaitedAndSentOnce(t *testing.T) {
	c, ca := subscribe(t, workloadName), testpki.NewAuthority(t)
	c.expect(silence)
	for range 2 {
		pair := ca.Issue("web")
		c.material = identity.Material{Chain: []byte(pair.Cert), Key: []byte(pair.Key)}
		c.expect(pair.Cert + pair.Key)
		c.stream.handle(&discoveryv3.DeltaDiscoveryRequest{ResponseNonce: "acknowledged"})
		c.expect(silence)
	}
}

func TestMissingFileIsAbsentUntilItAppears(t *testing.T) {
	path, root := filepath.Join(t.TempDir(), "ca.pem"), testpki.NewAuthority(t).Cert
	c := subscribe(t, fileRootsPrefix+path)
	c.expect(absent)
	c.expect(silence)
	c.write(path, root)
	c.expect(root)
	c.write(path, "")
	c.expect(silence)
}

func TestHalfReplacedPairIsHeldBack(t *testing.T) {
	dir, ca := t.TempDir(), testpki.NewAuthority(t)
	chain, key := filepath.Join(dir, "chain"), filepath.Join(dir, "key")
	c := subscribe(t, filePairPrefix+chain+"~"+key)
	c.expect(absent)
	for range 2 {
		pair := ca.Issue("db")
		c.write(chain, pair.Cert)
		c.expect(silence)
		c.write(key, pair.Key)
		c.expect(pair.Cert + pair.Key)
	}
}

func TestSystemRoots(t *testing.T) {
	path, root := filepath.Join(t.TempDir(), "ca.pem"), testpki.NewAuthority(t).Cert
	t.Setenv("SSL_CERT_FILE", path)
	c := subscribe(t, systemRootsName)
	c.write(path, root)
	c.expect(root)
}

// A rule can name any path, and Envoy's admin pages show the roots that it holds.
func TestRootsCarryNothingButCertificates(t *testing.T) {
	path, ca := filepath.Join(t.TempDir(), "both.pem"), testpki.NewAuthority(t)
	c := subscribe(t, fileRootsPrefix+path)
	c.write(path, ca.Key)
	c.expect(absent)
	c.write(path, ca.Key+ca.Cert)
	c.expect(ca.Cert)
}

func TestUnknownNamesAreAbsent(t *testing.T) {
	for _, name := range []string{"kubernetes://db", filePairPrefix + "no-key"} {
		subscribe(t, name).expect(absent)
	}
}
