package mtls

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// startNamed starts an injected pod whose token names it, as the kubelet's does.
func (m *mesh) startNamed(t testing.TB, namespace, name string, args ...string) *workload {
	t.Helper()
	w := m.newPod(t, namespace, name)
	w.podToken = true
	w.serve(t)
	w.inject(t, nil, args...)
	return w
}

func (w *workload) scrape(t *testing.T) string {
	t.Helper()
	page, err := harness.Get(w.status + "/stats/prometheus")
	harness.Must(t, err)
	return page
}

var unquoted = regexp.MustCompile(`=(\S*)`)

// sum adds up the series of a metric that have some labels, written as "a=b c=d".
func sum(page, metric, labels string) float64 {
	return harness.SumMetric(page, metric, strings.Fields(unquoted.ReplaceAllString(labels, `="$1"`))...)
}

// awaitCount repeats a call, whatever its outcome, until the workload has counted one with some labels.
func (w *workload) awaitCount(t *testing.T, call echo.Call, metric, labels string) {
	t.Helper()
	harness.Eventually(t, w.name+" to count "+metric+" with "+labels, func() error {
		_, _ = call.Once(t.Context())
		if page := w.scrape(t); sum(page, metric, labels) == 0 {
			return fmt.Errorf("it has:\n%s", strings.Join(regexp.MustCompile(`(?m)^`+metric+`\{.*`).FindAllString(page, -1), "\n"))
		}
		return nil
	})
}

const (
	requests = "istio_requests_total"
	opened   = "istio_tcp_connections_opened_total"
	closed   = "istio_tcp_connections_closed_total"
)

