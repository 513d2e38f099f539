package inject

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/agent/scrape"
)

const (
	scrapeAnnotation  = "prometheus.io/scrape"
	portAnnotation    = "prometheus.io/port"
	pathAnnotation    = "prometheus.io/path"
	schemeAnnotation  = "prometheus.io/scheme"
	mergeAnnotation   = "prometheus.istio.io/merge-metrics"
	targetsAnnotation = "prometheus.istio.io/scrape-targets"
)

// replacedAnnotations are those that tell the agent, and no longer Prometheus, about the application.
var replacedAnnotations = []string{scrapeAnnotation, portAnnotation, pathAnnotation, targetsAnnotation}

// mergeMetrics has Prometheus scrape the agent, and the agent scrape the application, whose own port
// may now demand mutual TLS. A pod whose scrape the agent cannot take over keeps it, with a warning.
func (in *injection) mergeMetrics() {
	if !in.wantsMerge() {
		return
	}
	targets, err := in.scrapeTargets()
	if err != nil {
		in.warn("Prometheus is not pointed at the proxy's metrics: %v", err)
		return
	}
	for _, target := range targets {
		in.args = append(in.args, "--scrape="+literal(target.String()))
	}
	in.merged = true
}

func (in *injection) wantsMerge() bool {
	if scraped, err := strconv.ParseBool(in.scrapeSetting(scrapeAnnotation)); err == nil && !scraped {
		return false
	}
	if in.proxyless || in.scrapeSetting(portAnnotation) == strconv.Itoa(capture.AgentPort) {
		return false
	}
	if text, set := in.meta.Annotations[mergeAnnotation]; set {
		merge, err := parseBool(text)
		if err == nil {
			return merge
		}
		in.warn("annotation %s has no effect: %v", mergeAnnotation, err)
	}
	return !in.NoPrometheusMerge
}

func (in *injection) scrapeTargets() (targets []scrape.Target, err error) {
	if scheme := in.scrapeSetting(schemeAnnotation); scheme != "" && scheme != "http" {
		return nil, fmt.Errorf("annotation %s is %.20q, and the agent speaks only http", schemeAnnotation, scheme)
	}
	from, texts := targetsAnnotation, strings.FieldsFunc(in.scrapeSetting(targetsAnnotation), func(r rune) bool { return r == ',' || r == ' ' })
	port, path := in.scrapeSetting(portAnnotation), in.scrapeSetting(pathAnnotation)
	if len(texts) == 0 && in.scrapeSetting(scrapeAnnotation)+port+path != "" {
		from, texts = portAnnotation, []string{cmp.Or(port, "80") + ":" + path}
	}
	for _, text := range texts {
		target, err := scrape.ParseTarget(text)
		if err != nil {
			return nil, fmt.Errorf("annotation %s: %w", from, err)
		}
		if !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets, nil
}

var punctuation = regexp.MustCompile(`[^a-zA-Z0-9]`)

// sameToPrometheus reports whether two annotations become the same label, as prometheus.io/port and prometheus_io_port do.
func sameToPrometheus(a, b string) bool {
	return len(a) == len(b) && punctuation.ReplaceAllString(a, "_") == punctuation.ReplaceAllString(b, "_")
}

func (in *injection) scrapeSetting(annotation string) string {
	for _, name := range slices.Sorted(maps.Keys(in.meta.Annotations)) {
		if sameToPrometheus(name, annotation) {
			return in.meta.Annotations[name]
		}
	}
	return ""
}

// pointAtAgent edits a pod's annotations.
func pointAtAgent(annotations map[string]string) {
	maps.DeleteFunc(annotations, func(name, _ string) bool {
		return slices.ContainsFunc(replacedAnnotations, func(replaced string) bool { return sameToPrometheus(name, replaced) })
	})
	annotations[scrapeAnnotation], annotations[portAnnotation], annotations[pathAnnotation] = "true", strconv.Itoa(capture.AgentPort), scrape.Path
}
