package ca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"math/big"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"
	securityapi "istio.io/api/security/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
)

type request = securityapi.IstioCertificateRequest

const cartID = "spiffe://cluster.local/ns/shop/sa/cart"

var (
	cart    = proxy.Credential{Cluster: "east", Namespace: "shop", ServiceAccount: "cart"}
	ztunnel = proxy.Credential{Cluster: "east", Namespace: home, ServiceAccount: "ztunnel", Pod: "ztunnel-a", PodUID: "uid-a"}
)

// pods are those of cluster east, by "namespace/name".
type pods map[string]*registry.Workload

func (p pods) Ready() <-chan struct{} {
	ready := make(chan struct{})
	if p != nil {
		close(ready)
	}
	return ready
}

func (p pods) Pod(cluster, namespace, name string) *registry.Workload {
	if cluster != "east" {
		return nil
	}
	return p[namespace+"/"+name]
}

func (p pods) RunsOnNode(cluster, node, namespace, account string) bool {
	for name, pod := range p {
		if cluster == "east" && strings.HasPrefix(name, namespace+"/") && pod.Node == node && pod.ServiceAccount == account {
			return true
		}
	}
	return false
}

func (r *replica) service(running pods) *Service {
	return NewService(ServiceConfig{
		Authority: r.Authority, DefaultLifetime: 24 * time.Hour, MaxLifetime: 48 * time.Hour,
		NodeAccount: home + "/ztunnel", Pods: running, Logger: slog.New(slog.DiscardHandler), Registerer: prometheus.NewRegistry(),
	})
}

func parseChain(chain []string) []*x509.Certificate {
	return must(ParseCertificates([]byte(strings.Join(chain[:len(chain)-1], ""))))
}

func TestLeafHasTheTokensIdentityAndNothingOfTheCSRButItsKey(t *testing.T) {
	inWorld(t, func(w world) {
		ca, foreign := newCA("intermediate", newCA("root", nil, year), year), newCA("foreign", nil, year).root()
		w.put(PluggedInSecret, cacerts(ca, foreign))
		r := w.start()
		for _, named := range [][]string{nil, {cartID}, {"spiffe://old.example/ns/shop/sa/cart"}} {
			chain := must(r.service(nil).issue(cart, &request{Csr: newCSR(newKey(), named...)}))
			if len(chain) != 3 || chain[1] != encodeCertificates(ca.chain[0]) || chain[2] != newBundle([]*x509.Certificate{ca.root(), foreign}).PEM() {
				w.Fatal("the answer is not the leaf, the intermediate and all roots in one")
			}
			identity, expires, err := r.Verify(parseChain(chain))
			if err != nil || identity.String() != cartID || time.Until(expires) != 24*time.Hour {
				w.Errorf("verified as %s until %s: %v", identity, expires, err)
			}
			leaf := parseChain(chain)[0]
			if leaf.IsCA || leaf.Subject.String() != "OU=~shop~~~~~east~" || len(leaf.DNSNames) > 0 {
				w.Errorf("CA %v, subject %q, DNS names %v", leaf.IsCA, leaf.Subject, leaf.DNSNames)
			}
			if age := time.Since(leaf.NotBefore); age != 2*time.Minute {
				w.Errorf("backdated by %s", age)
			}
		}
	})
}

func TestLeafNeverOutlastsItsChain(t *testing.T) {
	inWorld(t, func(w world) {
		ca := newCA("intermediate", newCA("root that ends first", nil, 30*time.Minute), year)
		w.put(PluggedInSecret, cacerts(ca))
		service := w.start().service(nil)
		for _, want := range []time.Duration{24 * time.Minute, 20 * time.Minute, 10 * time.Minute} {
			chain := must(service.issue(cart, &request{Csr: newCSR(newKey()), ValidityDuration: 24 * 60}))
			if got := time.Until(parseChain(chain)[0].NotAfter); got != want {
				w.Errorf("it lasts %s, want %s", got, want)
			}
			w.pass(10 * time.Minute)
		}
		if _, err := service.issue(cart, &request{Csr: newCSR(newKey())}); status.Code(err) != codes.Unavailable {
			w.Errorf("with an expired chain: %v", err)
		}
	})
}

func TestRefusals(t *testing.T) {
	inWorld(t, func(w world) {
		csr := newCSR(newKey())
		block, _ := pem.Decode([]byte(csr))
		block.Bytes[len(block.Bytes)-1] ^= 1
		hugeKey := &rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), maxRSABits), E: 65537}
		if err := checkKey(hugeKey); err == nil || !strings.Contains(err.Error(), "8193 bits") {
			w.Errorf("a huge key: %v", err)
		}
		service := w.start().service(nil)
		for want, c := range map[string]struct {
			request *request
			code    codes.Code
		}{
			"the CSR names":      {&request{Csr: newCSR(newKey(), cartID, "spiffe://cluster.local/ns/bank/sa/vault")}, codes.PermissionDenied},
			"spiffe://elsewhere": {&request{Csr: newCSR(newKey(), "spiffe://elsewhere/ns/shop/sa/cart")}, codes.PermissionDenied},
			"limit of 172800 s":  {&request{Csr: csr, ValidityDuration: 172801}, codes.InvalidArgument},
			"limit is 16384":     {&request{Csr: csr + strings.Repeat("\n", maxCSRBytes)}, codes.InvalidArgument},
			"not PEM":            {&request{}, codes.InvalidArgument},
			"verification":       {&request{Csr: string(pem.EncodeToMemory(block))}, codes.InvalidArgument},
			"has 1024 bits":      {&request{Csr: newCSR(must(rsa.GenerateKey(rand.Reader, 1024)))}, codes.InvalidArgument},
			"curve P-224":        {&request{Csr: newCSR(must(ecdsa.GenerateKey(elliptic.P224(), rand.Reader)))}, codes.InvalidArgument},
		} {
			if _, err := service.issue(cart, c.request); status.Code(err) != c.code || !strings.Contains(err.Error(), want) {
				w.Errorf("got %v, want %s with %q", err, c.code, want)
			}
		}
		byCertificate := proxy.Credential{Namespace: "shop", ServiceAccount: "cart"}
		if _, err := service.issue(byCertificate, &request{Csr: csr}); status.Code(err) != codes.Unauthenticated {
			w.Errorf("a certificate renews itself: %v", err)
		}
	})
}

