package telemetry

import (
	"fmt"
	"slices"

	telemetryv1 "istio.io/api/telemetry/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

func check(checker *configstore.Checker, o *Object) {
	root := checker.Config.RootNamespace
	// At admission the object is not stored, or an earlier version of it is.
	winner := configstore.NamespaceDefault[Spec](checker.Ctx, checker.Store, o.Namespace)
	if !o.Attachment().Selective() && winner != nil && winner.Name != o.Name {
		checker.Warn("spec", "", "has no effect: the older "+winner.Ref.String()+" is for the same namespace", "join the two into one")
	}
	if o.Namespace != root && targetsClass(o) {
		checker.Warn("spec.targetRefs", gatewaystate.KindGatewayClass, "applies only to the Gateways of the Telemetry's own namespace",
			"put it in "+root+" to cover the whole class")
	}
	for i, metrics := range o.Spec.Metrics {
		checkProviders(checker, o, fmt.Sprintf("spec.metrics[%d]", i), metrics.GetProviders(), meshconfig.Metrics)
	}
	for i, logging := range o.Spec.AccessLogging {
		checkProviders(checker, o, fmt.Sprintf("spec.accessLogging[%d]", i), logging.GetProviders(), meshconfig.AccessLogs)
	}
	for i, tracing := range o.Spec.Tracing {
		checkProviders(checker, o, fmt.Sprintf("spec.tracing[%d]", i), tracing.GetProviders(), meshconfig.Traces)
	}
	levels := levelsUpTo(checker, o)
	checkInheritsProviders(checker, o, levels)
	if len(o.Spec.Tracing) > 0 && slices.ContainsFunc([]Side{Client, Server}, func(side Side) bool {
		t := resolveTracing(checker.Config, levels, side)
		return t.IgnoreRequestID && t.Provider.Zipkin != nil && t.Sampling < 100
	}) {
		checker.Warn("spec.tracing", "", "Envoy samples for Zipkin only by the request ID, so every request is traced",
			"remove useRequestIdForTraceSampling, or use an opentelemetry provider")
	}
}

// levelsUpTo returns the objects that o overrides for all of its workloads, and then o.
func levelsUpTo(checker *configstore.Checker, o *Object) (levels []*Object) {
	for _, namespace := range slices.Compact([]string{checker.Config.RootNamespace, o.Namespace}) {
		wider := configstore.NamespaceDefault[Spec](checker.Ctx, checker.Store, namespace)
		if wider != nil && (wider.Namespace != o.Namespace || wider.Name != o.Name) {
			levels = append(levels, wider)
		}
	}
	return append(levels, o)
}

func targetsClass(o *Object) bool {
	return slices.ContainsFunc(o.Spec.Targets, func(t configstore.Target) bool { return t.Kind == gatewaystate.KindGatewayClass })
}

func checkProviders(checker *configstore.Checker, o *Object, path string, refs []*telemetryv1.ProviderRef, signal meshconfig.Signal) {
	for i, ref := range refs {
		field, name := fmt.Sprintf("%s.providers[%d].name", path, i), ref.GetName()
		if problem, found := checker.Config.CheckProvider(name, signal); found {
			problem.Field = field
			checker.Report(problem)
		} else if reason, remedy := checker.ProviderFault(checker.Ctx, checker.Config.Provider(name), o.Namespace); reason != "" {
			checker.Warn(field, name, reason+", so its "+string(signal)+" are lost", remedy)
		}
	}
}

// checkInheritsProviders reports an object that asks for logs or traces, and has nowhere to send them.
func checkInheritsProviders(checker *configstore.Checker, o *Object, levels []*Object) {
	config := checker.Config
	logged, traced := config.AccessLog != nil || len(config.DefaultProviders.AccessLogs) > 0, config.Tracing.Tracer != nil || len(config.DefaultProviders.Traces) > 0
	for _, level := range levels {
		logged = logged || slices.ContainsFunc(level.Spec.AccessLogging, namesProviders)
		traced = traced || slices.ContainsFunc(level.Spec.Tracing, namesProviders)
	}
	const reason = "names no provider, and inherits none from its namespace or the mesh"
	if !logged && slices.ContainsFunc(o.Spec.AccessLogging, func(l *telemetryv1.AccessLogging) bool { return !l.GetDisabled().GetValue() }) {
		checker.Warn("spec.accessLogging", "", reason, "add providers: [{name: envoy}] to log to standard output")
	}
	if !traced && slices.ContainsFunc(o.Spec.Tracing, func(t *telemetryv1.Tracing) bool { return !t.GetDisableSpanReporting().GetValue() }) {
		checker.Warn("spec.tracing", "", reason, "name one of the mesh config's extensionProviders")
	}
}

// A rule is an item of a Telemetry's metrics, accessLogging or tracing.
type rule interface {
	GetProviders() []*telemetryv1.ProviderRef
}

func namesProviders[R rule](r R) bool { return len(r.GetProviders()) > 0 }
