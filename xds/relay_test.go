package xds

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fairway-mesh/fairway/internal/xdsrelay"
)

func TestARelaysReportReplacesTheLastAndCountsOnlyWhatIsNew(t *testing.T) {
	w := &watch{typeURL: ClusterType}
	first := xdsrelay.Nack{Message: "no", Names: []string{"b", "a"}, At: time.Unix(1, 0)}
	second := xdsrelay.Nack{Message: "nor", Names: []string{"c"}, At: time.Unix(2, 0)}
	for _, step := range []struct {
		report xdsrelay.Report
		fresh  int
		names  []string
	}{{xdsrelay.Report{first}, 1, []string{"a", "b"}}, {xdsrelay.Report{first, second}, 1, []string{"a", "b", "c"}}, {xdsrelay.Report{second}, 0, []string{"c"}}} {
		fresh, err := w.takeReport(step.report.String())
		if err != nil || len(fresh) != step.fresh || !slices.Equal(w.rejection().Names, step.names) {
			t.Errorf("after %v: %d new, %+v, %v", step.report, len(fresh), w.rejection(), err)
		}
	}
	if _, err := w.takeReport(xdsrelay.Report{}.String()); err != nil || w.rejection() != nil {
		t.Errorf("after an empty report: %+v, %v", w.rejection(), err)
	}
}

func TestARelaysReportOnSecretsIsWithheld(t *testing.T) {
	w := &watch{typeURL: SecretType}
	if _, err := w.takeReport(xdsrelay.Report{{Message: "a key"}}.String()); err != nil || w.rejection().Message != withheldReason {
		t.Errorf("got %+v, %v", w.rejection(), err)
	}
}

func TestABadReportIsRefused(t *testing.T) {
	for text, want := range map[string]codes.Code{
		"no":                                  codes.InvalidArgument,
		strings.Repeat(" ", maxReportBytes+1): codes.ResourceExhausted,
		make(xdsrelay.Report, maxReportedNacks+1).String(): codes.ResourceExhausted,
	} {
		if _, err := new(watch).takeReport(text); status.Code(err) != want {
			t.Errorf("%.20q: got %v, want %v", text, err, want)
		}
	}
}
