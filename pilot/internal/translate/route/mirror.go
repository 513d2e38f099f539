package route

import (
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"
	networking "istio.io/api/networking/v1alpha3"
)

func mirrors(rule *networking.HTTPRoute, c Context) []*routev3.RouteAction_RequestMirrorPolicy {
	all := rule.GetMirrors()
	if rule.GetMirror() != nil {
		all = []*networking.HTTPMirrorPolicy{{Destination: rule.GetMirror(), Percentage: rule.GetMirrorPercentage()}}
	}
	var policies []*routev3.RouteAction_RequestMirrorPolicy
	for _, mirror := range all {
		percent := 100.0
		if mirror.GetPercentage() != nil {
			percent = mirror.GetPercentage().GetValue()
		}
		if percent == 0 {
			continue
		}
		policies = append(policies, &routev3.RouteAction_RequestMirrorPolicy{
			Cluster:                       c.Destination(mirror.GetDestination()).Cluster,
			RuntimeFraction:               &corev3.RuntimeFractionalPercent{DefaultValue: fraction(percent)},
			TraceSampled:                  wrapperspb.Bool(false),
			DisableShadowHostSuffixAppend: true,
		})
	}
	return policies
}
