package telemetry

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/wrapperspb"
	telemetryv1 "istio.io/api/telemetry/v1alpha1"

	"github.com/fairway-mesh/fairway/pilot/internal/intern"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// Tracing says how a proxy traces requests. The zero Tracing does not.
type Tracing struct {
	Provider *meshconfig.Provider
	Sampling float64 // in percent
	Tags     intern.List[meshconfig.SpanTag]
	// ServiceName is empty if the proxy knows its own.
	ServiceName string

	IgnoreRequestID bool // for sampling
	NoPropagation   bool

	ownSampling, istioTags bool // for [Tracing.Of] to settle
}

func resolveTracing(config *meshconfig.Config, levels []*Object, side Side) Tracing {
	t := Tracing{Provider: config.Tracing.Tracer, Sampling: config.Tracing.Sampling, Tags: intern.Of(config.Tracing.Tags), ownSampling: true}
	if names := config.DefaultProviders.Traces; len(names) > 0 {
		t.Provider = config.Provider(names[0])
	}
	disabled, noIstioTags := wrapperspb.Bool(false), config.Tracing.NoIstioTags
	for _, level := range levels {
		for _, r := range level.Spec.Tracing {
			if !side.matches(r.GetMatch().GetMode()) {
				continue
			}
			if namesProviders(r) {
				t.Provider = config.Provider(r.Providers[0].GetName())
			}
			if percent := r.GetRandomSamplingPercentage(); percent != nil {
				t.Sampling, t.ownSampling = percent.GetValue(), false
			}
			if len(r.GetCustomTags()) > 0 {
				t.Tags = spanTags(r.GetCustomTags())
			}
			if use := r.GetUseRequestIdForTraceSampling(); use != nil {
				t.IgnoreRequestID = !use.GetValue()
			}
			if enable := r.GetEnableIstioTags(); enable != nil {
				noIstioTags = !enable.GetValue()
			}
			if disable := r.GetDisableContextPropagation(); disable != nil {
				t.NoPropagation = disable.GetValue()
			}
			disabled = cmp.Or(r.GetDisableSpanReporting(), disabled)
		}
	}
	if disabled.GetValue() || !t.Provider.Takes(meshconfig.Traces) {
		return Tracing{}
	}
	t.istioTags = !noIstioTags
	return t
}

// Of completes the settings for one proxy. Those whose environment names them stay equal, and go on
// sharing their listeners.
func (t Tracing) Of(node *proxy.Node, config *meshconfig.Config) Tracing {
	if t.ownSampling && node.Tracing.Sampling != nil {
		t.Sampling = *node.Tracing.Sampling
	}
	if t.Provider != nil && t.Provider.OTelTracer != nil && !node.Tracing.InEnvironment {
		t.ServiceName = node.ServiceName()
	}
	if t.istioTags {
		custom := t.Tags.Slice()
		standard := slices.DeleteFunc(istioTags(node, config), func(tag meshconfig.SpanTag) bool {
			return slices.ContainsFunc(custom, func(own meshconfig.SpanTag) bool { return own.Name == tag.Name })
		})
		t.Tags = intern.Of(append(standard, custom...))
	}
	t.ownSampling, t.istioTags = false, false
	return t
}

func istioTags(node *proxy.Node, config *meshconfig.Config) []meshconfig.SpanTag {
	const unknown = "unknown"
	tag := func(name, variable, value string) meshconfig.SpanTag {
		if variable != "" && node.Tracing.InEnvironment {
			return meshconfig.SpanTag{Name: name, Source: meshconfig.FromEnvironment, Value: variable, Default: unknown}
		}
		return meshconfig.SpanTag{Name: name, Source: meshconfig.FromLiteral, Value: cmp.Or(value, unknown)}
	}
	return []meshconfig.SpanTag{
		tag("istio.canonical_revision", proxy.CanonicalRevisionEnv, node.CanonicalRevision()),
		tag("istio.canonical_service", proxy.CanonicalServiceEnv, node.CanonicalService()),
		tag("istio.cluster_id", "", node.Cluster),
		tag("istio.mesh_id", "", cmp.Or(config.Tracing.MeshID, config.TrustDomain)),
		tag("istio.namespace", proxy.NamespaceEnv, node.Namespace),
	}
}

func spanTags(written map[string]*telemetryv1.Tracing_CustomTag) intern.List[meshconfig.SpanTag] {
	var tags []meshconfig.SpanTag
	for _, name := range slices.Sorted(maps.Keys(written)) {
		tags = append(tags, spanTag(name, written[name]))
	}
	return intern.Of(tags)
}

func spanTag(name string, written *telemetryv1.Tracing_CustomTag) meshconfig.SpanTag {
	tag := meshconfig.SpanTag{Name: name}
	switch source := written.GetType().(type) {
	case *telemetryv1.Tracing_CustomTag_Literal:
		tag.Source, tag.Value = meshconfig.FromLiteral, source.Literal.GetValue()
	case *telemetryv1.Tracing_CustomTag_Environment:
		tag.Source, tag.Value, tag.Default = meshconfig.FromEnvironment, source.Environment.GetName(), source.Environment.GetDefaultValue()
	case *telemetryv1.Tracing_CustomTag_Header:
		tag.Source, tag.Value, tag.Default = meshconfig.FromHeader, source.Header.GetName(), source.Header.GetDefaultValue()
	case *telemetryv1.Tracing_CustomTag_Formatter:
		tag.Source, tag.Value = meshconfig.FromFormat, source.Formatter.GetValue()
	}
	return tag
}
