package istiostats

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fairway-mesh/fairway/internal/release"
)

// Build returns istio_build, by which Istio's dashboards count the components of each version.
func Build(component string) prometheus.Collector {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: Scope + "_build", Help: "Always 1. The tag is Fairway's version.",
		ConstLabels: prometheus.Labels{"component": component, "tag": release.Version},
	})
	build.Set(1)
	return build
}
