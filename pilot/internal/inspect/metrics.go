package inspect

import "github.com/prometheus/client_golang/prometheus"

// Collector returns the metric of how the proxies stand, which counts them when it is scraped.
func (l Local) Collector() prometheus.Collector {
	desc := prometheus.NewDesc("fairway_proxies", "Connected proxies, by how they stand to their config.", []string{"state"}, nil)
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		counts := map[State]float64{Synced: 0, Pending: 0, Rejecting: 0}
		own := make([]Replica, 1)
		for node, stream := range l.streams {
			own[0].Proxies = append(own[0].Proxies, Proxy{Name: proxyName(node), Kind: node.Kind, State: stateOf(node, stream)})
		}
		JoinStreams(own)
		for _, p := range own[0].Proxies {
			counts[p.State]++
		}
		for state, count := range counts {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, count, string(state))
		}
	})
}
