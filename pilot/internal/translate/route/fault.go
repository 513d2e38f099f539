package route

import (
	"math"

	commonfaultv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/fault/v3"
	faultv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/fault/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/genproto/googleapis/rpc/code"
	networking "istio.io/api/networking/v1alpha3"
)

func fault(in *networking.HTTPFaultInjection) *faultv3.HTTPFault {
	out := new(faultv3.HTTPFault)
	if delay := in.GetDelay(); delay.GetFixedDelay() != nil {
		out.Delay = &commonfaultv3.FaultDelay{
			FaultDelaySecifier: &commonfaultv3.FaultDelay_FixedDelay{FixedDelay: delay.GetFixedDelay()},
			Percentage:         fraction(delay.GetPercentage().GetValue()),
		}
	}
	abort := &faultv3.FaultAbort{Percentage: fraction(in.GetAbort().GetPercentage().GetValue())}
	switch status := in.GetAbort().GetErrorType().(type) {
	case *networking.HTTPFaultInjection_Abort_HttpStatus:
		abort.ErrorType = &faultv3.FaultAbort_HttpStatus{HttpStatus: uint32(status.HttpStatus)}
		out.Abort = abort
	case *networking.HTTPFaultInjection_Abort_GrpcStatus:
		abort.ErrorType = &faultv3.FaultAbort_GrpcStatus{GrpcStatus: uint32(code.Code_value[status.GrpcStatus])}
		out.Abort = abort
	}
	return out
}

func fraction(percent float64) *typev3.FractionalPercent {
	const millionthsPerPercent = 10_000
	return &typev3.FractionalPercent{
		Numerator:   uint32(math.Round(percent * millionthsPerPercent)),
		Denominator: typev3.FractionalPercent_MILLION,
	}
}
