package telemetry

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	telemetryv1 "istio.io/api/telemetry/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

// Metrics say how a proxy departs from the standard metrics. The zero Metrics has them all as they are.
type Metrics struct {
	Disabled  bool
	Overrides intern.List[MetricOverride] // at most one for a metric, in the order of their numbers
}

// A Metric is one of the standard ones, and never ALL_METRICS.
type Metric = telemetryv1.MetricSelector_IstioMetric

// A MetricOverride is all that the levels say about one metric.
type MetricOverride struct {
	Metric   Metric
	Disabled bool
	Tags     intern.List[TagOverride] // by name
}

// A TagOverride adds, replaces or removes a label.
type TagOverride struct {
	Name   string
	Remove bool
	Value  string // a CEL expression
}

// Of returns what is said about one metric.
func (m Metrics) Of(metric Metric) MetricOverride {
	for override := range m.Overrides.All() {
		if override.Metric == metric {
			return override
		}
	}
	return MetricOverride{Metric: metric}
}

var toString = regexp.MustCompile(`^string\(([\w.]+)\)$`)

// Expression returns the value as a log format can hold it: on one line, and without a conversion of
// the whole to a string, which Envoy lacks as a function but makes by itself.
func (t TagOverride) Expression() string {
	return toString.ReplaceAllString(strings.TrimSpace(strings.NewReplacer("\n", " ", "\r", " ").Replace(t.Value)), "$1")
}

// standardMetrics has them by the names that customMetric may also give.
var standardMetrics = map[string]Metric{
	"requests_total":                telemetryv1.MetricSelector_REQUEST_COUNT,
	"request_duration_milliseconds": telemetryv1.MetricSelector_REQUEST_DURATION,
	"request_bytes":                 telemetryv1.MetricSelector_REQUEST_SIZE,
	"response_bytes":                telemetryv1.MetricSelector_RESPONSE_SIZE,
	"tcp_connections_opened_total":  telemetryv1.MetricSelector_TCP_OPENED_CONNECTIONS,
	"tcp_connections_closed_total":  telemetryv1.MetricSelector_TCP_CLOSED_CONNECTIONS,
	"tcp_sent_bytes_total":          telemetryv1.MetricSelector_TCP_SENT_BYTES,
	"tcp_received_bytes_total":      telemetryv1.MetricSelector_TCP_RECEIVED_BYTES,
	"request_messages_total":        telemetryv1.MetricSelector_GRPC_REQUEST_MESSAGES,
	"response_messages_total":       telemetryv1.MetricSelector_GRPC_RESPONSE_MESSAGES,
}

var allMetrics = slices.Sorted(maps.Values(standardMetrics))

func selectedMetrics(match *telemetryv1.MetricSelector) []Metric {
	if custom, isCustom := match.GetMetricMatch().(*telemetryv1.MetricSelector_CustomMetric); isCustom {
		if metric, found := standardMetrics[custom.CustomMetric]; found {
			return []Metric{metric}
		}
		return nil
	}
	if match.GetMetric() == telemetryv1.MetricSelector_ALL_METRICS {
		return allMetrics
	}
	return []Metric{match.GetMetric()}
}

// resolveMetrics applies every override in order. A rule that names no provider has those of the last that did.
func resolveMetrics(config *meshconfig.Config, levels []*Object, side Side) (m Metrics) {
	exported := len(providersNamed(config, config.DefaultProviders.Metrics, meshconfig.Metrics)) > 0
	overrides := metricOverrides{map[Metric]bool{}, map[Metric]map[string]TagOverride{}}
	for _, level := range levels {
		for _, r := range level.Spec.Metrics {
			if namesProviders(r) {
				exported = len(providersOf(config, r, meshconfig.Metrics)) > 0
			}
			if !exported {
				continue
			}
			for _, override := range r.GetOverrides() {
				if side.matches(override.GetMatch().GetMode()) {
					overrides.add(override)
				}
			}
		}
	}
	if !exported || !slices.ContainsFunc(allMetrics, func(metric Metric) bool { return !overrides.disabled[metric] }) {
		return Metrics{Disabled: true}
	}
	m.Overrides = overrides.list()
	return m
}

type metricOverrides struct {
	disabled map[Metric]bool
	tags     map[Metric]map[string]TagOverride
}

func (o metricOverrides) add(override *telemetryv1.MetricsOverrides) {
	for _, metric := range selectedMetrics(override.GetMatch()) {
		if disabled := override.GetDisabled(); disabled != nil {
			o.disabled[metric] = disabled.GetValue()
		}
		for name, tag := range override.GetTagOverrides() {
			if o.tags[metric] == nil {
				o.tags[metric] = map[string]TagOverride{}
			}
			o.tags[metric][name] = TagOverride{name, tag.GetOperation() == telemetryv1.MetricsOverrides_TagOverride_REMOVE, tag.GetValue()}
		}
	}
}

func (o metricOverrides) list() intern.List[MetricOverride] {
	var list []MetricOverride
	for _, metric := range allMetrics {
		var tags []TagOverride
		for _, name := range slices.Sorted(maps.Keys(o.tags[metric])) {
			tags = append(tags, o.tags[metric][name])
		}
		if o.disabled[metric] {
			list = append(list, MetricOverride{Metric: metric, Disabled: true})
		} else if len(tags) > 0 {
			list = append(list, MetricOverride{Metric: metric, Tags: intern.Of(tags)})
		}
	}
	return intern.Of(list)
}
