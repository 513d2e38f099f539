package telemetry

import (
	"maps"
	"regexp"
	"slices"

	telemetryv1 "istio.io/api/telemetry/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

var labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

func checkMetrics(f validate.Field, metrics *telemetryv1.Metrics) {
	f.At("reportingInterval").Interval(metrics.GetReportingInterval())
	for i, override := range metrics.GetOverrides() {
		at := f.At("overrides").Item(i)
		if len(selectedMetrics(override.GetMatch())) == 0 {
			at.At("match.customMetric").Unsupported(override.GetMatch().GetCustomMetric(), "this override has no effect", "match one of the standard metrics")
		}
		for _, name := range slices.Sorted(maps.Keys(override.GetTagOverrides())) {
			checkTagOverride(at.At("tagOverrides").At(name), name, override.TagOverrides[name])
		}
	}
}

func checkTagOverride(f validate.Field, name string, tag *telemetryv1.MetricsOverrides_TagOverride) {
	if !labelName.MatchString(name) {
		f.Invalid(name, "not a label's name", "use letters, digits and '_'")
	}
	switch remove := tag.GetOperation() == telemetryv1.MetricsOverrides_TagOverride_REMOVE; {
	case remove && tag.GetValue() != "":
		f.At("value").ClashesWith("the operation REMOVE")
	case remove:
	case tag.GetValue() == "":
		f.At("value").Missing("write a CEL expression, such as request.method")
	default:
		checkExpression(f.At("value"), tag.GetValue())
	}
}
