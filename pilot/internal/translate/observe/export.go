package observe

import (
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	detectorsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/tracers/opentelemetry/resource_detectors/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// fromEnvironment has Envoy take the attributes of its OTLP resource from OTEL_RESOURCE_ATTRIBUTES.
var fromEnvironment = []*corev3.TypedExtensionConfig{{
	Name: "envoy.tracers.opentelemetry.resource_detectors.environment", TypedConfig: typed.Any(&detectorsv3.EnvironmentResourceDetectorConfig{}),
}}

func grpcService(service meshconfig.ProviderService, export meshconfig.Export) *corev3.GrpcService {
	built := &corev3.GrpcService{TargetSpecifier: &corev3.GrpcService_EnvoyGrpc_{
		EnvoyGrpc: &corev3.GrpcService_EnvoyGrpc{ClusterName: service.Cluster(), Authority: service.Hostname},
	}}
	if export.Timeout > 0 {
		built.Timeout = durationpb.New(export.Timeout)
	}
	for _, header := range export.Headers {
		built.InitialMetadata = append(built.InitialMetadata, &corev3.HeaderValue{Key: header.Name, Value: header.Value})
	}
	return built
}

func httpService(service meshconfig.ProviderService, export meshconfig.Export) *corev3.HttpService {
	host := service.Hostname
	if service.ByDNS {
		host = service.Authority()
	}
	built := &corev3.HttpService{HttpUri: &corev3.HttpUri{
		Uri: "http://" + host + export.Path, Timeout: durationpb.New(export.Timeout), HttpUpstreamType: &corev3.HttpUri_Cluster{Cluster: service.Cluster()},
	}}
	for _, header := range export.Headers {
		built.RequestHeadersToAdd = append(built.RequestHeadersToAdd, &corev3.HeaderValueOption{
			Header: literalHeader(header), AppendAction: corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
		})
	}
	return built
}

// literalHeader keeps Envoy from reading the value as a format.
func literalHeader(header meshconfig.Pair) *corev3.HeaderValue {
	return &corev3.HeaderValue{Key: header.Name, Value: strings.ReplaceAll(header.Value, "%", "%%")}
}
