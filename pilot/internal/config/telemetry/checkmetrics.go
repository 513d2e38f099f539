package telemetry

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	telemetryv1 "istio.io/api/telemetry/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

var (
	labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)
	// istioAttribute finds those that only Istio's own filters provide.
	istioAttribute = regexp.MustCompile(`\b(upstream_peer|downstream_peer|istio_[a-zA-Z]+|wasm\.\w+)\b`)
	// operatorEnd is where Envoy takes an operator of a log format to end.
	operatorEnd = regexp.MustCompile(`\)(:\d+)?%`)
)

func checkMetrics(f validate.Field, metrics *telemetryv1.Metrics) {
	f.At("reportingInterval").Interval(metrics.GetReportingInterval())
	if interval := metrics.GetReportingInterval(); interval != nil {
		f.At("reportingInterval").Unsupported(interval.AsDuration().String(), "a connection's bytes are counted when it closes", "remove it")
	}
	for i, override := range metrics.GetOverrides() {
		at := f.At("overrides").Item(i)
		selected := selectedMetrics(override.GetMatch())
		if len(selected) == 1 && countsMessages(selected[0]) && !override.GetDisabled().GetValue() {
			at.At("match").Unsupported(selected[0].String(), "stock Envoy cannot count gRPC messages", "remove this override")
		}
		if len(selected) == 0 {
			at.At("match.customMetric").Unsupported(override.GetMatch().GetCustomMetric(), "this override has no effect", "match one of the standard metrics")
		}
		for _, name := range slices.Sorted(maps.Keys(override.GetTagOverrides())) {
			checkTagOverride(at.At("tagOverrides").At(name), name, override.TagOverrides[name])
		}
	}
}

func countsMessages(m Metric) bool {
	return m == telemetryv1.MetricSelector_GRPC_REQUEST_MESSAGES || m == telemetryv1.MetricSelector_GRPC_RESPONSE_MESSAGES
}

func checkTagOverride(f validate.Field, name string, tag *telemetryv1.MetricsOverrides_TagOverride) {
	if !labelName.MatchString(name) {
		f.Invalid(name, "not a label's name", "use letters, digits and '_'")
	} else if name == "le" || strings.HasPrefix(name, "__") {
		f.Invalid(name, "a label that Prometheus reserves", "choose another name")
	}
	switch remove := tag.GetOperation() == telemetryv1.MetricsOverrides_TagOverride_REMOVE; {
	case remove && tag.GetValue() != "":
		f.At("value").ClashesWith("the operation REMOVE")
	case remove:
	case tag.GetValue() == "":
		f.At("value").Missing("write a CEL expression, such as request.method")
	default:
		checkTagValue(f.At("value"), TagOverride{Value: tag.GetValue()}.Expression())
	}
}

func checkTagValue(f validate.Field, expression string) {
	checkExpression(f, expression)
	if end := operatorEnd.FindString(expression); end != "" {
		f.Invalid(expression, "Envoy would take "+end+" for its end", "put a space before the %")
	}
	if attribute := istioAttribute.FindString(expression); attribute != "" {
		f.Unsupported(expression, "stock Envoy has no "+attribute+", so the label is unknown", "use Envoy's attributes, or the standard labels")
	}
}
