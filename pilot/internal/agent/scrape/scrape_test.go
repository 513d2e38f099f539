package scrape

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/pilot/internal/istiostats"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
	"github.com/fairway-mesh/fairway/registry"
)

const (
	apiPrincipal = "spiffe://cluster.local/ns/pay/sa/api"
	webPrincipal = "spiffe://cluster.local/ns/shop/sa/web"
	apiCluster   = "outbound|80||api.pay.svc.cluster.local"
)

var (
	api = istiostats.WorkloadOf("east", "pay", "api-v2", registry.Labels{"app": "api", "version": "v2"})
	web = istiostats.WorkloadOf("west", "shop", "web", registry.Labels{"app.kubernetes.io/name": "store"})
)

func scrapeOf(t *testing.T, envoy string) string {
	t.Helper()
	return mergedScrapeOf(t, envoy, nil, "")
}

// mergedScrapeOf returns the page of web's agent, which must be readable and have no series twice.
func mergedScrapeOf(t *testing.T, envoy string, application http.HandlerFunc, timeout string) string {
	t.Helper()
	config := Config{
		Envoy: func(_ context.Context, path string, _ url.Values) (io.ReadCloser, error) {
			if path == "/stats" {
				return http.NoBody, nil
			}
			return io.NopCloser(strings.NewReader(envoy)), nil
		},
		Self:    func() istiostats.Peer { return istiostats.Peer{Workload: web, Principal: webPrincipal} },
		Metrics: prometheus.NewRegistry(), Log: slog.New(slog.DiscardHandler),
	}
	if application != nil {
		server := httptest.NewServer(application)
		defer server.Close()
		config.Targets = []Target{{9090, "/metrics"}}
		config.Dial = func(context.Context, uint16) (net.Conn, error) {
			return net.Dial("tcp", server.Listener.Addr().String())
		}
	}
	request, response := httptest.NewRequest(http.MethodGet, Path, nil), httptest.NewRecorder()
	request.Header.Set(timeoutHeader, timeout)
	NewHandler(config).ServeMerged(response, request)

	page := response.Body.String()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	if _, err := parser.TextToMetricFamilies(strings.NewReader(page)); err != nil || response.Code != http.StatusOK {
		t.Fatalf("status %d, error %v:\n%s", response.Code, err, page)
	}
	seen := map[string]bool{}
	for line := range strings.Lines(page) {
		series := line[:strings.LastIndexByte(line, ' ')]
		if seen[series] {
			t.Errorf("twice: %s", series)
		}
		seen[series] = true
	}
	return page
}

// counter writes requests as Envoy does: one for each list of tags.
func counter(tags ...string) string {
	page := "# TYPE envoy_istio_requests_total counter\n"
	for _, list := range tags {
		page += "envoy_istio_requests_total{" + list + "} 1\n"
	}
	return page
}

func tag(s istiostats.Sample) string { return `sample="` + s.String() + `"` }

