package mtls

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// A testRequest is what one case sends.
type testRequest struct {
	from, gateway string // the calling pod, and the Gateway if it calls one as if from outside
	scheme, host  string
	address       netip.Addr // that the host resolves to
	port          int

	method, path, claims string
	headers              []string
}

func (r testRequest) url() string {
	return fmt.Sprintf("%s://%s:%d%s", r.scheme, r.host, r.port, r.path)
}

// A result is what became of a request. The zero result is a closed connection.
type result struct {
	status                  int    // of a proxy's answer
	closedFor               count  // if a proxy has counted why it closed the connection
	server, transport, rule string // of a request that arrives: the pod and port, the last hop's transport, and the last rule
}

// An arrival is a backend's account of a request.
type arrival struct {
	Server, Rule string
	TLSLayers    int
	Identified   bool // its own sidecar has told it who calls
}

const (
	backendName = "backend.test"
	ruleHeader  = "x-rule"
)

// serveAnything answers HTTP or a line, within any number of layers of TLS.
func (b *testbed) serveAnything(conn net.Conn, a arrival) {
	defer conn.Close()
	const handshakeRecord = 0x16
	for in := bufio.NewReader(conn); ; {
		first, err := in.Peek(1)
		switch {
		case err != nil:
			return
		case first[0] == handshakeRecord:
			a.TLSLayers++
			b.serveAnything(tls.Server(peekedConn{conn, in}, &tls.Config{Certificates: []tls.Certificate{b.backend.TLS}}), a)
			return
		case first[0] >= 'a':
			_, _ = in.ReadString('\n')
			_ = json.NewEncoder(conn).Encode(a)
			continue
		}
		request, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		pod, _, _ := strings.Cut(a.Server, ":")
		a.Rule = request.Header.Get(ruleHeader)
		a.Identified = strings.Contains(request.Header.Get("X-Forwarded-Client-Cert"), "By="+b.pods[pod].identity()+";")
		body, _ := json.Marshal(a)
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	}
}

type peekedConn struct {
	net.Conn
	in io.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.in.Read(p) }

// A count is a sum of some of an Envoy's statistics.
type count string

const (
	tunnelBytes count = "bytes from tunnels"
	handshakes  count = "handshakes"
	warming     count = "resources that are warming"
	refusals    count = "a policy or REGISTRY_ONLY"
	missingTLS  count = "want of mutual TLS"
	noCluster   count = "want of a cluster" // which is how a gateway refuses a connection
)

var countPatterns = map[count]*regexp.Regexp{
	tunnelBytes: regexp.MustCompile(`^cluster\.tunnel_.*\.upstream_cx_tx_bytes_total`),
	handshakes:  regexp.MustCompile(`^listener\..*_15006\.ssl\.handshake`),
	warming:     regexp.MustCompile(`^\w+_manager\.(total_listeners_warming|warming_clusters)`),
	refusals:    regexp.MustCompile(`^tcp\.rbac\.denied|^cluster\.BlackHoleCluster\.upstream_cx_none_healthy`),
	missingTLS:  regexp.MustCompile(`^listener\..*\.(no_filter_chain_match|ssl\.fail_verify_no_cert)`),
	noCluster:   regexp.MustCompile(`^tcp\..*\.downstream_cx_no_route`),
}

// counts reads some of a pod's in one request.
func (w *workload) counts(t *testing.T, wanted ...count) map[count]int {
	var patterns []string
	for _, c := range wanted {
		patterns = append(patterns, countPatterns[c].String())
	}
	sums := map[count]int{}
	for line := range strings.Lines(w.admin(t, "/stats?usedonly&filter="+url.QueryEscape(strings.Join(patterns, "|")))) {
		value, _ := strconv.Atoi(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]))
		for _, c := range wanted {
			if countPatterns[c].MatchString(line) {
				sums[c] += value
			}
		}
	}
	return sums
}

// closures sums up why the proxies that a request can pass have closed connections.
func (b *testbed) closures(t *testing.T, r testRequest) map[count]int {
	sums := map[count]int{}
	for _, p := range testPods {
		switch w := b.pods[p.name]; {
		case p.proxy == "":
		case slices.Contains(serverPods, p.name):
			own := w.counts(t, refusals, missingTLS)
			sums[refusals], sums[missingTLS] = sums[refusals]+own[refusals], sums[missingTLS]+own[missingTLS]
		case p.proxy == "router" && w.ip == r.address:
			own := w.counts(t, refusals, noCluster)
			sums[refusals] += own[refusals] + own[noCluster]
		case p.proxy == "waypoint" || p.name == r.from:
			sums[refusals] += w.counts(t, refusals)[refusals]
		}
	}
	return sums
}

