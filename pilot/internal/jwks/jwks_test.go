package jwks

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/registry"
)

var (
	modulus = strings.Repeat("_", 341) + "w"
	rsaKey  = `{"kty":"RSA","n":"` + modulus + `","e":"AQAB"}`
	rsaSet  = Set(`{"keys":[` + rsaKey + `]}`)
)

func TestOnlyUsableKeysAreKept(t *testing.T) {
	for written, reason := range map[string]string{
		`7`:                        "not a JSON Web Key",
		`{"kty": "RSA", "kid": 7}`: "not a JSON Web Key",
		`{"kty": "DSA"}`:           `"kty"`,
		`{"kty": "RSA", "n": "AQAB", "e": "AQAB"}`:                      "2048 to 8192 bits",
		`{"kty": "RSA", "n": "` + modulus[:341] + `g", "e": "AQAB"}`:    "2048 to 8192 bits", // even
		`{"kty": "RSA", "n": "` + modulus + `", "e": "AQ"}`:             `"e"`,
		`{"kty": "RSA", "n": "` + modulus + `", "alg": "HS256"}`:        `"alg"`,
		`{"kty": "RSA", "n": "` + modulus + `", "use": "enc"}`:          "not for signatures",
		`{"kty": "EC", "crv": "P-256", "x": "AQ", "y": "AQ"}`:           "no point",
		`{"kty": "EC", "crv": "P-256", "alg": "ES384"}`:                 `"alg"`,
		`{"kty": "EC", "crv": "secp256k1"}`:                             `"crv"`,
		`{"kty": "OKP", "crv": "X25519", "x": "` + modulus[:43] + `"}`:  "not an Ed25519 key",
		`{"kty": "OKP", "crv": "Ed25519", "x": "` + modulus[:40] + `"}`: "not an Ed25519 key",
		`{"kty": "oct", "k": "%"}`:                                      `"k"`,
	} {
		set, skipped, err := ParseInline(`{"keys": [` + written + `, ` + rsaKey + `]}`)
		if err != nil || set != rsaSet || !strings.Contains(skipped, reason) {
			t.Errorf("%.60s: got %.40s, %q and %v; want it left out for %s", written, set, skipped, err, reason)
		}
	}
	for written, want := range map[string]error{
		"": errNoSet, "[]": errNoSet, rsaKey: errNoSet, `{"keys": []}`: errNoKeys, `{"keys": [{}]}`: errNoKeys,
		`{"keys": [{"kty": "oct", "k": "` + strings.Repeat("A", maxSetBytes) + `"}]}`: errTooLarge,
	} {
		if _, _, err := ParseInline(written); !errors.Is(err, want) {
			t.Errorf("%.60s: got %v, want %v", written, err, want)
		}
	}
	if set, _, err := ParseInline(string(Unverifiable())); err != nil || set != Unverifiable() {
		t.Errorf("the set without keys reads as %s, %v", set, err)
	}
}

func guardOf(t *testing.T, allowed ...string) (g Guard) {
	t.Helper()
	for _, entry := range allowed {
		if err := g.Allow(entry); err != nil {
			t.Fatal(err)
		}
	}
	return g
}

// Nothing is dialled here.
func TestGuardJudgesAddresses(t *testing.T) {
	g := guardOf(t, "10.9.0.0/16", "127.0.0.9", "*.corp.example")
	if err := g.Deny("34.118.224.0/20"); err != nil {
		t.Fatal(err)
	}
	for want, addresses := range map[[2]bool]string{ // for any host, and for one that is allowed by name
		{true, true}:  "1.2.3.4 2600::1 ::ffff:1.2.3.4 64:ff9b::102:304 10.9.0.1 127.0.0.9",
		{false, true}: "10.0.0.1 172.16.0.1 192.168.0.1 100.64.0.1 198.18.0.1 240.240.0.1 fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 34.118.224.1",
		{false, false}: "127.0.0.1 ::1 0.0.0.0 0.1.2.3 :: 169.254.169.254 fe80::1%eth0 224.0.0.1 255.255.255.255 ::ffff:127.0.0.1 64:ff9b::a9fe:a9fe " +
			"100.100.100.200 168.63.129.16 fd00:ec2::254",
	} {
		for text := range strings.FieldsSeq(addresses) {
			address := netip.MustParseAddr(text)
			if got := [2]bool{g.permits(address, false), g.permits(address, true)}; got != want {
				t.Errorf("%s: got %v, want %v", address, got, want)
			}
		}
	}
	for host, want := range map[string]bool{"ID.corp.example.": true, "corp.example": false, "evilcorp.example": false} {
		if g.names(host) != want {
			t.Errorf("%s is allowed by name: %t", host, !want)
		}
	}
	if g.Allow("*") == nil || g.Allow("https://a.example") == nil || g.Deny("a.example") == nil {
		t.Error("a malformed entry is accepted")
	}
}

