package install_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// What each caller sends, after one request of each kind.
const (
	answered, failed, calls, connections = 15, 5, 7, 4

	failureDelay = 300 * time.Millisecond
)

const toMetered = `destination_workload="metered-v2",destination_workload_namespace="shop",destination_app="metered",destination_version="v2",` +
	`destination_canonical_service="metered",destination_canonical_revision="v2",destination_cluster="Kubernetes",` +
	`destination_service="metered.shop.svc.cluster.local",destination_service_name="metered",destination_service_namespace="shop",` +
	`destination_principal="spiffe://cluster.local/ns/shop/sa/default",response_flags="-"`

// A caller sends requests to metered, which is new, so that every count is known.
type caller struct {
	namespace, workload string // which is also its account
	http, grpc, tcp     echo.Request

	failing time.Duration // how long its failed requests took in all
}

// By this step the namespace is STRICT, and the ingress gateway runs.
func (c cluster) metrics(t *testing.T) {
	p := c.startPrometheus(t)
	c.applyFile(t, "shop", "metered.yaml")
	defer c.Kubectl(t, "delete", "-n", "shop", "-f", "test/e2e/install/testdata/metered.yaml", "--wait=false")
	c.AwaitPod(t, "shop", "app=metered")

	service := c.Kubectl(t, "get", "-n", "shop", "service/metered", "-o=jsonpath={.spec.clusterIP}")
	gateway := c.AwaitPod(t, system, "istio=ingressgateway").Status.PodIP
	dial := c.Network(t, c.AwaitPod(t, "shop", "app=client")).DialContext
	callers := []*caller{{
		namespace: "shop", workload: "client",
		http: echo.Request{Address: service + ":80", Host: "metered", Dial: dial},
		grpc: echo.Request{Protocol: echo.GRPC, Address: service + ":7070", Host: "metered", Dial: dial},
		tcp:  echo.Request{Protocol: echo.TCP, Address: service + ":9000", Dial: dial},
	}, {
		namespace: system, workload: "istio-ingressgateway",
		http: echo.Request{Address: gateway + ":18080", Host: "metered.example"},
		grpc: echo.Request{Protocol: echo.GRPC, Address: gateway + ":17070", Host: "metered.example"},
		tcp:  echo.Request{Protocol: echo.TCP, Address: gateway + ":19000"},
	}}

	// A rate needs a series from before the requests.
	for _, from := range callers {
		for _, request := range []echo.Request{from.http, from.grpc, from.tcp} {
			harness.AwaitBackend(t, "metered", request.Do)
		}
		from.fail(t)
	}
	p.await(t, 4, `sum(istio_requests_total{response_code="500",`+toMetered+`})`)
	for _, from := range callers {
		from.send(t)
	}
	for _, from := range callers {
		t.Run(from.workload+" as the source", func(t *testing.T) { from.check(t, p, `reporter="source"`) })
		t.Run(from.workload+" at the destination", func(t *testing.T) {
			from.check(t, p, `reporter="destination",connection_security_policy="mutual_tls"`)
		})
	}
	t.Run("the application's own metrics survive STRICT", func(t *testing.T) {
		for _, job := range []string{"pods", "monitor"} {
			p.await(t, 1, `testapp_info{name="metered",job="`+job+`"}`)
		}
	})
	t.Run("the dashboard and the alerts work", func(t *testing.T) { checkDashboardAndAlerts(t, p) })
}

func (from *caller) fail(t *testing.T) {
	t.Helper()
	request, began := from.http, time.Now()
	request.Path = "/?status=500&delay=" + failureDelay.String()
	_, err := echo.Call(request.Do).Once(t.Context())
	if status, ok := errors.AsType[*echo.StatusError](err); !ok || status.Code != 500 {
		t.Fatalf("want status 500, got %v", err)
	}
	from.failing += time.Since(began)
}

