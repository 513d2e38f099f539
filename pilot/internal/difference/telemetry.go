package difference

import (
	"slices"

	telemetryv1 "istio.io/api/telemetry/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/telemetry"
)

func traces(_ *Mesh, o *telemetry.Object) bool {
	return slices.ContainsFunc(o.Spec.GetTracing(), func(t *telemetryv1.Tracing) bool { return !t.GetDisableSpanReporting().GetValue() })
}

func tracesByDefault(m *Mesh) []Place {
	if config := m.Store.Config; config.Tracing.Tracer == nil && len(config.DefaultProviders.Traces) == 0 {
		return nil
	}
	return everyMesh(m)
}

func adjustsInheritedLogs(_ *Mesh, o *telemetry.Object) bool {
	return slices.ContainsFunc(o.Spec.GetAccessLogging(), func(l *telemetryv1.AccessLogging) bool {
		return len(l.GetProviders()) == 0 && (l.GetFilter() != nil || l.GetDisabled().GetValue())
	})
}