// isClosed reports whether a status is that of a closed connection, which does not tell a caller why.
func isClosed(status int) bool { return status == 0 || status == http.StatusServiceUnavailable }

// observe makes a request. The watched pods' own statistics say by which transport it came to one of them. If it is
// closed, the closures so far say why, and are brought up to date; they are nil if no such end is expected.
func (b *testbed) observe(t *testing.T, r testRequest, watched map[string]bool, closures map[count]int) result {
	before := map[string]map[count]int{}
	for name := range watched {
		if w := b.pods[name]; w != nil && w.agent != nil {
			before[name] = w.counts(t, tunnelBytes, handshakes)
		}
	}
	status, a := b.send(t, r)
	if a.Server == "" {
		got := result{status: status}
		if isClosed(status) && closures != nil {
			now := b.closures(t, r)
			for _, cause := range []count{missingTLS, refusals} {
				if now[cause] > closures[cause] {
					got.closedFor = cause
				}
			}
			maps.Copy(closures, now)
		}
		return got
	}
	name, _, _ := strings.Cut(a.Server, ":")
	var after map[count]int
	if before[name] != nil {
		after = b.pods[name].counts(t, tunnelBytes, handshakes)
	}
	const closeNotifyBytes = 24 // with which an earlier request's TLS may still be ending
	got := result{server: a.Server, rule: a.Rule, transport: "plaintext"}
	switch {
	case after[tunnelBytes] > before[name][tunnelBytes]+closeNotifyBytes:
		got.transport = "mTLS (HBONE)"
	case a.Identified || after[handshakes] > before[name][handshakes]:
		got.transport = "mTLS"
	case a.TLSLayers > 0:
		got.transport = "originated TLS"
	}
	return got
}

// send returns the status of a proxy's answer, or else a backend's account without the caller's own layer of TLS.
func (b *testbed) send(t *testing.T, r testRequest) (status int, a arrival) {
	conn, err := b.pods[r.from].pod.DialContext(t.Context(), "tcp", harness.HostPort(r.address, r.port))
	if err != nil {
		return 0, a
	}
	defer conn.Close()
	harness.Must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	ownLayers := 0
	if r.scheme == "https" {
		secured := tls.Client(conn, &tls.Config{ServerName: r.host, InsecureSkipVerify: true}) // who answers is the question
		if secured.Handshake() != nil {
			return 0, a
		}
		if conn = secured; slices.Contains(secured.ConnectionState().PeerCertificates[0].DNSNames, backendName) {
			ownLayers++
		}
	}
	var body io.Reader = conn
	if r.scheme == "tcp" {
		fmt.Fprintln(conn, "a line that is longer than the end of a TLS session")
	} else {
		headers := slices.Clone(r.headers)
		if !slices.ContainsFunc(headers, func(h string) bool { return strings.HasPrefix(h, "host:") }) {
			headers = append(headers, fmt.Sprintf("host: %s:%d", r.host, r.port))
		}
		if r.claims != "" {
			token := b.issuer.sign(t, r.claims)
			for i := range headers {
				headers[i] = strings.ReplaceAll(headers[i], "{token}", token)
			}
		}
		fmt.Fprintf(conn, "%s %s HTTP/1.1\r\n%s\r\n\r\n", r.method, r.path, strings.Join(headers, "\r\n"))
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			return 0, a
		}
		defer response.Body.Close()
		if body = response.Body; response.StatusCode != http.StatusOK {
			return response.StatusCode, a
		}
	}
	if json.NewDecoder(body).Decode(&a) != nil {
		return 0, arrival{}
	}
	a.TLSLayers -= ownLayers
	return 0, a
}

// An issuer signs tokens with any claims.
type issuer struct {
	signer jose.Signer
	keys   string
}

func newIssuer(t *testing.T) issuer {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	harness.Must(t, err)
	keys, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public(), Algorithm: "ES256"}}})
	harness.Must(t, err)
	return issuer{signer, string(keys)}
}

func (i issuer) sign(t *testing.T, claims string) string {
	signed, err := i.signer.Sign([]byte(claims))
	harness.Must(t, err)
	token, err := signed.CompactSerialize()
	harness.Must(t, err)
	return token
}
