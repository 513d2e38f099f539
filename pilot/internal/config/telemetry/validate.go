package telemetry

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	telemetryv1 "istio.io/api/telemetry/v1alpha1"
	selectors "istio.io/api/type/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/logformat"
	"github.com/fairway-mesh/fairway/registry"
)

// maxSpecBytes is small because every filter chain of a proxy repeats the tags and filters.
const maxSpecBytes = 16 << 10

func checkSpec(f validate.Field) (Spec, bool) {
	spec := Spec{Telemetry: f.Spec.(*telemetryv1.Telemetry)}
	if !f.AtMost(proto.Size(spec.Telemetry), maxSpecBytes, "bytes") {
		return spec, false
	}
	f.At("selector.matchLabels").Labels(spec.GetSelector().GetMatchLabels())
	if spec.TargetRef != nil {
		spec.Targets = checkTarget(f.At("targetRef"), spec.TargetRef)
	}
	for i, ref := range spec.TargetRefs {
		spec.Targets = append(spec.Targets, checkTarget(f.At("targetRefs").Item(i), ref)...)
	}
	targeted := spec.TargetRef != nil || len(spec.TargetRefs) > 0
	if targeted && len(spec.GetSelector().GetMatchLabels()) > 0 {
		f.At("selector").ClashesWith("targetRefs")
	}
	for i, tracing := range spec.Tracing {
		checkTracing(f.At("tracing").Item(i), tracing)
	}
	for i, logging := range spec.AccessLogging {
		checkLogging(f.At("accessLogging").Item(i), logging)
	}
	for i, metrics := range spec.Metrics {
		checkProviderNames(f.At("metrics").Item(i), metrics.GetProviders())
		checkMetrics(f.At("metrics").Item(i), metrics)
	}
	// Without its selector or its targets, it would apply to the whole namespace.
	widened := targeted && len(spec.Targets) == 0 || slices.ContainsFunc(f.Unreadable, func(p registry.Problem) bool {
		return strings.HasPrefix(p.Field, "spec.selector.")
	})
	return spec, f.Servable() && !widened
}

// checkTarget returns the target, unless no proxy can be behind it.
func checkTarget(f validate.Field, ref *selectors.PolicyTargetReference) []configstore.Target {
	if !authzpolicy.IsTargetKind(ref.Kind) {
		f.Unsupported(ref.Kind+" "+ref.Name, "this target has no effect", authzpolicy.TargetRemedy)
		return nil
	}
	return []configstore.Target{authzpolicy.CheckTarget(f, ref)}
}

func checkProviderNames(f validate.Field, providers []*telemetryv1.ProviderRef) {
	for i, provider := range providers {
		if provider.GetName() == "" {
			f.At("providers").Item(i).At("name").Missing("name one of the mesh config's extensionProviders")
		}
	}
}

func checkTracing(f validate.Field, tracing *telemetryv1.Tracing) {
	checkProviderNames(f, tracing.GetProviders())
	if len(tracing.GetProviders()) > 1 {
		f.At("providers").Item(1).Unsupported(tracing.Providers[1].GetName(), "only the first provider gets spans", "name one, and let its collector pass them on")
	}
	f.At("randomSamplingPercentage").Percent(tracing.GetRandomSamplingPercentage().GetValue())
	for _, name := range slices.Sorted(maps.Keys(tracing.GetCustomTags())) {
		if fault := spanTag(name, tracing.CustomTags[name]).Check(); fault != nil {
			f.At("customTags").At(name).Invalid("", fault.Reason, fault.Remedy)
		}
	}
}

func checkLogging(f validate.Field, logging *telemetryv1.AccessLogging) {
	checkProviderNames(f, logging.GetProviders())
	if expression := logging.GetFilter().GetExpression(); expression != "" {
		checkExpression(f.At("filter.expression"), expression)
	}
}

func checkExpression(f validate.Field, expression string) {
	if fault := logformat.CheckCEL(expression); fault != nil {
		f.Invalid(expression, fault.Reason, fault.Remedy)
	}
}
