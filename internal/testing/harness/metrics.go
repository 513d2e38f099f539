package harness

import (
	"net/http"
	"net/http/httptest"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Gather is SumMetric for a registry in the test's own process.
func Gather(registry prometheus.Gatherer, metric string, labels ...string) float64 {
	scrape := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return SumMetric(scrape.Body.String(), metric, labels...)
}
