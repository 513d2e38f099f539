package observe

import (
	"cmp"

	tracev3 "github.com/envoyproxy/go-control-plane/envoy/config/trace/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	tagv3 "github.com/envoyproxy/go-control-plane/envoy/type/tracing/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/config/telemetry"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// spanName takes the place of Envoy's own, which is "ingress" for every request that a server gets.
const spanName = "%REQ(:METHOD)% %REQ(:AUTHORITY)%"

func tracer(mesh *meshconfig.Config, t telemetry.Tracing, side telemetry.Side) *hcmv3.HttpConnectionManager_Tracing {
	built := &hcmv3.HttpConnectionManager_Tracing{Operation: spanName, NoContextPropagation: t.NoPropagation}
	if side == telemetry.Gateway || side == telemetry.Waypoint { // it is a hop of its own: a server to its client, and a client to its backend
		built.SpawnUpstreamSpan = wrapperspb.Bool(true)
	}
	var export meshconfig.Export
	if p := t.Provider; p.Zipkin != nil {
		built.Provider, export = driver("envoy.tracers.zipkin", zipkin(p.Zipkin, p.Service)), p.Zipkin.Export
		built.RandomSampling = &typev3.Percent{Value: t.Sampling}
	} else {
		built.Provider, export = driver("envoy.tracers.opentelemetry", openTelemetry(t)), p.OTelTracer.Export
	}
	if length := cmp.Or(export.MaxTagLength, mesh.Tracing.MaxTagLength); length > 0 {
		built.MaxPathTagLength = wrapperspb.UInt32(length)
	}
	for tag := range t.Tags.All() {
		built.CustomTags = append(built.CustomTags, customTag(tag))
	}
	return built
}

func driver(name string, config proto.Message) *tracev3.Tracing_Http {
	return &tracev3.Tracing_Http{Name: name, ConfigType: &tracev3.Tracing_Http_TypedConfig{TypedConfig: typed.Any(config)}}
}

func openTelemetry(t telemetry.Tracing) *tracev3.OpenTelemetryConfig {
	p, service := t.Provider.OTelTracer, t.Provider.Service
	config := &tracev3.OpenTelemetryConfig{ServiceName: t.ServiceName, ResourceDetectors: fromEnvironment, Sampler: sampler(t.Sampling)}
	if service.GRPC {
		config.GrpcService = grpcService(service, p.Export)
	} else {
		config.HttpService = httpService(service, p.Export)
	}
	return config
}

func zipkin(p *meshconfig.Zipkin, service meshconfig.ProviderService) *tracev3.ZipkinConfig {
	config := &tracev3.ZipkinConfig{
		CollectorService: httpService(service, p.Export), CollectorEndpointVersion: tracev3.ZipkinConfig_HTTP_JSON,
		TraceId_128Bit: !p.ShortTraceIDs, SharedSpanContext: wrapperspb.Bool(false),
	}
	if p.W3C {
		config.TraceContextOption = tracev3.ZipkinConfig_USE_B3_WITH_W3C_PROPAGATION
	}
	return config
}

func customTag(tag meshconfig.SpanTag) *tagv3.CustomTag {
	built := &tagv3.CustomTag{Tag: tag.Name}
	switch tag.Source {
	case meshconfig.FromEnvironment:
		built.Type = &tagv3.CustomTag_Environment_{Environment: &tagv3.CustomTag_Environment{Name: tag.Value, DefaultValue: tag.Default}}
	case meshconfig.FromHeader:
		built.Type = &tagv3.CustomTag_RequestHeader{RequestHeader: &tagv3.CustomTag_Header{Name: tag.Value, DefaultValue: tag.Default}}
	case meshconfig.FromFormat:
		built.Type = &tagv3.CustomTag_Value{Value: tag.Value}
	default:
		built.Type = &tagv3.CustomTag_Literal_{Literal: &tagv3.CustomTag_Literal{Value: tag.Value}}
	}
	return built
}
