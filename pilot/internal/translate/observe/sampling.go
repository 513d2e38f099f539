package observe

import (
	"math"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	hcmv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	uuidv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/request_id/uuid/v3"
	samplersv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/tracers/opentelemetry/samplers/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/config/telemetry"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

// sampler follows the caller's decision, and samples a percentage of the traces that begin here.
func sampler(percent float64) *corev3.TypedExtensionConfig {
	ratio := &corev3.TypedExtensionConfig{
		Name: "envoy.tracers.opentelemetry.samplers.trace_id_ratio_based",
		TypedConfig: typed.Any(&samplersv3.TraceIdRatioBasedSamplerConfig{SamplingPercentage: &typev3.FractionalPercent{
			Numerator: uint32(math.Round(percent * 1e4)), Denominator: typev3.FractionalPercent_MILLION,
		}}),
	}
	return &corev3.TypedExtensionConfig{
		Name: "envoy.tracers.opentelemetry.samplers.parent_based", TypedConfig: typed.Any(&samplersv3.ParentBasedSamplerConfig{WrappedSampler: ratio}),
	}
}

// requestID returns nil if the connection manager is to sample by x-request-id. Otherwise it lets every
// request through to the tracer. OpenTelemetry's needs that: it drops what the manager has not sampled,
// even if the caller has, which would cut traces short.
func requestID(t telemetry.Tracing) *hcmv3.RequestIDExtension {
	if t.Provider.Zipkin != nil && !t.IgnoreRequestID {
		return nil
	}
	return &hcmv3.RequestIDExtension{TypedConfig: typed.Any(&uuidv3.UuidRequestIdConfig{UseRequestIdForTraceSampling: wrapperspb.Bool(false)})}
}
