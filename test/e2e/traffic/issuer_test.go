package traffic

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// claims are JSON, to lay over those of a good token.
type claims string

// A signer issues tokens.
type signer struct {
	issuer string
	key    jose.JSONWebKey
}

func newSigner(t *testing.T, issuer, keyID string) signer {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	return signer{issuer, jose.JSONWebKey{Key: key, KeyID: keyID, Algorithm: "ES256"}}
}

func (s signer) token(t *testing.T, own claims) string {
	t.Helper()
	var all, changed map[string]json.RawMessage
	good := fmt.Appendf(nil, `{"iss": %q, "sub": "alice", "aud": "shop", "exp": %d}`, s.issuer, time.Now().Add(time.Hour).Unix())
	harness.Must(t, json.Unmarshal(good, &all))
	harness.Must(t, json.Unmarshal([]byte("{"+own+"}"), &changed))
	maps.Copy(all, changed)
	payload, err := json.Marshal(all)
	harness.Must(t, err)
	signing, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(s.key.Algorithm), Key: s.key}, nil)
	harness.Must(t, err)
	signed, err := signing.Sign(payload)
	harness.Must(t, err)
	token, err := signed.CompactSerialize()
	harness.Must(t, err)
	return token
}

// request returns one with a token where rules look by default, and with more headers.
func (s signer) request(t *testing.T, own claims, more ...string) echo.Request {
	t.Helper()
	return echo.Request{Header: header(append(more, "authorization", "Bearer "+s.token(t, own))...)}
}

// rule returns a JWT rule with the signer's key inline, and more fields.
func (s signer) rule(t *testing.T, more string) string {
	t.Helper()
	return fmt.Sprintf("{issuer: %q, jwks: %q, %s}", s.issuer, keySet(t, s), more)
}

func keySet(t *testing.T, signers ...signer) []byte {
	t.Helper()
	set := jose.JSONWebKeySet{Keys: []jose.JSONWebKey{}}
	for _, s := range signers {
		if _, symmetric := s.key.Key.([]byte); !symmetric {
			s.key = s.key.Public()
		}
		set.Keys = append(set.Keys, s.key)
	}
	text, err := json.Marshal(set)
	harness.Must(t, err)
	return text
}

// A keyServer is an OpenID issuer. It answers 503 until it has keys to publish.
type keyServer struct {
	url      string
	keys     atomic.Pointer[[]byte]
	requests atomic.Int64
}

func startKeyServer(t *testing.T, ip netip.Addr) *keyServer {
	t.Helper()
	s, routes := new(keyServer), http.NewServeMux()
	routes.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"jwks_uri": "http://%s/keys"}`, r.Host)
	})
	routes.HandleFunc("/stalled", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	routes.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		s.requests.Add(1)
		if keys := s.keys.Load(); keys != nil {
			_, _ = w.Write(*keys)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	s.url = "http://" + serveOn(t, ip, routes).String()
	return s
}

func (s *keyServer) publish(t *testing.T, signers ...signer) {
	t.Helper()
	s.keys.Store(new(keySet(t, signers...)))
}

func serveOn(t *testing.T, ip netip.Addr, handler http.Handler) netip.AddrPort {
	t.Helper()
	listener, err := net.Listen("tcp", harness.HostPort(ip, 0))
	harness.Must(t, err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return netip.MustParseAddrPort(listener.Addr().String())
}
