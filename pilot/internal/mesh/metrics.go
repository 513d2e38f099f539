package mesh

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

type metrics struct{ checks, drift prometheus.Counter }

func newMetrics(m *Mesh) *metrics {
	if m.options.Metrics != nil {
		m.options.Metrics.MustRegister(findingsCollector{
			mesh:      m,
			conflicts: prometheus.NewDesc("fairway_conflicts", "Present conflicts, by the rule that decided them.", []string{"rule"}, nil),
			problems:  prometheus.NewDesc("fairway_problems", "Present problems of objects.", []string{"severity"}, nil),
		})
	}
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(m.options.Metrics).NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return &metrics{
		checks: counter("fairway_self_checks_total", "Comparisons of one client's config with a fresh rebuild."),
		drift:  counter("fairway_drift_repairs_total", "Self-checks that found a difference, and repaired it."),
	}
}

// A findingsCollector counts the findings when it is scraped.
type findingsCollector struct {
	mesh                *Mesh
	conflicts, problems *prometheus.Desc
}

// Describe implements [prometheus.Collector].
func (c findingsCollector) Describe(out chan<- *prometheus.Desc) {
	out <- c.conflicts
	out <- c.problems
}

// Collect implements [prometheus.Collector].
func (c findingsCollector) Collect(out chan<- prometheus.Metric) {
	byRule := map[aggregate.Rule]float64{aggregate.RuleKubernetes: 0}
	for _, conflict := range c.mesh.Conflicts() {
		byRule[conflict.Rule]++
	}
	bySeverity := map[registry.Severity]float64{registry.Invalid: 0, registry.Unsupported: 0, registry.Warning: 0}
	for _, problems := range c.mesh.Problems() {
		for _, problem := range problems {
			bySeverity[problem.Severity]++
		}
	}
	emit(out, c.conflicts, byRule)
	emit(out, c.problems, bySeverity)
}

func emit[Label ~string](out chan<- prometheus.Metric, desc *prometheus.Desc, counts map[Label]float64) {
	for label, count := range counts {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, count, string(label))
	}
}
