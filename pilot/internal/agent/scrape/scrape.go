// Package scrape serves a pod's metrics to Prometheus: Istio's standard ones, Envoy's, the agent's
// and the application's, on one page. Nothing that a peer or the application sends makes that page
// unreadable.
package scrape

import (
	"bufio"
	"compress/gzip"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/common/expfmt"

	"github.com/fairway-mesh/fairway/pilot/internal/istiostats"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

const contentType = "text/plain; version=0.0.4"

// Config holds a [Handler]'s settings.
type Config struct {
	// Envoy opens a page of Envoy's admin interface. It is nil beside a gRPC application.
	Envoy   func(ctx context.Context, path string, query url.Values) (io.ReadCloser, error)
	Matcher proxy.StatsMatcher
	Self    func() istiostats.Peer

	Targets []Target
	// Dial connects to a port of the application.
	Dial func(ctx context.Context, port uint16) (net.Conn, error)

	Metrics *prometheus.Registry // the agent's own
	Log     *slog.Logger
}

// A Handler serves the metrics of one pod.
type Handler struct {
	config   Config
	failures prometheus.Counter
}

// NewHandler returns a handler, and adds its own metrics to the agent's.
func NewHandler(config Config) *Handler {
	return &Handler{config: config, failures: promauto.With(config.Metrics).NewCounter(prometheus.CounterOpts{
		Name: "fairway_agent_application_scrape_failures_total",
		Help: "Scrapes in which the application's metrics were missing, or partly unreadable.",
	})}
}

// ServeProxy serves the proxy's metrics alone.
func (h *Handler) ServeProxy(w http.ResponseWriter, r *http.Request) { h.serve(w, r, nil) }

// ServeMerged serves them together with the application's.
func (h *Handler) ServeMerged(w http.ResponseWriter, r *http.Request) {
	h.serve(w, r, h.config.Targets)
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request, targets []Target) {
	narrowed := r.URL.Query().Has("filter") // to some of Envoy's statistics
	var applications [][]byte
	if !narrowed {
		applications = h.fetchAll(r, targets)
	}
	envoy, err := h.openEnvoy(r.Context(), r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer func() { _ = envoy.Close() }()

	out, finish := startPage(w, r)
	if err := rewrite(out, envoy, h.config.Self()); err != nil {
		h.config.Log.Warn("cannot read Envoy's metrics", "error", err)
		panic(http.ErrAbortHandler) // a page that just ended would pass for a whole one
	}
	if !narrowed {
		families, _ := h.config.Metrics.Gather() // it returns all that it can
		for _, family := range families {
			_, _ = expfmt.MetricFamilyToText(out, family)
		}
	}
	for _, metrics := range applications {
		_, _ = out.Write(metrics)
	}
	finish()
}

func (h *Handler) fetchAll(r *http.Request, targets []Target) [][]byte {
	pages := make([][]byte, len(targets))
	var fetching sync.WaitGroup
	for i, target := range targets {
		fetching.Go(func() {
			var err error
			if pages[i], err = h.fetch(r.Context(), target, r.Header); err != nil {
				h.failures.Inc()
				h.config.Log.Warn("cannot read the application's metrics", "target", target.String(), "error", err)
			}
		})
	}
	fetching.Wait()
	return pages
}

// openEnvoy passes on only the parameters that choose statistics.
func (h *Handler) openEnvoy(ctx context.Context, asked url.Values) (io.ReadCloser, error) {
	if h.config.Envoy == nil {
		return http.NoBody, nil
	}
	query := url.Values{"usedonly": asked["usedonly"], "filter": asked["filter"]}
	if !asked.Has("filter") {
		page, err := h.config.Envoy(ctx, "/stats", url.Values{"usedonly": {""}, "type": {"Counters"}, "filter": {trafficCounters}})
		if err != nil {
			return nil, err
		}
		defer func() { _ = page.Close() }()
		used, err := io.ReadAll(page)
		if err != nil {
			return nil, err
		}
		query.Set("filter", filterFor(string(used), h.config.Matcher))
	}
	return h.config.Envoy(ctx, "/stats/prometheus", query)
}

// startPage compresses if it may: every line of a histogram repeats some 25 labels. A write fails
// only if the scraper has gone, so nobody is told.
func startPage(w http.ResponseWriter, r *http.Request) (out *bufio.Writer, finish func()) {
	w.Header().Set("Content-Type", contentType)
	if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		out = bufio.NewWriter(w)
		return out, func() { _ = out.Flush() }
	}
	w.Header().Set("Content-Encoding", "gzip")
	compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // only a bad level fails
	out = bufio.NewWriter(compressor)
	return out, func() {
		_ = out.Flush()
		_ = compressor.Close()
	}
}