func (from *caller) send(t *testing.T) {
	t.Helper()
	for times, request := range map[int]echo.Request{answered: from.http, calls: from.grpc, connections: from.tcp} {
		for range times {
			_, err := echo.Call(request.Do).Once(t.Context())
			harness.Must(t, err)
		}
	}
	for range failed {
		from.fail(t)
	}
}

func (from *caller) check(t *testing.T, p prometheus, reporter string) {
	edge := fmt.Sprintf(`%[1]s,%[2]s,source_workload=%[3]q,source_workload_namespace=%[4]q,source_app=%[3]q,source_cluster="Kubernetes",`+
		`source_principal="spiffe://cluster.local/ns/%[4]s/sa/%[3]s"`, reporter, toMetered, from.workload, from.namespace)
	of := strings.NewReplacer(
		"{http}", `{request_protocol="http",`+edge+"}",
		"{errors}", `{request_protocol="http",response_code=~"5..",`+edge+"}",
		"{grpc}", `{request_protocol="grpc",grpc_response_status="0",`+edge+"}",
		"{tcp}", `{request_protocol="tcp",`+edge+"}",
	).Replace
	const sent = answered + failed

	for query, want := range map[string]float64{
		"istio_requests_total{http}":                      2 + sent,
		"istio_requests_total{errors}":                    1 + failed,
		"istio_requests_total{grpc}":                      1 + calls,
		"istio_request_duration_milliseconds_count{grpc}": 1 + calls,
		"istio_request_bytes_count{http}":                 2 + sent,
		"istio_response_bytes_count{http}":                2 + sent,
		"istio_tcp_connections_opened_total{tcp}":         1 + connections,
		"istio_tcp_connections_closed_total{tcp}":         1 + connections,
		"istio_tcp_received_bytes_total{tcp}":             (1 + connections) * float64(len("hello\n")),
	} {
		p.await(t, want, of("sum("+query+")"))
	}
	p.awaitBetween(t, 100, 500, of("sum(istio_tcp_sent_bytes_total{tcp} / istio_tcp_connections_closed_total{tcp})"))

	// Prometheus extrapolates a rate to the ends of its window.
	p.awaitBetween(t, sent, sent*1.25, of("600 * sum(rate(istio_requests_total{http}[10m]))"))
	p.awaitBetween(t, 0.22, 0.28, of("sum(rate(istio_requests_total{errors}[10m])) / sum(rate(istio_requests_total{http}[10m]))"))

	// Envoy keeps two digits of a duration, and a quantile can be no closer than its bucket.
	delay, mean := float64(failureDelay.Milliseconds()), float64(from.failing.Milliseconds())/(1+failed)
	p.awaitBetween(t, 0.95*delay, 1.1*mean, of("sum(istio_request_duration_milliseconds_sum{errors} / istio_request_duration_milliseconds_count{errors})"))
	p.awaitBetween(t, 250, 5*mean, of("histogram_quantile(0.5, sum by (le) (istio_request_duration_milliseconds_bucket{errors}))"))
}

func checkDashboardAndAlerts(t *testing.T, p prometheus) {
	text, err := os.ReadFile(harness.Root(t) + "/manifests/fairway/files/dashboard.json")
	harness.Must(t, err)
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	harness.Must(t, json.Unmarshal(text, &dashboard))
	for _, panel := range dashboard.Panels {
		harness.Eventually(t, "data in the panel "+panel.Title, func() error {
			series := 0
			for _, target := range panel.Targets {
				values, err := p.query(strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
				if err != nil {
					return err
				}
				series += len(values)
			}
			if series == 0 {
				return errors.New("it is empty")
			}
			return nil
		})
	}
	harness.Eventually(t, "every alert to be evaluated", func() error {
		rules, err := harness.Get(string(p) + "rules")
		if err == nil && (!strings.Contains(rules, "FairwayDown") || strings.Count(rules, `"health":"ok"`) != strings.Count(rules, `"health"`)) {
			return errors.New(rules)
		}
		return err
	})
	p.await(t, 1, `absent(ALERTS{severity="critical"})`)
	p.await(t, 2, `sum(istio_build{component="pilot"})`)
}
