package traffic

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// serveScript refuses uploads unread, and after an upgrade sends back what it is sent.
func serveScript(t *testing.T, listener net.Listener) {
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", r.Header.Get("Upgrade"))
		_, _ = io.Copy(conn, buffered)
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

// serveDigests reads each connection to its end, and then says how long it was.
func serveDigests(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			length, _ := io.Copy(io.Discard, conn)
			_, _ = fmt.Fprint(conn, length)
		}()
	}
}

// connect opens a connection from a pod, or with nil from outside the mesh, that lasts as long as the test.
func connect(t *testing.T, from *harness.Pod, ip netip.Addr, port int) *net.TCPConn {
	t.Helper()
	conn, err := from.DialContext(t.Context(), "tcp", harness.HostPort(ip, port))
	harness.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	harness.Must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	tcp, _ := conn.(*net.TCPConn)
	return tcp
}

// send writes the head of a request as it is, and returns the status of the first response.
func send(t *testing.T, conn net.Conn, head string) int {
	t.Helper()
	_, err := io.WriteString(conn, head+"\r\n\r\n")
	harness.Must(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	harness.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func (p *pair) testHTTP(t *testing.T) {
	for _, upgrade := range []string{"DO_NOT_UPGRADE", "UPGRADE"} {
		t.Run(upgrade, func(t *testing.T) {
			p.apply(t, destinationRule("{host: cart, trafficPolicy: {connectionPool: {http: {h2UpgradePolicy: "+upgrade+"}}}}"))
			for _, port := range []int{httpPort, autoPort} {
				equal(t, "the application's version", reply(t, p.cart(port)).Protocol, "HTTP/1.1")
			}
			equal(t, "the version from outside", reply(t, echo.Request{Address: harness.HostPort(p.server.IP, httpPort)}.Do).Protocol, "HTTP/1.1")

			toCart := func(port int) net.Conn { return connect(t, p.client, p.clusterIP, port) }
			const upload = "PUT / HTTP/1.1\r\nHost: cart\r\nExpect: 100-continue\r\nContent-Length: 1000000"
			equal(t, "an upload that is refused", send(t, toCart(scriptPort), upload), http.StatusUnauthorized)
			equal(t, "an upload that is wanted", send(t, toCart(httpPort), upload), http.StatusContinue)

			const offer = "GET / HTTP/1.1\r\nHost: cart\r\nConnection: Upgrade\r\nUpgrade: "
			for _, protocol := range []string{"TLS/1.2", "TLS/1.0, TLS/1.1", "h2c", "other"} {
				equal(t, "an offer of "+protocol, send(t, toCart(httpPort), offer+protocol), http.StatusOK)
				equal(t, "from outside, an offer of "+protocol, send(t, connect(t, nil, p.server.IP, httpPort), offer+protocol), http.StatusOK)
			}
			for _, protocol := range []string{"WebSocket", "SPDY/3.1"} {
				conn := toCart(scriptPort)
				equal(t, "an upgrade to "+protocol, send(t, conn, offer+protocol), http.StatusSwitchingProtocols)
				got, err := echo.Exchange(conn, `{"Name": "mirror"}`)
				harness.Must(t, err)
				equal(t, "after the upgrade", got.Name, "mirror")
			}
		})
	}
}

func TestHTTP10BetweenSidecars(t *testing.T) {
	p := startPair(t, "--http10")
	p.apply(t, peerAuthentication("STRICT"), policy("{action: DENY, rules: ["+asking("paths: [/closed]")+"]}"))
	for _, port := range []int{httpPort, autoPort} {
		for path, want := range map[string]int{"/": http.StatusOK, "/closed": http.StatusForbidden} {
			equal(t, fmt.Sprint(path, " on ", port), send(t, connect(t, p.client, p.clusterIP, port), "GET "+path+" HTTP/1.0\r\nHost: cart"), want)
		}
	}
}

func (p *pair) testServerFirst(t *testing.T) {
	outsider := echo.Request{Protocol: echo.ServerFirst, Address: harness.HostPort(p.server.IP, greeterPort)}.Do
	p.apply(t, policy("{rules: ["+from("serviceAccounts: [client]")+", "+from("ipBlocks: ["+harness.HostIP.String()+"]")+"]}"))
	reaches(t, p.cart(greeterPort), "server")
	equal(t, "the greeting without a sidecar", reply(t, outsider).Name, "server")
	for _, length := range []int{0, 1, 1 << 20} {
		conn := connect(t, p.client, p.clusterIP, digestPort)
		_, err := conn.Write(make([]byte, length))
		harness.Must(t, err)
		harness.Must(t, conn.CloseWrite())
		got, err := io.ReadAll(conn)
		harness.Must(t, err)
		equal(t, "the bytes before a half-close", string(got), fmt.Sprint(length))
	}

	p.apply(t, policy("{rules: ["+from("serviceAccounts: [other]")+"]}"))
	for name, conn := range map[string]net.Conn{"with": connect(t, p.client, p.clusterIP, greeterPort), "without": connect(t, nil, p.server.IP, greeterPort)} {
		if got, _ := io.ReadAll(conn); len(got) > 0 {
			t.Errorf("a denied caller %s a sidecar was sent %q", name, got)
		}
	}
}
