package enrol

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/fairway-mesh/fairway/cni/internal/agentapi"
	"github.com/fairway-mesh/fairway/cni/internal/member"
)

// Why a pod was already running when it got its rules.
const (
	causeMissed     = "missed_plugin"
	causeRelabelled = "relabelled"
)

type metrics struct {
	adds *prometheus.HistogramVec
	late *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer, pods *ledger, ztunnel Ztunnel) metrics {
	factory := promauto.With(registry)
	for _, mode := range []member.Mode{member.Sidecar, member.Ambient} {
		for _, state := range []agentapi.State{agentapi.Captured, agentapi.Pending, agentapi.Waiting, agentapi.Unknown} {
			factory.NewGaugeFunc(prometheus.GaugeOpts{
				Name: "fairway_node_pods", Help: "Mesh pods on the node.",
				ConstLabels: prometheus.Labels{"mode": string(mode), "state": string(state)},
			}, func() (count float64) {
				for _, pod := range pods.list() {
					if pod.Mode == mode && pod.State == state {
						count++
					}
				}
				return count
			})
		}
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "fairway_node_ztunnels", Help: "Connected ztunnels."},
		func() float64 { return float64(ztunnel.Connections()) })

	m := metrics{
		adds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "fairway_node_add_seconds", Help: "Time taken to answer the plugin's ADD.",
		}, []string{"result"}),
		late: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "fairway_node_late_captures_total", Help: "Pods that were already running when they got their rules.",
		}, []string{"cause"}),
	}
	m.late.WithLabelValues(causeMissed) // an alert needs the zero
	return m
}

func (m metrics) added(took time.Duration, err error) {
	result := "admitted"
	if err != nil {
		result = "refused"
	}
	m.adds.WithLabelValues(result).Observe(took.Seconds())
}
