package observe

import (
	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/config/accesslog/v3"
	filev3 "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/file/v3"
	celv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/filters/cel/v3"
	otelv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/open_telemetry/v3"
	otlp "go.opentelemetry.io/proto/otlp/common/v1"
	"google.golang.org/protobuf/proto"

	"github.com/fairway-mesh/fairway/pilot/internal/config/telemetry"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

func accessLog(log telemetry.AccessLog) (built *accesslogv3.AccessLog) {
	if p := log.Provider; p.FileLog != nil {
		built = logger("envoy.access_loggers.file", fileLog(p.FileLog))
	} else {
		built = logger("envoy.access_loggers.open_telemetry", otelLog(p.OTelLog, p.Service))
	}
	if log.Filter != "" {
		built.Filter = &accesslogv3.AccessLogFilter{FilterSpecifier: &accesslogv3.AccessLogFilter_ExtensionFilter{ExtensionFilter: &accesslogv3.ExtensionFilter{
			Name:       "envoy.access_loggers.extension_filters.cel",
			ConfigType: &accesslogv3.ExtensionFilter_TypedConfig{TypedConfig: typed.Any(&celv3.ExpressionFilter{Expression: log.Filter})},
		}}}
	}
	return built
}

func logger(name string, config proto.Message) *accesslogv3.AccessLog {
	return &accesslogv3.AccessLog{Name: name, ConfigType: &accesslogv3.AccessLog_TypedConfig{TypedConfig: typed.Any(config)}}
}

func fileLog(log *meshconfig.FileLog) *filev3.FileAccessLog {
	format := typed.TextFormat(logText(log.Format) + "\n")
	if log.Encoding == meshconfig.EncodingJSON {
		format = logObject(log.Format)
	}
	format.OmitEmptyValues = log.OmitEmpty
	return &filev3.FileAccessLog{Path: log.Path, AccessLogFormat: &filev3.FileAccessLog_LogFormat{LogFormat: format}}
}

// otelLog keeps Envoy's own resource attributes, which name the proxy even without an agent.
func otelLog(log *meshconfig.OTelLog, service meshconfig.ProviderService) *otelv3.OpenTelemetryAccessLogConfig {
	text := func(format string) *otlp.AnyValue {
		return &otlp.AnyValue{Value: &otlp.AnyValue_StringValue{StringValue: format}}
	}
	config := &otelv3.OpenTelemetryAccessLogConfig{
		LogName: log.Name, GrpcService: grpcService(service, meshconfig.Export{}), ResourceDetectors: fromEnvironment,
		Body: text(logText(log.Body)), Attributes: new(otlp.KeyValueList),
	}
	for _, attribute := range log.Attributes {
		config.Attributes.Values = append(config.Attributes.Values, &otlp.KeyValue{Key: attribute.Name, Value: text(attribute.Value)})
	}
	return config
}
