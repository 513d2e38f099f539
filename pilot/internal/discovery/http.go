package discovery

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/fairway-mesh/fairway/pilot/internal/istiostats"
)

func (s *server) addHTTP() error {
	s.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), istiostats.Build("pilot"))
	s.monitoring.Handle("GET /metrics", promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{}))
	if err := s.serveHTTP("monitoringAddr", s.MonitoringAddr, s.monitoring, nil); err != nil {
		return err
	}
	probes := http.NewServeMux()
	probes.HandleFunc("GET /ready", s.serveReady)
	return s.serveHTTP("httpAddr", s.HTTPAddr, probes, nil)
}

func (s *server) serveReady(w http.ResponseWriter, _ *http.Request) {
	if !s.ready() {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

func (s *server) ready() bool {
	return !slices.ContainsFunc(s.gates, func(gate <-chan struct{}) bool { return !isOpen(gate) })
}

// isOpen reports whether a gate lets through, which it does once its channel is closed.
func isOpen(gate <-chan struct{}) bool {
	select {
	case <-gate:
		return true
	default:
		return false
	}
}
