package install_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

// The first job is the usual one for annotated pods. The second stands for the chart's PodMonitor.
const prometheusConfig = `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%[1]q]
scrape_configs:
  - job_name: pods
    kubernetes_sd_configs: [{role: pod, kubeconfig_file: %[2]q}]
    relabel_configs:
      - {action: keep, source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_scrape], regex: "true"}
      - {source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_path], regex: (.+), target_label: __metrics_path__}
      - {source_labels: [__meta_kubernetes_pod_ip, __meta_kubernetes_pod_annotation_prometheus_io_port], separator: ":", target_label: __address__}
  - job_name: monitor
    scrape_interval: 5s
    metrics_path: /stats/prometheus
    kubernetes_sd_configs: [{role: pod, kubeconfig_file: %[2]q}]
    relabel_configs: %[3]s
    metric_relabel_configs: [{action: keep, source_labels: [__name__], regex: testapp_info}]
`

// A prometheus is the URL of a real one's API.
type prometheus string

func (c cluster) startPrometheus(t *testing.T) prometheus {
	t.Helper()
	address, alerts := harness.Loopback(harness.FreePort(t)), filepath.Join(harness.Root(t), "manifests/fairway/files/alerts.yaml")
	harness.Start(t, harness.Command{Path: harness.Program(t, "prometheus"), Args: []string{
		"--config.file=" + harness.WriteFile(t, "prometheus.yaml", fmt.Sprintf(prometheusConfig, alerts, c.Kubeconfig, c.monitorRelabelings(t))),
		"--storage.tsdb.path=" + t.TempDir(), "--web.listen-address=" + address,
	}})
	return prometheus("http://" + address + "/api/v1/")
}

// monitorRelabelings returns those of the chart's PodMonitor for proxies, as the operator would write them.
func (c cluster) monitorRelabelings(t *testing.T) string {
	t.Helper()
	rendered := c.Helm(t, "template", "manifests/fairway", "--kube-version=1.34.0", "--show-only=templates/monitoring.yaml", "--set=monitoring.podMonitors=true")
	var monitor struct {
		Spec struct {
			PodMetricsEndpoints []struct{ Relabelings json.RawMessage }
		}
	}
	harness.Must(t, yaml.Unmarshal([]byte(rendered[strings.LastIndex(rendered, "---\n"):]), &monitor))
	return strings.NewReplacer("sourceLabels", "source_labels", "targetLabel", "target_label").Replace(string(monitor.Spec.PodMetricsEndpoints[0].Relabelings))
}

// query returns the value of each series in an answer.
func (p prometheus) query(promQL string) (values []float64, err error) {
	body, err := harness.Get(string(p) + "query?query=" + url.QueryEscape(promQL))
	if err != nil {
		return nil, err
	}
	var answer struct {
		Data struct {
			Result []struct{ Value [2]json.RawMessage }
		}
	}
	if err := json.Unmarshal([]byte(body), &answer); err != nil {
		return nil, err
	}
	for _, series := range answer.Data.Result {
		value, err := strconv.ParseFloat(strings.Trim(string(series.Value[1]), `"`), 64)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// awaitBetween waits for a query to give one value within bounds.
func (p prometheus) awaitBetween(t *testing.T, least, most float64, promQL string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s to be from %v to %v", promQL, least, most), func() error {
		values, err := p.query(promQL)
		if err != nil {
			return err
		}
		if len(values) == 1 && values[0] >= least && values[0] <= most {
			t.Logf("%.4g = %s", values[0], promQL)
			return nil
		}
		return fmt.Errorf("it is %v", values)
	})
}

func (p prometheus) await(t *testing.T, want float64, promQL string) {
	t.Helper()
	p.awaitBetween(t, want, want, promQL)
}
