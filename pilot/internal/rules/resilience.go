package rules

import (
	"maps"
	"slices"
	"strconv"

	"google.golang.org/genproto/googleapis/rpc/code"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/spelling"
)

var retryConditions = []string{
	"5xx", "gateway-error", "reset", "reset-before-request", "connect-failure", "envoy-ratelimited", "retriable-4xx",
	"refused-stream", "retriable-status-codes", "retriable-headers", "http3-post-connect-failure",
	"cancelled", "deadline-exceeded", "internal", "resource-exhausted", "unavailable",
}

func (f field) retries(retry *networking.HTTPRetry) {
	if retry == nil {
		return
	}
	f.at("attempts").count(retry.Attempts)
	f.at("perTryTimeout").interval(retry.PerTryTimeout)
	f.at("backoff").interval(retry.Backoff)
	if retry.Attempts == 0 && (retry.RetryOn != "" || retry.PerTryTimeout != nil || retry.Backoff != nil) {
		f.at("attempts").warn("0", "turns retries off, so the other settings have no effect", "set the number of retries")
	}
	for _, condition := range RetryConditions(retry.RetryOn) {
		if status, err := strconv.ParseUint(condition, 10, 32); err == nil {
			within(f.at("retryOn"), status, 100, 599)
		} else if !slices.Contains(retryConditions, condition) {
			f.at("retryOn").invalid(condition, "not a retry condition or a status", spelling.Remedy(condition, retryConditions))
		}
	}
}

func (f field) fault(fault *networking.HTTPFaultInjection) {
	if fault != nil && fault.Delay == nil && fault.Abort == nil {
		f.invalid("", "is empty", "set delay or abort")
	}
	if fault.GetDelay() != nil {
		f.at("delay").delay(fault.Delay)
	}
	if fault.GetAbort() != nil {
		f.at("abort").abort(fault.Abort)
	}
}

func (f field) delay(delay *networking.HTTPFaultInjection_Delay) {
	if delay.HttpDelayType == nil {
		f.at("fixedDelay").missing("say how long to wait, such as 5s")
	}
	f.at("fixedDelay").interval(delay.GetFixedDelay())
	f.at("exponentialDelay").ignored(delay.GetExponentialDelay() != nil)
	f.at("percentage.value").percent(delay.Percentage.GetValue())
	if delay.Percentage == nil {
		delay.Percentage = &networking.Percent{Value: float64(delay.Percent)} //nolint:staticcheck // deprecated, but still written
		f.at("percent").percent(delay.Percentage.Value)
	}
}

func (f field) abort(abort *networking.HTTPFaultInjection_Abort) {
	f.at("percentage.value").percent(abort.Percentage.GetValue())
	switch status := abort.ErrorType.(type) {
	case *networking.HTTPFaultInjection_Abort_HttpStatus:
		within(f.at("httpStatus"), status.HttpStatus, 200, 599)
	case *networking.HTTPFaultInjection_Abort_GrpcStatus:
		if _, known := code.Code_value[status.GrpcStatus]; !known {
			f.at("grpcStatus").invalid(status.GrpcStatus, "not a gRPC status",
				spelling.Remedy(status.GrpcStatus, slices.Sorted(maps.Keys(code.Code_value))))
		}
	case *networking.HTTPFaultInjection_Abort_Http2Error:
		f.at("http2Error").ignored(true)
	default:
		f.invalid("", "has no status", "set httpStatus or grpcStatus")
	}
}