func TestSamplesBecomeIstiosLabels(t *testing.T) {
	const source, destination = istiostats.Source, istiostats.Destination
	for name, c := range map[string]struct {
		sample istiostats.Sample
		want   string
	}{
		"mutual TLS at the source": {
			istiostats.Sample{Reporter: source, Cluster: apiCluster, Code: "200", Flags: "-", Endpoint: api.String(), Principal: apiPrincipal},
			`reporter=source source_workload=web source_workload_namespace=shop source_app=store source_version=unknown source_canonical_service=store
			source_canonical_revision=latest source_cluster=west source_principal=` + webPrincipal + ` destination_principal=` + apiPrincipal + `
			destination_workload=api-v2 destination_workload_namespace=pay destination_app=api destination_version=v2 destination_canonical_service=api
			destination_canonical_revision=v2 destination_cluster=east destination_service=api.pay.svc.cluster.local destination_service_name=api
			destination_service_namespace=pay request_protocol=http response_code=200 response_flags=- connection_security_policy=unknown`,
		},
		"mutual TLS at the destination": {
			istiostats.Sample{
				Reporter: destination, Cluster: "inbound|8080||", Service: "shop/web.shop.svc.cluster.local", Code: "200", GRPCStatus: "5",
				Principal: apiPrincipal, Subject: api.Subject().String(),
			},
			`source_workload=api-v2 source_version=v2 source_cluster=east destination_workload=web destination_service_name=web
			destination_principal=` + webPrincipal + ` connection_security_policy=mutual_tls request_protocol=grpc grpc_response_status=5`,
		},
		"plaintext on a port of no Service": {
			istiostats.Sample{Reporter: destination, Cluster: "InboundPassthroughCluster"},
			`source_workload=unknown source_principal=unknown destination_principal=unknown connection_security_policy=none response_code=0
			destination_service=unknown destination_service_name=InboundPassthroughCluster`,
		},
		"another CA's subject that names another namespace": {
			istiostats.Sample{Reporter: destination, Principal: "spiffe://cluster.local/ns/other/sa/x", Subject: api.Subject().String()},
			`source_workload=unknown source_workload_namespace=other destination_service_name=unknown`,
		},
		"a ServiceEntry with its own TLS": {
			istiostats.Sample{Reporter: source, Cluster: "outbound|443||a.example.com", Service: "egress/a.example.com", Subject: "CN=a b, O=c"},
			`destination_service=a.example.com destination_service_name=a.example.com destination_service_namespace=egress source_principal=unknown`,
		},
		"a status that gRPC does not define": {
			istiostats.Sample{Reporter: source, Cluster: apiCluster, GRPCStatus: "4711"}, `grpc_response_status=2`,
		},
	} {
		page := scrapeOf(t, counter(tag(c.sample)))
		for label := range strings.FieldsSeq(c.want) {
			if harness.SumMetric(page, "istio_requests_total", strings.Replace(label, "=", `="`, 1)+`"`) != 1 {
				t.Errorf("%s: no %s in\n%s", name, label, page)
			}
		}
	}
}

func TestOverridesMergeSeries(t *testing.T) {
	ok := tag(istiostats.Sample{Reporter: istiostats.Source, Cluster: apiCluster, Code: "200"})
	failed := tag(istiostats.Sample{Reporter: istiostats.Source, Cluster: apiCluster, Code: "500"})
	envoy := counter(ok, ok+`,set_response_code="200"`, failed+`,set_user="a\"\\\n`+"\xff"+`"`, failed+`,set_user="a\"\\\n`+"\xfe"+`"`, failed+`,set_user=""`, `other="tag"`)
	envoy += "# TYPE envoy_istio_request_bytes histogram\n"
	for i, sample := range []string{ok, failed} {
		envoy += fmt.Sprintf(`envoy_istio_request_bytes_bucket{%[1]s,le="10"} %[2]d
envoy_istio_request_bytes_bucket{%[1]s,le="+Inf"} 2
envoy_istio_request_bytes_sum{%[1]s} 20.25
envoy_istio_request_bytes_count{%[1]s} 2
`, sample+`,remove="response_code source_app"`, i)
	}
	page := scrapeOf(t, envoy+"# TYPE envoy_server_live gauge\nenvoy_server_live{} 1\n")
	for _, c := range []struct {
		metric, label string
		want          float64
	}{
		{"istio_requests_total", `reporter=`, 5},
		{"istio_requests_total", `response_code="200"`, 2},
		{"istio_requests_total", `user="a\"\\\n` + "\uFFFD" + `"`, 2},
		{"istio_requests_total", `user="unknown"`, 1},
		{"istio_request_bytes_bucket", `le="10"`, 1},
		{"istio_request_bytes_bucket", `le="+Inf"`, 4},
		{"istio_request_bytes_sum", `reporter=`, 40.5},
		{"istio_request_bytes_count", `source_app=`, 0},
		{"envoy_server_live", "", 1},
	} {
		if got := harness.SumMetric(page, c.metric, c.label); got != c.want {
			t.Errorf("%s{%s} is %v, want %v", c.metric, c.label, got, c.want)
		}
	}
}

