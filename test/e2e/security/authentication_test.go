package security

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/xdstest"
)

// refusedAs is nil if err has the code and mentions the text.
func refusedAs(err error, code codes.Code, text string) error {
	if status.Code(err) != code || !strings.Contains(status.Convert(err).Message(), text) {
		return fmt.Errorf("got %s %q, want %s with %q", status.Code(err), status.Convert(err).Message(), code, text)
	}
	return nil
}

// expiring signs a token anew with this test's API server's key, since that issues none for under ten minutes.
func (m *mesh) expiring(token string, lifetime time.Duration) string {
	m.t.Helper()
	parts, encoding := strings.Split(token, "."), base64.RawURLEncoding
	claims, err := encoding.DecodeString(parts[1])
	harness.Must(m.t, err)
	claims = regexp.MustCompile(`"exp":\d+`).ReplaceAll(claims, fmt.Appendf(nil, `"exp":%d`, time.Now().Add(lifetime).Unix()))

	text, err := os.ReadFile(m.SigningKeyFile)
	harness.Must(m.t, err)
	block, _ := pem.Decode(text)
	key, err := x509.ParseECPrivateKey(block.Bytes)
	harness.Must(m.t, err)
	signed := parts[0] + "." + encoding.EncodeToString(claims)
	sum := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, key, sum[:])
	harness.Must(m.t, err)
	return signed + "." + encoding.EncodeToString(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...))
}

// addPod returns a token that is bound to the new pod.
func (m *mesh) addPod(namespace, name, account, node string) string {
	m.t.Helper()
	m.Apply(m.t, namespace, fmt.Sprintf(`
apiVersion: v1
kind: ServiceAccount
metadata: {name: %[2]s}
---
apiVersion: v1
kind: Pod
metadata: {name: %[1]s}
spec: {serviceAccountName: %[2]s, nodeName: %[3]s, containers: [{name: app, image: app}]}
`, name, account, node))
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences:      []string{audience},
		BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: name},
	}}
	bound, err := m.Client.CoreV1().ServiceAccounts(namespace).CreateToken(m.t.Context(), account, request, metav1.CreateOptions{})
	harness.Must(m.t, err)
	return bound.Status.Token
}