func TestOnlyZtunnelMayAskForThePodsOfItsNode(t *testing.T) {
	running := pods{
		home + "/ztunnel-a": {UID: "uid-a", ServiceAccount: "ztunnel", Node: "a"},
		home + "/other":     {UID: "uid-o", ServiceAccount: "other", Node: "a"},
		"shop/cart-1":       {ServiceAccount: "cart", Node: "a"},
		"bank/vault-1":      {ServiceAccount: "vault", Node: "b"},
	}
	but := func(change func(*proxy.Credential)) proxy.Credential {
		c := ztunnel
		change(&c)
		return c
	}
	for name, c := range map[string]struct {
		caller proxy.Credential
		wanted string
		pods   pods
		code   codes.Code
	}{
		"a pod of its node":       {ztunnel, cartID, running, codes.OK},
		"a pod of another node":   {ztunnel, "spiffe://cluster.local/ns/bank/sa/vault", running, codes.PermissionDenied},
		"another trust domain":    {ztunnel, "spiffe://old.example/ns/shop/sa/cart", running, codes.PermissionDenied},
		"no identity":             {ztunnel, "", running, codes.InvalidArgument},
		"before the pods' list":   {ztunnel, cartID, nil, codes.Unavailable},
		"an ordinary account":     {cart, cartID, running, codes.PermissionDenied},
		"a namesake elsewhere":    {but(func(c *proxy.Credential) { c.Namespace = "shop" }), cartID, running, codes.PermissionDenied},
		"another cluster's token": {but(func(c *proxy.Credential) { c.Cluster = "west" }), cartID, running, codes.PermissionDenied},
		"an unbound token":        {but(func(c *proxy.Credential) { c.Pod = "" }), cartID, running, codes.PermissionDenied},
		"an earlier pod's token":  {but(func(c *proxy.Credential) { c.PodUID = "old" }), cartID, running, codes.PermissionDenied},
		"another account's pod":   {but(func(c *proxy.Credential) { c.Pod, c.PodUID = "other", "uid-o" }), cartID, running, codes.PermissionDenied},
	} {
		inWorld(t, func(w world) {
			metadata := &structpb.Struct{Fields: map[string]*structpb.Value{"ImpersonatedIdentity": structpb.NewStringValue(c.wanted)}}
			chain, err := w.start().service(c.pods).issue(c.caller, &request{Csr: newCSR(newKey()), Metadata: metadata})
			if status.Code(err) != c.code || err == nil && parseChain(chain)[0].URIs[0].String() != c.wanted {
				w.Errorf("%s: got %v, want %s", name, err, c.code)
			}
		})
	}
}

func TestVerifyTakesOnlyWorkloadsOfTheMesh(t *testing.T) {
	inWorld(t, func(w world) {
		r := w.start()
		leaf := func(issuer *signer, trustDomain string, lifetime time.Duration) *x509.Certificate {
			names := x509.Certificate{URIs: []*url.URL{Identity{trustDomain, "shop", "cart"}.url()}}
			der, _, err := issuer.sign(leafRequest{names: names, key: newKey().Public(), lifetime: lifetime}, time.Now())
			return must(x509.ParseCertificate(must(der, err)))
		}
		if _, _, err := r.Verify([]*x509.Certificate{leaf(r.signer(), "old.example", time.Hour)}); err != nil {
			w.Errorf("an alias of the trust domain: %v", err)
		}
		for want, certificate := range map[string]*x509.Certificate{
			"unknown authority":        leaf(newCA("stranger", nil, year), "cluster.local", time.Hour),
			"outside the trust domain": leaf(r.signer(), "elsewhere", time.Hour),
			"has expired":              leaf(r.signer(), "cluster.local", -time.Second),
			"not a workload's":         r.signer().root(),
			"incompatible key usage":   must(x509.ParseCertificate(must(r.ServingCertificate("localhost").Get(nil)).Certificate[0])),
		} {
			if _, _, err := r.Verify([]*x509.Certificate{certificate}); err == nil || !strings.Contains(err.Error(), want) {
				w.Errorf("got %v, want an error with %q", err, want)
			}
		}
	})
}

func TestServingCertificateRenewsAtHalfLife(t *testing.T) {
	inWorld(t, func(w world) {
		serving := w.start().ServingCertificate("localhost")
		first := must(serving.Get(nil))
		w.pass(servingLifetime/2 - time.Second)
		if must(serving.Get(nil)) != first {
			w.Error("it was renewed early")
		}
		w.pass(time.Second)
		if must(serving.Get(nil)) == first {
			w.Error("it was not renewed")
		}
	})
}
