package controller

import (
	"log/slog"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// A Reporter is one controller's log and metrics. It outlives the terms.
type Reporter struct {
	Logger    *slog.Logger
	Writes    prometheus.Counter
	Contested *TermGauge

	failures prometheus.Counter
	handlers prometheus.Gauge
}

// NewReporter registers the metrics that every controller has, under a label with its name.
func NewReporter(name string, logger *slog.Logger, registerer prometheus.Registerer) *Reporter {
	registerer = prometheus.WrapRegistererWith(prometheus.Labels{"controller": name}, registerer)
	metrics := promauto.With(registerer)
	return &Reporter{
		Logger: logger.With("controller", name),
		Writes: metrics.NewCounter(prometheus.CounterOpts{
			Name: "fairway_controller_writes_total", Help: "Objects that a controller has created or changed.",
		}),
		Contested: NewTermGauge(registerer, prometheus.GaugeOpts{
			Name: "fairway_controller_contested_objects", Help: "Objects that something else keeps overwriting.",
		}),
		failures: metrics.NewCounter(prometheus.CounterOpts{
			Name: "fairway_controller_failures_total", Help: "Attempts to reconcile an object that failed, and will be repeated.",
		}),
		handlers: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "fairway_controller_event_handlers", Help: "Handlers that a controller has on its informers; 0 between terms.",
		}),
	}
}

// A TermGauge counts something of the present term afresh at each scrape, so that it cannot drift.
// Between terms it is zero.
type TermGauge struct{ count atomic.Pointer[func() int] }

// NewTermGauge registers a gauge.
func NewTermGauge(registerer prometheus.Registerer, options prometheus.GaugeOpts) *TermGauge {
	g := &TermGauge{}
	promauto.With(registerer).NewGaugeFunc(options, func() float64 {
		if count := g.count.Load(); count != nil {
			return float64((*count)())
		}
		return 0
	})
	return g
}

// Show makes count the gauge's value until hide is called.
func (g *TermGauge) Show(count func() int) (hide func()) {
	g.count.Store(&count)
	return func() { g.count.Store(nil) }
}
