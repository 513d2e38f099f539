package scrape

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/internal/capture"
)

// Path is where the agent serves the merged metrics.
const Path = "/stats/prometheus"

const adminPort = 15000

// proxyPorts have no metrics of the application's. Some must not be shown, and one would loop.
var proxyPorts = []uint16{
	adminPort, capture.OutboundPort, capture.InboundPort, capture.TunnelPort,
	capture.AgentPort, capture.HealthPort, capture.DNSPort, capture.MetricsPort,
}

// A Target is where an application serves its own metrics.
type Target struct {
	Port uint16
	Path string // with any query
}

// ParseTarget reads "port" or "port:path".
func ParseTarget(text string) (Target, error) {
	number, path, _ := strings.Cut(text, ":")
	port, err := strconv.ParseUint(strings.TrimSpace(number), 10, 16)
	if err != nil || port == 0 {
		return Target{}, fmt.Errorf("%q is not a port's number", number)
	}
	if slices.Contains(proxyPorts, uint16(port)) {
		return Target{}, fmt.Errorf("port %d is the proxy's, not the application's", port)
	}
	if path = strings.TrimSpace(path); path == "" {
		path = "metrics"
	}
	target := Target{uint16(port), "/" + strings.TrimPrefix(path, "/")}
	if _, err := url.Parse(target.url()); err != nil {
		return Target{}, fmt.Errorf("%q is not a URL's path", path)
	}
	return target, nil
}

// String returns the form that [ParseTarget] reads.
func (t Target) String() string { return fmt.Sprintf("%d:%s", t.Port, t.Path) }

func (t Target) url() string { return fmt.Sprintf("http://localhost:%d%s", t.Port, t.Path) }
