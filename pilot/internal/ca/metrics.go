package ca

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// A collector reads the authority at each scrape, so a retired root leaves no series behind.
type collector struct {
	authority                                    *Authority
	rootExpiry, signerExpiry, rotating, degraded *prometheus.Desc
}

func newCollector(authority *Authority) *collector {
	return &collector{
		authority: authority,
		rootExpiry: prometheus.NewDesc("fairway_ca_root_expiry_timestamp_seconds",
			"When each trusted root expires.", []string{"subject", "sha256"}, nil),
		signerExpiry: prometheus.NewDesc("fairway_ca_signer_expiry_timestamp_seconds",
			"When the first certificate of the signing chain expires.", nil, nil),
		rotating: prometheus.NewDesc("fairway_ca_rotating",
			"1 while a change of root has steps left to take.", nil, nil),
		degraded: prometheus.NewDesc("fairway_ca_degraded",
			"1 while the CA cannot follow its Secrets.", nil, nil),
	}
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.rootExpiry, c.signerExpiry, c.rotating, c.degraded} {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	current := c.authority.current.Load()
	for _, root := range current.roots.roots {
		sum := sha256.Sum256(root.Raw)
		gauge(c.rootExpiry, root.NotAfter.Unix(), strings.ToValidUTF8(root.Subject.String(), "?"), hex.EncodeToString(sum[:8]))
	}
	if current.signer != nil {
		gauge(c.signerExpiry, current.signer.expiry().Unix())
	}
	gauge(c.rotating, oneIf(current.rotating))
	gauge(c.degraded, oneIf(current.health != nil))
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
