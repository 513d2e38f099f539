package virtualservice

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/spelling"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

var retryConditions = []string{
	"5xx", "gateway-error", "reset", "reset-before-request", "connect-failure", "envoy-ratelimited", "retriable-4xx",
	"refused-stream", "retriable-status-codes", "retriable-headers", "http3-post-connect-failure",
	"cancelled", "deadline-exceeded", "internal", "resource-exhausted", "unavailable",
}

func checkRetries(f validate.Field, retry *networking.HTTPRetry) {
	if retry == nil {
		return
	}
	f.At("attempts").Count(retry.Attempts)
	f.At("perTryTimeout").Interval(retry.PerTryTimeout)
	f.At("backoff").Interval(retry.Backoff)
	if retry.Attempts == 0 && (retry.RetryOn != "" || retry.PerTryTimeout != nil || retry.Backoff != nil) {
		f.At("attempts").Warn("0", "turns retries off, so the other settings have no effect", "set the number of retries")
	}
	for _, condition := range splitConditions(retry.RetryOn) {
		if status, err := strconv.ParseUint(condition, 10, 32); err == nil {
			validate.Within(f.At("retryOn"), status, 100, 599)
		} else if !slices.Contains(retryConditions, condition) {
			f.At("retryOn").Invalid(condition, "not a retry condition or a status", spelling.Remedy(condition, retryConditions))
		}
	}
}

func checkFault(f validate.Field, fault *networking.HTTPFaultInjection) {
	if fault != nil && fault.Delay == nil && fault.Abort == nil {
		f.Invalid("", "is empty", "set delay or abort")
	}
	if fault.GetDelay() != nil {
		checkDelay(f.At("delay"), fault.Delay)
	}
	if fault.GetAbort() != nil {
		checkAbort(f.At("abort"), fault.Abort)
	}
}

func checkDelay(f validate.Field, delay *networking.HTTPFaultInjection_Delay) {
	if delay.HttpDelayType == nil {
		f.At("fixedDelay").Missing("say how long to wait, such as 5s")
	}
	f.At("fixedDelay").Interval(delay.GetFixedDelay())
	f.At("exponentialDelay").Ignored(delay.GetExponentialDelay() != nil)
	f.At("percentage.value").Percent(delay.Percentage.GetValue())
	if delay.Percentage == nil {
		delay.Percentage = &networking.Percent{Value: float64(delay.Percent)} //nolint:staticcheck // deprecated, but still written
		f.At("percent").Percent(delay.Percentage.Value)
	}
}

func checkAbort(f validate.Field, abort *networking.HTTPFaultInjection_Abort) {
	f.At("percentage.value").Percent(abort.Percentage.GetValue())
	switch status := abort.ErrorType.(type) {
	case *networking.HTTPFaultInjection_Abort_HttpStatus:
		validate.Within(f.At("httpStatus"), status.HttpStatus, 200, 599)
	case *networking.HTTPFaultInjection_Abort_GrpcStatus:
		if _, known := code.Code_value[status.GrpcStatus]; !known {
			f.At("grpcStatus").Invalid(status.GrpcStatus, "not a gRPC status",
				spelling.Remedy(status.GrpcStatus, slices.Sorted(maps.Keys(code.Code_value))))
		}
	case *networking.HTTPFaultInjection_Abort_Http2Error:
		f.At("http2Error").Ignored(true)
	default:
		f.Invalid("", "has no status", "set httpStatus or grpcStatus")
	}
}

// splitConditions splits a retry policy's retryOn.
func splitConditions(retryOn string) []string {
	return strings.FieldsFunc(retryOn, func(r rune) bool { return r == ',' || r == ' ' })
}

func compileRetry(in *networking.HTTPRetry) routemodel.Retry {
	retry := routemodel.DefaultRetry()
	if in == nil {
		return retry
	}
	if in.GetAttempts() == 0 {
		return routemodel.Retry{}
	}
	retry.Attempts, retry.OtherLocalities = uint32(in.GetAttempts()), in.GetRetryRemoteLocalities().GetValue()
	retry.PerTryTimeout, retry.Backoff = duration(in.GetPerTryTimeout()), duration(in.GetBackoff())
	if explicit := in.GetRetryIgnorePreviousHosts(); explicit != nil {
		retry.OtherHosts = new(explicit.GetValue())
	}
	conditions := splitConditions(in.GetRetryOn())
	if len(conditions) > 0 {
		retry.On = nil
	}
	for _, condition := range conditions {
		if status, err := strconv.ParseUint(condition, 10, 32); err == nil { // Istio allows these among Envoy's names
			retry.Statuses = append(retry.Statuses, uint32(status))
			condition = routemodel.OnStatuses
		}
		if !slices.Contains(retry.On, condition) {
			retry.On = append(retry.On, condition)
		}
	}
	return retry
}

func compileFault(in *networking.HTTPFaultInjection) *routemodel.Fault {
	if in == nil {
		return nil
	}
	fault := &routemodel.Fault{
		Delay: duration(in.GetDelay().GetFixedDelay()), DelayPercent: in.GetDelay().GetPercentage().GetValue(),
		HTTPStatus: uint32(in.GetAbort().GetHttpStatus()), AbortPercent: in.GetAbort().GetPercentage().GetValue(),
	}
	if name := in.GetAbort().GetGrpcStatus(); name != "" {
		fault.GRPCStatus = new(uint32(code.Code_value[name]))
	}
	return fault
}
