package discovery

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func (s *server) addHTTP() error {
	s.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.monitoring.Handle("GET /metrics", promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{}))
	s.monitoring.Handle("GET /debug/pprof/", profiles())
	if err := s.serveHTTP("monitoringAddr", s.MonitoringAddr, s.monitoring, nil); err != nil {
		return err
	}
	probes := http.NewServeMux()
	probes.HandleFunc("GET /ready", s.serveReady)
	return s.serveHTTP("httpAddr", s.HTTPAddr, probes, nil)
}

func (s *server) serveReady(w http.ResponseWriter, _ *http.Request) {
	for _, gate := range s.gates {
		select {
		case <-gate:
		default:
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
	}
	fmt.Fprintln(w, "ready")
}