func TestAuthentication(t *testing.T) {
	t.Parallel()
	m := newMesh(t)
	shop, bank := m.addNamespace(), m.addNamespace()
	nodeA, nodeB := m.home+"-a", m.home+"-b"
	token, cart := m.addPod(shop, "cart-1", "cart", nodeA), sidecar(shop, "cart-1", "cart")
	m.addPod(shop, "till-1", "till", nodeA)
	m.addPod(bank, "vault-1", "vault", nodeB)
	ztunnel := m.addPod(m.home, "ztunnel-a", "ztunnel", nodeA)
	r := m.start("a", withTLS)
	roots := m.roots()

	own, err := r.issue(roots, token, certificateRequest{})
	harness.Must(t, err)
	harness.Must(t, differs(own.Leaf.URIs[0].String(), spiffeID(shop, "cart")))
	_, err = r.subscribe(roots, token, cart)
	harness.Must(t, err)
	_, err = r.subscribe(roots, "", cart, own.Certificate)
	harness.Must(t, err)

	m.run("a bad token gets nothing", func(t *testing.T) {
		gone := m.addPod(shop, "gone-1", "gone", nodeA)
		m.Delete(t, shop, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: gone}}")
		for name, c := range map[string]struct{ token, reason string }{
			"missing":          {"", "no bearer token"},
			"expired":          {m.expiring(token, -time.Second), "expired"},
			"other audience":   {m.Token(t, shop, "cart", "elsewhere"), "audience"},
			"the API server's": {m.Token(t, shop, "cart"), "audience"},
			"damaged":          {token[:len(token)-8], "refused the token"},
			"deleted account":  {gone, "refused the token"},
		} {
			harness.Eventually(t, "a refusal of the token: "+name, func() error {
				_, caErr := r.issue(roots, c.token, certificateRequest{})
				_, xdsErr := r.subscribe(roots, c.token, cart)
				err := errors.Join(refusedAs(caErr, codes.Unauthenticated, c.reason), refusedAs(xdsErr, codes.Unauthenticated, c.reason))
				if err != nil && c.token != gone { // only a deletion takes time to be known
					return harness.Hopeless(err)
				}
				return err
			})
		}
	})

	m.run("a CSR that names another identity gets nothing", func(t *testing.T) {
		_, err := r.issue(roots, token, certificateRequest{names: spiffeID(bank, "vault")})
		harness.Must(t, refusedAs(err, codes.PermissionDenied, "the CSR names"))
	})

	m.run("a certificate cannot renew itself", func(t *testing.T) {
		_, err := r.issue(roots, "", certificateRequest{presenting: []tls.Certificate{own.Certificate}})
		harness.Must(t, refusedAs(err, codes.Unauthenticated, "needs a service account token"))
	})

	m.run("a node that is not the credential's gets nothing", func(t *testing.T) {
		for name, node := range map[string]*corev3.Node{
			"another namespace":     sidecar(bank, "cart-1", "cart"),
			"another account":       sidecar(shop, "cart-1", "till"),
			"another account's pod": sidecar(shop, "till-1", "cart"),
			"a ztunnel":             {Id: "ztunnel~192.0.2.1~cart-1." + shop + "~" + shop + ".svc.cluster.local", Metadata: cart.Metadata},
		} {
			_, byToken := r.subscribe(roots, token, node)
			_, byCertificate := r.subscribe(roots, "", node, own.Certificate)
			if err := errors.Join(refusedAs(byToken, codes.PermissionDenied, ""), refusedAs(byCertificate, codes.PermissionDenied, "")); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	})

	m.run("a stream ends with its credential", func(t *testing.T) {
		for _, open := range []func(seconds int64) (*xdstest.Stream, error){
			func(seconds int64) (*xdstest.Stream, error) {
				return r.subscribe(roots, m.expiring(token, time.Duration(seconds)*time.Second), cart)
			},
			func(seconds int64) (*xdstest.Stream, error) {
				brief, err := r.issue(roots, token, certificateRequest{seconds: seconds})
				if err != nil {
					return nil, err
				}
				return r.subscribe(roots, "", cart, brief.Certificate)
			},
		} {
			stream, err := open(2)
			for seconds := int64(4); err != nil && seconds < 100; seconds *= 2 { // a slow machine needs a longer life
				stream, err = open(seconds)
			}
			harness.Must(t, err)
			for err == nil {
				_, err = stream.Recv()
			}
			harness.Must(t, refusedAs(err, codes.Unauthenticated, "has expired"))
		}
	})

	m.run("ztunnel gets the identities of its own node only", func(t *testing.T) {
		onBehalf := func(token, identity string) (*issued, error) {
			return r.issue(roots, token, certificateRequest{names: identity, onBehalfOf: identity})
		}
		granted, err := onBehalf(ztunnel, spiffeID(shop, "till"))
		harness.Must(t, err)
		harness.Must(t, differs(granted.Leaf.URIs[0].String(), spiffeID(shop, "till")))

		for reason, c := range map[string]struct{ token, identity string }{
			"is known on node":             {ztunnel, spiffeID(bank, "vault")},
			"outside the trust domain":     {ztunnel, "spiffe://elsewhere/ns/" + shop + "/sa/till"},
			"not the trusted node account": {token, spiffeID(shop, "till")},
			"bound to no pod":              {m.Token(t, m.home, "ztunnel", audience), spiffeID(shop, "till")},
		} {
			_, err := onBehalf(c.token, c.identity)
			harness.Must(t, refusedAs(err, codes.PermissionDenied, reason))
		}

		m.Delete(t, shop, "{apiVersion: v1, kind: Pod, metadata: {name: till-1}}")
		harness.Eventually(t, "the identity to leave with its pod", func() error {
			_, err := onBehalf(ztunnel, spiffeID(shop, "till"))
			return refusedAs(err, codes.PermissionDenied, "is known on node")
		})
	})
}
