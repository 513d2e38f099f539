package bench

import (
	"fmt"
	"strings"
)

// plotted are the figures that the plot shows, where the run has them.
var plotted = []struct{ scenario, figure, label string }{
	{"open", "connect_cpu_ms", "All sidecars connect: CPU"},
	{"open", "reconnect_cpu_ms", "All sidecars reconnect: CPU"},
	{"open", "endpoint_ms", "An endpoint changes: latency"},
	{"open", "endpoint_cpu_ms", "An endpoint changes: CPU"},
	{"open", "service_ms", "A Service is added: latency"},
	{"open", "service_cpu_ms", "A Service is added: CPU"},
	{"open", "peak_rss_mb", "Peak memory"},
	{"rules", "route_cpu_ms", "A VirtualService changes: CPU"},
	{"churn", "churn_p99_ms", "200 changes a second: p99 latency"},
	{"tls", "connect_cpu_ms", "Sidecars connect with tokens: CPU"},
	{grownScenario, "service_cpu_ms", "A Service is added to a large mesh: CPU"},
	{grownScenario, "peak_rss_mb", "Peak memory of a large mesh"},
	{"ztunnel", "connect_cpu_ms", "All ztunnels connect: CPU"},
}

// plot returns an SVG with a pair of bars for each figure. Each pair has its own scale, from zero.
func (r *report) plot() string {
	const width, barsAt, barsWidth, barHeight, pairHeight, top = 760, 280, 380, 13, 38, 44
	colours := map[string]string{fairway: "#1a7f5a", istiod: "#9aa3ad"}
	var body strings.Builder
	text := func(x, y int, anchor, content string) {
		fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="%s">%s</text>`+"\n", x, y, anchor, content)
	}
	bar := func(x, y, length int, plane, label string) {
		fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", x, y, length, barHeight, colours[plane])
		text(x+length+6, y+barHeight-2, "start", label)
	}
	bar(barsAt, 14, barHeight, fairway, "Fairway")
	bar(barsAt+90, 14, barHeight, istiod, "istiod")
	text(barsAt+180, 25, "start", "Shorter is better")

	y := top
	for _, p := range plotted {
		values := r.find(p.scenario, p.figure).values
		longest := max(values[fairway], values[istiod])
		if longest == 0 {
			continue
		}
		unit := " ms"
		if strings.HasSuffix(p.figure, "_mb") {
			unit = " MB"
		}
		text(barsAt-10, y+barHeight+4, "end", p.label)
		for i, plane := range []string{fairway, istiod} {
			if value, found := values[plane]; found {
				bar(barsAt, y+i*(barHeight+1), max(int(value/longest*barsWidth), 1), plane, rounded(value)+unit)
			}
		}
		y += pairHeight
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#1f2328">
<title>What Fairway and istiod spend on the same work</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, y, &body)
}
