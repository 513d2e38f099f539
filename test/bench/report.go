package bench

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// The control planes.
const (
	fairway = "fairway"
	istiod  = "istiod"
)

// What the verdicts compare.
const (
	baseScenario  = "scoped"
	grownScenario = "tenfold" // the same, with growth times the Services
	growth        = 10
	hostilePhase  = "endpoint_among_hostile"
	idlePhase     = "annotation"
	routeErrors   = "route_errors"

	ambientScenario = "ztunnel"

	shapesScenario      = "shapes"
	grownShapesScenario = "shapes-tenfold" // the same, with growth times the objects and proxies
)

// A row is one figure of one scenario. Lower is better for all of them.
type row struct {
	scenario, figure string
	values           map[string]float64 // by control plane
}

// ratio returns Fairway's figure over istiod's, if there are both and istiod's is not zero.
func (r row) ratio() (float64, bool) {
	value, found := r.values[fairway]
	return value / r.values[istiod], found && r.values[istiod] > 0
}

type report struct{ rows []row }

func (r *report) find(scenario, figure string) row {
	for _, row := range r.rows {
		if row.scenario == scenario && row.figure == figure {
			return row
		}
	}
	return row{}
}

func (r *report) add(scenario, figure, plane string, value float64) {
	if r.find(scenario, figure).values == nil {
		r.rows = append(r.rows, row{scenario, figure, map[string]float64{}})
	}
	r.find(scenario, figure).values[plane] = value
}

// table returns the figures as Markdown that also reads well in a terminal.
func (r *report) table() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	write := func(cells ...string) { fmt.Fprintf(columns, "| %s\t|\n", strings.Join(cells, "\t| ")) }
	write("Scenario", "Figure", "Fairway", "istiod", "Ratio")
	write("---", "---", "---:", "---:", "---:")
	for _, row := range r.rows {
		cells := []string{row.scenario, row.figure, "", "", ""}
		for i, plane := range []string{fairway, istiod} {
			if value, found := row.values[plane]; found {
				cells[2+i] = rounded(value)
			}
		}
		if ratio, known := row.ratio(); known {
			cells[4] = fmt.Sprintf("%.3f", ratio)
		}
		write(cells...)
	}
	_ = columns.Flush() // a Builder cannot fail
	return text.String()
}

func rounded(value float64) string {
	switch {
	case value >= 100 || value == 0:
		return fmt.Sprintf("%.0f", value)
	case value >= 10:
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.2f", value)
}

// verdicts says whether each of Fairway's claims about itself held, as far as its scenarios were run.
func (r *report) verdicts() string {
	var text strings.Builder
	record := func(claim string, value, limit float64) {
		verdict := "holds "
		if value > limit {
			verdict = "MISSED"
		}
		fmt.Fprintf(&text, "%s  %s: %s, at most %v\n", verdict, claim, rounded(value), limit)
	}
	compare := func(claim string, after, before row, limit float64) {
		if value, found := after.values[fairway]; found && before.values[fairway] > 0 {
			record(claim, value/before.values[fairway], limit)
		}
	}
	for _, c := range []struct {
		figure string
		limit  float64
	}{{"endpoint_cpu_ms", 1.5}, {"service_cpu_ms", 1.5}, {"ready_ms", growth}, {"idle_rss_mb", growth}, {"peak_rss_mb", growth}} {
		compare("growth of "+c.figure+" at ten times the Services", r.find(grownScenario, c.figure), r.find(baseScenario, c.figure), c.limit)
	}
	compareShapes := func(figure string, limit float64) {
		compare("growth of "+figure+" at ten times the shapes", r.find(grownShapesScenario, figure), r.find(shapesScenario, figure), limit)
	}
	compareShapes("connect_cpu_ms", 12)
	for _, phase := range []string{"endpoint", "service", "entry", "wildcard_rule", "policy", "source_route"} {
		compareShapes(phase+"_cpu_ms", 2)
	}
	compare("growth of endpoint_ms among hostile clients", r.find("hostile", hostilePhase+"_ms"), r.find("hostile", "endpoint_ms"), 2)
	if sent, found := r.find("churn", idlePhase+"_sent_kb").values[fairway]; found {
		record("kilobytes sent for a pod update that changes nothing", sent, 0)
	}
	besideIstiod := func(scenario, figure string, limit float64) {
		if ratio, found := r.find(scenario, figure).ratio(); found {
			record(figure+" of "+scenario+" over istiod's", ratio, limit)
		}
	}
	besideIstiod(ambientScenario, "reconnect_cpu_ms", 0.25)
	besideIstiod(ambientScenario, "connect_sent_kb", 1)
	for _, row := range r.rows {
		if count, found := row.values[fairway]; found && row.figure == routeErrors {
			record("errors before a new route's first 200, for "+row.scenario, count, 0)
		}
	}
	return text.String()
}
