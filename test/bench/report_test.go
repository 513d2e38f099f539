package bench

import (
	"encoding/xml"
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func sampleReport() *report {
	var r report
	r.add(baseScenario, "service_cpu_ms", fairway, 2)
	r.add(baseScenario, "service_cpu_ms", istiod, 100)
	r.add(grownScenario, "service_cpu_ms", fairway, 4)
	r.add(grownScenario, "service_cpu_ms", istiod, 16)
	r.add("churn", idlePhase+"_sent_kb", fairway, 0)
	return &r
}

func TestTableHasARatioWhereBothWereMeasured(t *testing.T) {
	const want = `| Scenario | Figure             | Fairway | istiod | Ratio |
| ---      | ---                | ---:    | ---:   | ---:  |
| scoped   | service_cpu_ms     | 2.00    | 100    | 0.020 |
| tenfold  | service_cpu_ms     | 4.00    | 16.0   | 0.250 |
| churn    | annotation_sent_kb | 0       |        |       |
`
	if got := sampleReport().table(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestVerdictsCoverOnlyWhatWasRun(t *testing.T) {
	const want = `MISSED  growth of service_cpu_ms at ten times the Services: 2.00, at most 1.5
holds   kilobytes sent for a pod update that changes nothing: 0, at most 0
`
	if got := sampleReport().verdicts(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestPlottedBarsAreInProportion(t *testing.T) {
	type rect struct {
		Width string `xml:"width,attr"`
	}
	var svg struct {
		Rects []rect `xml:"rect"`
	}
	harness.Must(t, xml.Unmarshal([]byte(sampleReport().plot()), &svg))
	if bars := svg.Rects[3:]; !slices.Equal(bars, []rect{{"95"}, {"380"}}) { // after the background and the legend
		t.Errorf("bars = %v, want one a quarter as long as the other", bars)
	}
}