func TestStandardMetrics(t *testing.T) {
	t.Parallel()
	m := sharedMesh(t)
	namespace := m.Namespace(t)
	server := m.startNamed(t, namespace, "server")
	client := m.startNamed(t, namespace, "client")
	plain := m.startPlain(t, namespace, "plain")
	awaitPeer(t, client.identity(), client.call(server, httpPort))

	t.Run("a caller cannot choose a label", func(t *testing.T) {
		header := http.Header{"X-Forwarded-Client-Cert": {"URI=spiffe://forged"}, "Baggage": {"service.name=forged"}}
		forged := echo.Request{Address: harness.HostPort(server.ip, httpPort), Host: "forged.example", Path: "/forged", Header: header}
		server.awaitCount(t, forged.Do, requests, "source_workload=unknown connection_security_policy=none destination_service="+server.host())
		forged = echo.Request{Protocol: echo.TLS, Address: harness.HostPort(server.ip, tcpPort), Host: "forged.example"}
		server.awaitCount(t, forged.Do, closed, "source_workload=unknown destination_service="+server.host())
		client.awaitCount(t, client.request("forged.example", plain.ip, httpPort).Do, requests, "destination_service_name=PassthroughCluster")
		if strings.Contains(server.scrape(t)+client.scrape(t), "forged") {
			t.Error("a scrape has what the caller sent")
		}
	})
	t.Run("the destination is named without a sidecar, an endpoint or a Service", func(t *testing.T) {
		client.awaitCount(t, client.call(plain, grpcPort), requests, "destination_workload=plain destination_principal=unknown grpc_response_status=0")
		m.Apply(t, namespace, fmt.Sprintf(`
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: entries}
spec:
  hosts: [empty.metrics.example]
  addresses: [198.51.100.77]
  exportTo: [.]
  resolution: STATIC
  ports: [{name: http, number: %d, protocol: HTTP}, {name: tcp, number: %d, protocol: TCP}]`, httpPort, tcpPort))
		client.awaitCluster(t, "empty.metrics.example")
		empty, entry := netip.MustParseAddr("198.51.100.77"), " response_flags=UH destination_service_name=empty.metrics.example destination_service_namespace="+namespace
		client.awaitCount(t, client.request("empty.metrics.example", empty, httpPort).Do, requests, "response_code=503 destination_workload=unknown"+entry)
		client.awaitCount(t, client.request("", empty, tcpPort).Do, opened, entry)
	})
	t.Run("what a policy denies is counted", func(t *testing.T) {
		// Envoy tries a principal on the certificate's subject too, whose last field is this cluster's name.
		m.Apply(t, namespace, `{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: none},
  spec: {rules: [{from: [{source: {principals: ["*Kubernetes"]}}]}]}}`)
		server.awaitCount(t, client.call(server, httpPort), requests, "response_code=403 source_workload=client destination_service_name=server")
		awaitRefusal(t, client.call(server, tcpPort))
		if !strings.Contains(server.scrape(t), `envoy_tcp_denied{envoy_tcp_prefix="rbac"}`) {
			t.Error("the scrape lacks Envoy's counters for policies on TCP")
		}
		m.Delete(t, namespace, `{apiVersion: security.istio.io/v1, kind: AuthorizationPolicy, metadata: {name: none}}`)
		harness.AwaitBackend(t, "server", client.call(server, tcpPort))
		for _, w := range []*workload{client, server} {
			harness.Eventually(t, "as many connections closed as opened at "+w.name, func() error {
				page := w.scrape(t)
				if o, c := sum(page, opened, "source_workload=client"), sum(page, closed, "source_workload=client"); o != c || c < 2 {
					return fmt.Errorf("%v opened and %v closed", o, c)
				}
				return nil
			})
		}
	})
	t.Run("a connection counts as opened while it lasts", func(t *testing.T) {
		conn, err := client.pod.DialContext(t.Context(), "tcp", harness.HostPort(server.clusterIP, tcpPort))
		harness.Must(t, err)
		defer conn.Close()
		_, err = echo.Exchange(conn, "hello")
		harness.Must(t, err)
		for _, w := range []*workload{client, server} {
			const edge = "source_workload=client destination_workload=server"
			if page := w.scrape(t); sum(page, opened, edge)-sum(page, closed, edge) != 1 {
				t.Errorf("%s has %v opened and %v closed", w.name, sum(page, opened, edge), sum(page, closed, edge))
			}
		}
	})
	t.Run("Services that are never called are in a scrape only by request", func(t *testing.T) {
		m.Apply(t, namespace, `{apiVersion: v1, kind: Service, metadata: {name: uncalled}, spec: {ports: [{name: http, port: 18181}, {name: tcp, port: 18182}]}}`)
		client.awaitCluster(t, "uncalled."+namespace)
		server.awaitCluster(t, "uncalled."+namespace)
		if line := regexp.MustCompile(`.*(uncalled|_1818[12]).*`).FindString(client.scrape(t)); line != "" {
			t.Error(line)
		}
		if sum(client.scrape(t), "envoy_cluster_membership_total", fmt.Sprintf("envoy_cluster_name=outbound|%d||%s", httpPort, server.host())) != 1 {
			t.Error("the series of a cluster in use is missing")
		}
	})
	t.Run("a Telemetry removes and sets labels, and disables metrics", func(t *testing.T) {
		m.Apply(t, namespace, `
apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata: {name: default}
spec:
  metrics:
    - overrides:
        - match: {metric: REQUEST_COUNT, mode: SERVER}
          tagOverrides:
            source_principal: {operation: REMOVE}
            source_app: {value: "'any'"}
            port: {value: string(destination.port)}
            absent: {value: "request.headers['absent']"}
            user: {value: "has(request.headers.user)\n  ? request.headers['user'] : 'nobody'\n"}
        - {match: {metric: TCP_OPENED_CONNECTIONS}, disabled: true}
        - {match: {metric: TCP_CLOSED_CONNECTIONS}, tagOverrides: {new: {value: "true"}}}`)
		request := client.request(server.host(), server.clusterIP, httpPort)
		server.awaitCount(t, request.Do, requests, fmt.Sprintf("user=nobody source_app=any absent=unknown port=%d", httpPort))
		request.Header = http.Header{"User": {"\xff\"" + strings.Repeat("x", 1000)}}
		server.awaitCount(t, request.Do, requests, "user=\uFFFD\\\""+strings.Repeat("x", 254))

		client.awaitCount(t, client.call(server, tcpPort), closed, "new=true")
		before := sum(client.scrape(t), opened, "")
		harness.AwaitBackend(t, "server", client.call(server, tcpPort))
		if page := client.scrape(t); sum(page, opened, "") != before || sum(page, requests, "source_app=any") > 0 {
			t.Error("the client counts opened connections, or has the server's override")
		}
		if sum(server.scrape(t), requests, "user=nobody source_principal="+client.identity()) > 0 {
			t.Error("the removed label is there")
		}
	})
	t.Run("series stay bounded where a Telemetry takes a label from the caller", func(t *testing.T) {
		const bound = 5000
		transport := new(http.Transport)
		defer transport.CloseIdleConnections()
		for i := range bound + 100 {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+harness.HostPort(server.ip, httpPort), nil)
			harness.Must(t, err)
			request.Header.Set("User", fmt.Sprint(i))
			response, err := transport.RoundTrip(request)
			harness.Must(t, err)
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
		page := server.scrape(t)
		if series := strings.Count(page, "\n"+requests+"{"); series > bound || series < bound-100 {
			t.Errorf("%d series", series)
		}
		if sum(page, "envoy_server_stats_overflow_counter", "") == 0 {
			t.Errorf("nothing says that counts were dropped: %q", regexp.MustCompile(`.*stats_overflow.*`).FindAllString(page, -1))
		}
	})
}

// awaitCluster waits until the workload's Envoy has one for a host or, if it is lazy, a route that names one.
func (w *workload) awaitCluster(t *testing.T, host string) {
	t.Helper()
	harness.Eventually(t, w.name+" to know "+host, func() error {
		if !strings.Contains(w.admin(t, "/clusters")+w.admin(t, "/config_dump?resource=dynamic_route_configs"), "||"+host) {
			return errors.New("no cluster")
		}
		return nil
	})
}
