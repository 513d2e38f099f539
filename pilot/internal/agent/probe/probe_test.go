package probe

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

func application(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/picky":
		if r.Host != "web" || r.Header.Get("X-Token") != "1" || r.URL.RawQuery != "deep=1" {
			w.WriteHeader(http.StatusBadRequest)
		}
	case "/broken":
		http.Error(w, "private details", http.StatusTeapot)
	case "/moved":
		http.Redirect(w, r, "/broken", http.StatusFound)
	case "/away":
		http.Redirect(w, r, "http://"+strings.Replace(r.Host, "127.0.0.1", "localhost", 1)+"/broken", http.StatusFound)
	case "/loop":
		http.Redirect(w, r, "/loop", http.StatusFound)
	case "/stuck":
		<-r.Context().Done()
	}
}

func port(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }

func TestProbesFollowTheKubeletsRules(t *testing.T) {
	plain, secure := httptest.NewServer(http.HandlerFunc(application)), httptest.NewTLSServer(http.HandlerFunc(application))
	defer plain.Close()
	defer secure.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, checks := grpc.NewServer(), health.NewServer()
	checks.SetServingStatus("tired", healthv1.HealthCheckResponse_NOT_SERVING)
	healthv1.RegisterHealthServer(server, checks)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	get := func(path string) string {
		return fmt.Sprintf(`"httpGet": {"port": %d, "path": %q}`, port(plain.Listener), path)
	}
	expect(t, map[string]int{
		get("/"):                                200,
		get("/broken"):                          418,
		get("/moved"):                           418,
		get("/away"):                            200,
		get("/loop"):                            503,
		get("/stuck") + `, "timeoutSeconds": 1`: 503,
		fmt.Sprintf(`"httpGet": {"port": %d, "scheme": "HTTPS"}`, port(secure.Listener)): 200,
		fmt.Sprintf(`"httpGet": {"port": %d, "path": "picky?deep=1", "httpHeaders": [
			{"name": "host", "value": "web"}, {"name": "X-Token", "value": "1"}]}`, port(plain.Listener)): 200,
		fmt.Sprintf(`"tcpSocket": {"port": %d}`, port(plain.Listener)):          200,
		fmt.Sprintf(`"grpc": {"port": %d}`, port(listener)):                     200,
		fmt.Sprintf(`"grpc": {"port": %d, "service": "tired"}`, port(listener)): 503,
	})
}

// expect runs probes, each given by its fields in JSON, and checks the status that the kubelet would get.
func expect(t *testing.T, statuses map[string]int) {
	t.Helper()
	for probe, want := range statuses {
		table, err := ParseTable(`{"/probe": {` + probe + `}}`)
		if err != nil {
			t.Fatal(err)
		}
		got := httptest.NewRecorder()
		Forwarder{Table: table, Target: netip.MustParseAddr("127.0.0.1")}.ServeHTTP(got, httptest.NewRequest(http.MethodGet, "/probe", nil))
		if got.Code != want || strings.Contains(got.Body.String(), "private") {
			t.Errorf("%s: got %d %q, want %d", probe, got.Code, got.Body, want)
		}
	}
}

func TestAProbeSpeaksTheProtocolThatItNames(t *testing.T) {
	onlyHTTP2 := httptest.NewUnstartedServer(http.HandlerFunc(application))
	onlyHTTP2.Config.Protocols = new(http.Protocols)
	onlyHTTP2.Config.Protocols.SetUnencryptedHTTP2(true)
	onlyHTTP2.Start()
	defer onlyHTTP2.Close()
	server := grpc.NewServer()
	healthv1.RegisterHealthServer(server, health.NewServer())
	onlyTLS := httptest.NewUnstartedServer(server)
	onlyTLS.EnableHTTP2 = true
	onlyTLS.StartTLS()
	defer onlyTLS.Close()

	expect(t, map[string]int{
		fmt.Sprintf(`"httpGet": {"port": %d, "protocol": "HTTP2"}`, port(onlyHTTP2.Listener)):                   200,
		fmt.Sprintf(`"httpGet": {"port": %d, "protocol": "HTTP2", "path": "/moved"}`, port(onlyHTTP2.Listener)): 418,
		fmt.Sprintf(`"httpGet": {"port": %d, "protocol": "HTTP1"}`, port(onlyHTTP2.Listener)):                   503,
		fmt.Sprintf(`"grpc": {"port": %d, "mode": "TLS"}`, port(onlyTLS.Listener)):                              200,
		fmt.Sprintf(`"grpc": {"port": %d, "mode": "Plaintext"}`, port(onlyTLS.Listener)):                        503,
	})
}

func TestOnlyListedProbesRun(t *testing.T) {
	got := httptest.NewRecorder()
	Forwarder{}.ServeHTTP(got, httptest.NewRequest(http.MethodGet, "/app-health/web/readyz", nil))
	if got.Code != http.StatusNotFound {
		t.Errorf("got %d", got.Code)
	}
}

func TestBadTablesAreRefused(t *testing.T) {
	for _, text := range []string{"[", `{"/a": {}}`, `{"/a": {"tcpSocket": {"port": "http"}}}`, `{"/a": {"grpc": {"port": 65536}}}`} {
		if _, err := ParseTable(text); err == nil || !strings.Contains(err.Error(), Variable) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
