package manifests

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// A counter with labels is in no scrape until its first event, so the names are taken from the source.
// The install test has a real Prometheus run the queries.
func TestDashboardAndAlertsNameRealMetrics(t *testing.T) {
	declared := map[string]bool{}
	declaration := regexp.MustCompile(`"(fairway_[a-z_]+)"`)
	for _, folder := range []string{"../pilot", "../xds", "../internal"} {
		harness.Must(t, filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			for _, match := range declaration.FindAllSubmatch(source, -1) {
				declared[string(match[1])] = true
			}
			return err
		}))
	}
	for _, file := range []string{"fairway/files/alerts.yaml", "fairway/files/dashboard.json"} {
		text, err := os.ReadFile(file)
		harness.Must(t, err)
		names := regexp.MustCompile(`fairway_\w+`).FindAllString(string(text), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, name := range names {
			if !declared[strings.TrimSuffix(name, "_bucket")] {
				t.Errorf("%s names %s, which no program has", file, name)
			}
		}
	}
}

func TestMonitoringObjectsAreOptionalAndLabelled(t *testing.T) {
	const only = "--show-only=templates/monitoring.yaml"
	if rendered, err := template(t, only); err == nil {
		t.Errorf("without being asked, the chart has:\n%s", rendered)
	}
	rendered, err := template(t, only, "--set=monitoring.podMonitors=true,monitoring.alerts=true,monitoring.dashboard=true,monitoring.labels.release=ours")
	harness.Must(t, err)
	dashboard, err := os.ReadFile("fairway/files/dashboard.json")
	harness.Must(t, err)

	var kinds []string
	for document := range strings.SplitSeq(strings.TrimPrefix(rendered, "---\n"), "\n---\n") {
		var object struct {
			Kind     string
			Metadata struct{ Labels map[string]string }
			Spec     struct{ Groups []struct{ Name string } }
			Data     map[string]string
		}
		harness.Must(t, yaml.Unmarshal([]byte(document), &object))
		kinds = append(kinds, object.Kind)
		switch labels := object.Metadata.Labels; {
		case labels["release"] != "ours":
			t.Errorf("the %s has the labels %v", object.Kind, labels)
		case object.Kind == "PrometheusRule" && len(object.Spec.Groups) == 0:
			t.Error("the PrometheusRule has no rules")
		case object.Kind == "ConfigMap" && (labels["grafana_dashboard"] != "1" || object.Data["fairway.json"] != string(dashboard)):
			t.Errorf("Grafana would not find the dashboard in:\n%s", document)
		}
	}
	if got, want := strings.Join(kinds, " "), "ConfigMap PodMonitor PodMonitor PrometheusRule"; got != want {
		t.Errorf("the chart has %s, want %s", got, want)
	}
}
