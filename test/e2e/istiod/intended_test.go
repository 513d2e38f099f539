package istiod

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// A report is one of the differences that `fairway check` lists.
type report struct {
	ID       string `json:"id"`
	Hostname string `json:"hostname"`
}

func check(t *testing.T, fairway *harness.Discovery) []report {
	t.Helper()
	text, err := harness.Get("http://" + fairway.Address(t, "monitoringAddr") + "/debug/fairway/check")
	harness.Must(t, err)
	var findings struct {
		Differences []report `json:"differences"`
	}
	harness.Must(t, json.Unmarshal([]byte(text), &findings))
	return findings.Differences
}

// explanation returns the row of the table that accounts for a difference, if check has reported it
// for one of the hosts concerned or for no host in particular. An inbound port belongs to no one host.
func explanation(d difference, reported []report) string {
	for _, r := range reported {
		concerned := r.Hostname == "" || d.probe.inbound || slices.Contains(d.hosts, r.Hostname)
		if shows := symptoms[r.ID]; shows != nil && concerned && shows(d) {
			return r.ID
		}
	}
	return ""
}
