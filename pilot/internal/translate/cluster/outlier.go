package cluster

import (
	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"
	networking "istio.io/api/networking/v1alpha3"
)

func outlierDetection(in *networking.OutlierDetection) *clusterv3.OutlierDetection {
	if in == nil {
		return nil
	}
	out := &clusterv3.OutlierDetection{
		Interval:                       in.GetInterval(),
		BaseEjectionTime:               in.GetBaseEjectionTime(),
		SplitExternalLocalOriginErrors: in.GetSplitExternalLocalOriginErrors(),
		// Envoy also ejects by success rate unless told not to, and no rule can ask for that.
		EnforcingSuccessRate:            wrapperspb.UInt32(0),
		EnforcingLocalOriginSuccessRate: wrapperspb.UInt32(0),
	}
	if percent := in.GetMaxEjectionPercent(); percent > 0 {
		out.MaxEjectionPercent = wrapperspb.UInt32(uint32(percent))
	}
	out.Consecutive_5Xx, out.EnforcingConsecutive_5Xx = threshold(in.GetConsecutive_5XxErrors())
	out.ConsecutiveGatewayFailure, out.EnforcingConsecutiveGatewayFailure = threshold(in.GetConsecutiveGatewayErrors())
	out.ConsecutiveLocalOriginFailure, out.EnforcingConsecutiveLocalOriginFailure = threshold(in.GetConsecutiveLocalOriginFailures())
	out.FailurePercentageThreshold, out.EnforcingFailurePercentage = threshold(in.GetFailurePercentageThreshold())
	return out
}

// threshold returns a check's threshold and how often to enforce it: a zero turns the check off.
func threshold(in *wrapperspb.UInt32Value) (value, enforcing *wrapperspb.UInt32Value) {
	switch {
	case in == nil:
		return nil, nil
	case in.GetValue() == 0:
		return in, in
	}
	return in, wrapperspb.UInt32(100)
}
