package xds

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	streams              *prometheus.GaugeVec
	pushes, bytes, nacks *prometheus.CounterVec
	stalls               prometheus.Counter
	changeToPush         *prometheus.HistogramVec
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory, byType := promauto.With(registerer), []string{"type"}
	counter := func(name, help string) *prometheus.CounterVec {
		vec := factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, byType)
		for _, typeURL := range []string{ClusterType, EndpointType, ListenerType, RouteType} {
			vec.WithLabelValues(typeLabel(typeURL, Snapshot{})) // so that the first increase shows as one
		}
		return vec
	}
	m := &metrics{
		streams: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "fairway_xds_streams", Help: "Attached ADS streams.",
		}, []string{"variant"}),
		pushes: counter("fairway_xds_pushes_total", "Discovery responses sent."),
		bytes:  counter("fairway_xds_sent_bytes_total", "Size of the discovery responses sent."),
		nacks:  counter("fairway_xds_nacks_total", "Discovery responses that a client rejected."),
		stalls: factory.NewCounter(prometheus.CounterOpts{
			Name: "fairway_xds_stalled_streams_total", Help: "Streams dropped because the client stopped reading or never spoke.",
		}),
		changeToPush: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "fairway_xds_change_to_push_seconds",
			Help:    "Time from seeing a change to sending it, per stream.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30},
		}, byType),
	}
	m.streams.WithLabelValues(string(Delta))
	m.streams.WithLabelValues(string(StateOfTheWorld))
	return m
}

func (m *metrics) sent(r *response, size int) {
	m.pushes.WithLabelValues(r.label).Inc()
	m.bytes.WithLabelValues(r.label).Add(float64(size))
	if !r.changedAt.IsZero() {
		m.changeToPush.WithLabelValues(r.label).Observe(time.Since(r.changedAt).Seconds())
	}
}

// typeLabel returns a type's message name if the provider knows the type, so that clients cannot
// add label values.
func typeLabel(typeURL string, published Snapshot) string {
	switch typeURL {
	case ClusterType, EndpointType, ListenerType, RouteType:
	default:
		if published.index(typeURL) < 0 {
			return "other"
		}
	}
	return typeURL[strings.LastIndexByte(typeURL, '.')+1:]
}
