package route

import (
	"math"

	commonfaultv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/fault/v3"
	faultv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/fault/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"

	"github.com/fairway-mesh/fairway/pilot/internal/routemodel"
)

func fault(in *routemodel.Fault) *faultv3.HTTPFault {
	out := new(faultv3.HTTPFault)
	if in.Delay != 0 {
		out.Delay = &commonfaultv3.FaultDelay{
			FaultDelaySecifier: &commonfaultv3.FaultDelay_FixedDelay{FixedDelay: optional(in.Delay)},
			Percentage:         fraction(in.DelayPercent),
		}
	}
	switch {
	case in.GRPCStatus != nil:
		out.Abort = &faultv3.FaultAbort{ErrorType: &faultv3.FaultAbort_GrpcStatus{GrpcStatus: *in.GRPCStatus}, Percentage: fraction(in.AbortPercent)}
	case in.HTTPStatus != 0:
		out.Abort = &faultv3.FaultAbort{ErrorType: &faultv3.FaultAbort_HttpStatus{HttpStatus: in.HTTPStatus}, Percentage: fraction(in.AbortPercent)}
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