// The servers are the test's own, on two loopback addresses of which the guard permits one.
func TestFetchPassesOnNothingButPublicKeys(t *testing.T) {
	const secret = "c2VjcmV0"
	var reached atomic.Int64
	private := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	listenOn(t, private, "127.0.0.2:0")
	routes := http.NewServeMux()
	for path, body := range map[string]string{
		"/keys":    `{"note": "` + secret + `", "keys": [{"kty": "oct", "k": "` + secret + `"}, ` + strings.Replace(rsaKey, "{", `{"d": "`+secret+`",`, 1) + `]}`,
		"/secret":  `{"keys": [{"kty": "oct", "k": "` + secret + `"}]}`,
		"/page":    secret,
		"/endless": strings.Repeat(" ", maxDocumentBytes+1),
		"/inward/.well-known/openid-configuration": `{"jwks_uri": "` + private.URL + `"}`,
		"/file/.well-known/openid-configuration":   `{"jwks_uri": "file:///` + secret + `"}`,
	} {
		routes.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
	}
	routes.Handle("/moved", http.RedirectHandler("/keys", http.StatusFound))
	routes.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	routes.Handle("/inward", http.RedirectHandler(private.URL, http.StatusFound))
	server, untrusted := httptest.NewServer(routes), httptest.NewTLSServer(routes)
	defer server.Close()
	defer untrusted.Close()
	client := newClient(guardOf(t, "127.0.0.1"))

	for origin, reason := range map[Origin]string{
		{URL: server.URL + "/keys"}:                    "",
		{URL: server.URL + "/moved"}:                   "",
		{URL: server.URL + "/secret"}:                  "has no key",
		{URL: server.URL + "/page"}:                    "not a JSON object",
		{URL: server.URL + "/endless"}:                 "over the limit",
		{URL: server.URL + "/absent"}:                  "status 404",
		{URL: server.URL + "/loop"}:                    "redirects",
		{URL: server.URL + "/file", Discover: true}:    "no jwks_uri",
		{URL: untrusted.URL + "/keys"}:                 "not trusted",
		{URL: private.URL}:                             "no public address",
		{URL: server.URL + "/inward"}:                  "no public address",
		{URL: server.URL + "/inward/", Discover: true}: "no public address",
	} {
		set, err := fetch(t.Context(), client, Request{origin, MaxTimeout})
		if reason == "" && (err != nil || set != rsaSet) {
			t.Errorf("%v: got %s and %v, want only the public key", origin, set, err)
		}
		if fault := faultOf(err); reason != "" && (set != "" || !strings.Contains(fault.Reason, reason) || strings.Contains(fault.Reason, secret)) {
			t.Errorf("%v: got %q, want %q", origin, fault.Reason, reason)
		}
	}
	if reached.Load() > 0 {
		t.Error("a forbidden address was reached")
	}
	if checkScheme("HTTPS://a.example", "http://a.example") == nil {
		t.Error("https may lead to http")
	}
}

func listenOn(t *testing.T, server *httptest.Server, address string) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	_ = server.Listener.Close()
	server.Listener = listener
	server.Start()
	t.Cleanup(server.Close)
}

// A resultSink keeps the latest result of each record.
type resultSink struct {
	registry.Sink
	mu      sync.Mutex
	results map[registry.Ref]Result
}

func (*resultSink) Synced() {}

func (s *resultSink) Apply(records ...registry.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range records {
		delete(s.results, r.Ref)
		if !r.Gone() {
			s.results[r.Ref] = r.Value.(*configstore.Object[Result]).Spec
		}
	}
}

func TestSourceRetriesAndOutlastsAnOutageForADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down, origin := Fault{Reason: "down"}, Origin{Namespace: "shop", URL: "http://a.example"}
		var up atomic.Bool
		source, sink := NewSource(Config{Refresh: time.Hour}), &resultSink{results: map[registry.Ref]Result{}}
		source.fetch = func(ctx context.Context, r Request) (Set, error) {
			if r.Origin != origin {
				<-ctx.Done()
			}
			if !up.Load() {
				return "", down
			}
			return rsaSet, nil
		}
		go func() { _ = source.Run(t.Context(), sink) }()
		after := func(pause time.Duration, want Result) {
			t.Helper()
			time.Sleep(pause)
			synctest.Wait()
			sink.mu.Lock()
			defer sink.mu.Unlock()
			if got := sink.results[origin.ref()]; got != want {
				t.Fatalf("after %v: got %.40v, want %.40v", pause, got, want)
			}
		}
		var stalled []Request // they take all of their own namespace's slots
		for i := range 2 * maxFetches {
			stalled = append(stalled, Request{Origin: Origin{Namespace: "other", URL: fmt.Sprint(origin.URL, "/", i)}})
		}
		others := Demand{}.With("other", stalled)
		source.Want(others)
		after(0, Result{})
		source.Want(others.With("own", []Request{{Origin: origin}}))
		after(0, Result{Fault: down})
		up.Store(true)
		after(2*firstRetry, Result{Keys: rsaSet})
		up.Store(false)
		after(maxAge-time.Hour, Result{rsaSet, down})
		after(2*time.Hour, Result{Fault: down})
		source.Want(others)
		after(0, Result{})
	})
}
