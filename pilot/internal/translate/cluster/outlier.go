package cluster

import (
	"slices"
	"strconv"
	"strings"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	matcherv3 "github.com/envoyproxy/go-control-plane/envoy/config/common/matcher/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	httpv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/fairway-mesh/fairway/pilot/internal/translate/typed"
)

func (p Spec) outlierDetection() *clusterv3.OutlierDetection {
	in := p.outliers
	if in == nil {
		return nil
	}
	out := &clusterv3.OutlierDetection{
		Interval:                       p.Allowance.Interval(in),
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
	if in.GetFailurePercentageThreshold().GetValue() > 0 {
		// By default the check needs five endpoints, and Envoy ejects none of fewer than ten.
		out.FailurePercentageMinimumHosts = wrapperspb.UInt32(2)
		if out.GetMaxEjectionPercent() == nil {
			out.AlwaysEjectOneHost = wrapperspb.Bool(true)
		}
	}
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

func errorStatuses(codes []uint32) *httpv3.HttpProtocolOptions_OutlierDetection {
	if len(codes) == 0 {
		return nil
	}
	var alternatives []string
	for _, code := range slices.Compact(slices.Sorted(slices.Values(codes))) {
		alternatives = append(alternatives, strconv.Itoa(int(code)))
	}
	status := typed.Header(":status", typed.Regex(strings.Join(alternatives, "|")))
	return &httpv3.HttpProtocolOptions_OutlierDetection{ErrorMatcher: &matcherv3.MatchPredicate{
		Rule: &matcherv3.MatchPredicate_HttpResponseHeadersMatch{
			HttpResponseHeadersMatch: &matcherv3.HttpHeadersMatch{Headers: []*routev3.HeaderMatcher{status}},
		},
	}}
}
