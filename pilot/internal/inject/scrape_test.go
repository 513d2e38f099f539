package inject

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestPrometheusIsPointedAtTheAgent(t *testing.T) {
	for annotations, want := range map[string]struct {
		port, targets string
		warns         bool
	}{
		``:                             {port: "15020"},
		`prometheus.io/scrape: "true"`: {port: "15020", targets: "80:/metrics"},
		`prometheus_io_port: "9100", prometheus.io/path: "m?a=$(B)"`:                   {port: "15020", targets: "9100:/m?a=$$(B)"},
		`prometheus.io/port: "1", prometheus.istio.io/scrape-targets: "8080:/a, 9100"`: {port: "15020", targets: "8080:/a 9100:/metrics"},
		`prometheus.io/port: "9100", prometheus.io/scrape: "false"`:                    {port: "9100"},
		`prometheus.io/port: "9100", prometheus.istio.io/merge-metrics: "false"`:       {port: "9100"},
		`prometheus.io/port: "15020", prometheus.io/path: /stats/prometheus`:           {port: "15020"},
		`prometheus.io/port: "9100", prometheus.io/scheme: https`:                      {port: "9100", warns: true},
		`prometheus.io/port: "15000", prometheus.io/path: /config_dump`:                {port: "15000", warns: true},
		`prometheus.io/port: metrics`:                                                  {port: "metrics", warns: true},
	} {
		pod, result, err := run(t, settings(), "metadata: {annotations: {"+annotations+"}}\n"+plainSpec)
		must(t, err)
		var targets []string
		for _, arg := range pod.Spec.InitContainers[1].Args {
			if target, found := strings.CutPrefix(arg, "--scrape="); found {
				targets = append(targets, target)
			}
		}
		if pod.Annotations[portAnnotation] != want.port || !slices.Equal(targets, strings.Fields(want.targets)) || (result.Warnings != nil) != want.warns {
			t.Errorf("%s: annotations %v, targets %q, warnings %q", annotations, pod.Annotations, targets, result.Warnings)
		}
		if want.port == "15020" && (pod.Annotations[pathAnnotation] != "/stats/prometheus" || pod.Annotations["prometheus_io_port"] != "") {
			t.Errorf("%s: annotations %v", annotations, pod.Annotations)
		}
	}
}

func TestPodMayMergeWhereTheMeshDoesNot(t *testing.T) {
	s := settings()
	s.NoPrometheusMerge = true
	for text, want := range map[string]string{plainSpec: "", annotated(mergeAnnotation, "true"): "true"} {
		pod, _, err := run(t, s, text)
		if got := pod.Annotations[scrapeAnnotation]; err != nil || got != want {
			t.Errorf("%s: scrape is %q, error %v", text, got, err)
		}
	}
}

// forgetScrape removes what a copy of a pod, which is made for debugging, does not get back.
func forgetScrape(pod corev1.Pod) {
	for _, name := range replacedAnnotations {
		delete(pod.Annotations, name)
	}
}