func TestApplicationCannotBreakAScrape(t *testing.T) {
	answer := func(page string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) }
	}
	const orders = "orders_total 7\n"
	for name, c := range map[string]struct {
		application http.HandlerFunc
		timeout     string
		kept        string
		failures    int
	}{
		"text": {
			application: answer("# HELP a Some text.\n# TYPE a counter\na{b=\"} \\\"\",} 3 1700000000000\r\n\na 4"),
			kept:        "# HELP a Some text.\n# TYPE a counter\na{b=\"} \\\"\",} 3 1700000000000\na 4\n",
		},
		"OpenMetrics": {
			application: answer("# TYPE build info\nbuild_info 1 1.5\norders_total 7 # {trace_id=\"a\"} 1\n# EOF\n"),
			kept:        "build_info 1\n" + orders,
		},
		"odd spaces":    {application: answer("# TYPE orders_total\u00a0counter\n" + orders), kept: "# TYPE orders_total counter\n" + orders},
		"bad lines":     {application: answer("<html>\n" + orders + "a{b=c} 1\na 0x1p2\na{b=\"1\" c=\"2\"} 1\n"), kept: orders, failures: 1},
		"a label twice": {application: answer(orders + "a{b=\"1\",b=\"2\"} 1\na{__name__=\"b\"} 1\n"), kept: orders, failures: 1},
		"an error":      {application: http.NotFound, failures: 1},
		"no answer":     {application: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, timeout: "0.05", failures: 1},
		"a redirect": {kept: orders, application: func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/metrics" {
				http.Redirect(w, r, "/metrics/", http.StatusFound)
			} else {
				answer(orders)(w, r)
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			page := mergedScrapeOf(t, counter(tag(istiostats.Sample{Reporter: istiostats.Source})), c.application, c.timeout)
			end := fmt.Sprintf("\nfairway_agent_application_scrape_failures_total %d\n%s", c.failures, c.kept)
			if harness.SumMetric(page, "istio_requests_total") != 1 || !strings.HasSuffix(page, end) {
				t.Errorf("want one request, and the end %q, in\n%s", end, page)
			}
		})
	}
}

func TestScrapeFailsWithoutEnvoy(t *testing.T) {
	handler := NewHandler(Config{
		Envoy:   func(context.Context, string, url.Values) (io.ReadCloser, error) { return nil, errors.New("down") },
		Metrics: prometheus.NewRegistry(),
	})
	response := httptest.NewRecorder()
	handler.ServeMerged(response, httptest.NewRequest(http.MethodGet, Path, nil))
	if response.Code != http.StatusServiceUnavailable {
		t.Errorf("status %d", response.Code)
	}
}

func TestFilterTakesWhatIsInUseOrAskedFor(t *testing.T) {
	used := "cluster." + apiCluster + ".upstream_cx_total: 1\nlistener.0.0.0.0_80.downstream_cx_total: 2\n"
	filter := regexp.MustCompile(filterFor(used, proxy.StatsMatcher{
		Prefixes: []string{"tcp.db"}, Suffixes: []string{".ejections_active"}, Regexps: []string{`http\..*_80|.*retry`},
	}))
	for name, want := range map[string]bool{
		"server.live": true, "istio.requests_total": true, "cluster_manager.active_clusters": true, "listener_manager.lds.update_success": true,
		"http2.rx_reset": true, "thread_local_cluster_manager.worker_0.clusters_inflated": true,
		"cluster." + apiCluster + ".membership_total": true, "listener.0.0.0.0_80.worker_0.downstream_cx_active": true,
		"tcp.rbac.denied": true, "tcp.db.idle_timeout": true, "cluster.idle.outlier_detection.ejections_active": true, "cluster.idle.upstream_rq_retry": true,

		"cluster.idle.membership_total": false, "listener.0.0.0.0_8080.downstream_cx_total": false, "tcp.other.idle_timeout": false,
		"http.outbound_0.0.0.0_80.rq_total": false, "cluster.idle.upstream_rq_retry_success": false,
	} {
		if filter.MatchString(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}

	for i := range 2000 {
		used += fmt.Sprintf("cluster.outbound|80||service-%d.shop.svc.cluster.local.upstream_rq_total: 1\n", i)
	}
	wide := filterFor(used, proxy.StatsMatcher{})
	filter = regexp.MustCompile(wide)
	if len(url.QueryEscape(wide)) > maxFilterBytes || !filter.MatchString("cluster.any.x") || filter.MatchString("listener.0.0.0.0_81.x") {
		t.Errorf("for 2,000 clusters in use, the filter is %.200s", wide)
	}
}
