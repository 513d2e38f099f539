package difference

import (
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"
	security "istio.io/api/security/v1beta1"

	"github.com/fairway-mesh/fairway/pilot/internal/config/authzpolicy"
	"github.com/fairway-mesh/fairway/pilot/internal/config/destinationrule"
	"github.com/fairway-mesh/fairway/pilot/internal/config/peerauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/config/sidecarscope"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
)

// A policy is the traffic policy of a rule, of a subset or of a port.
type policy interface {
	GetLoadBalancer() *networking.LoadBalancerSettings
	GetConnectionPool() *networking.ConnectionPoolSettings
	GetOutlierDetection() *networking.OutlierDetection
	GetTls() *networking.ClientTLSSettings
}

func trafficPolicies(o *destinationrule.Object) []*networking.TrafficPolicy {
	all := []*networking.TrafficPolicy{o.Spec.GetTrafficPolicy()}
	for _, subset := range o.Spec.GetSubsets() {
		all = append(all, subset.GetTrafficPolicy())
	}
	return all
}

// policies finds the DestinationRules that have some policy, at any level.
func policies(touched func(policy) bool) finder {
	return objects(func(_ *Mesh, o *destinationrule.Object) bool {
		return slices.ContainsFunc(trafficPolicies(o), func(p *networking.TrafficPolicy) bool {
			return touched(p) || slices.ContainsFunc(p.GetPortLevelSettings(), func(own *networking.TrafficPolicy_PortTrafficPolicy) bool { return touched(own) })
		})
	})
}

func passesThrough(p policy) bool {
	return p.GetLoadBalancer().GetSimple() == networking.LoadBalancerSettings_PASSTHROUGH
}

func hashes(p policy) bool { return p.GetLoadBalancer().GetConsistentHash() != nil }

func detectsOutliers(p policy) bool { return p.GetOutlierDetection() != nil }

func ejectsByPercentage(p policy) bool {
	return p.GetOutlierDetection().GetFailurePercentageThreshold() != nil
}

func setsHTTP2(p policy) bool {
	http := p.GetConnectionPool().GetHttp()
	return http.GetH2UpgradePolicy() == networking.ConnectionPoolSettings_HTTPSettings_UPGRADE || http.GetMaxConcurrentStreams() > 0 || http.GetHttp2KeepAlive() != nil
}

func limitsTCP(p policy) bool {
	tcp := p.GetConnectionPool().GetTcp()
	return tcp.GetIdleTimeout() != nil || tcp.GetMaxConnectionDuration() != nil
}

func originatesTLSWithoutNames(p policy) bool {
	tls := p.GetTls()
	originates := tls.GetMode() == networking.ClientTLSSettings_SIMPLE || tls.GetMode() == networking.ClientTLSSettings_MUTUAL
	return originates && (tls.GetSni() == "" || len(tls.GetSubjectAltNames()) == 0)
}

func hasRetryBudget(_ *Mesh, o *destinationrule.Object) bool {
	return slices.ContainsFunc(trafficPolicies(o), func(p *networking.TrafficPolicy) bool { return p.GetRetryBudget() != nil })
}

func selectsClients(_ *Mesh, o *destinationrule.Object) bool {
	return o.Spec.GetWorkloadSelector() != nil
}

// exportedOtherwise finds the DestinationRules beside which another for the host is exported otherwise.
var exportedOtherwise = objects(func(m *Mesh, o *destinationrule.Object) bool {
	beside := configstore.ForHost[destinationrule.Spec](m.Store.Host(m.Ctx, o.Spec.GetHost()), o.Namespace)
	return slices.ContainsFunc(beside, func(other configstore.Match[destinationrule.Spec]) bool {
		return other.Spec.GetHost() == o.Spec.GetHost() && !slices.Equal(other.Spec.GetExportTo(), o.Spec.GetExportTo())
	})
})

func limitsInboundTCP(_ *Mesh, o *sidecarscope.Object) bool {
	return o.Spec.GetInboundConnectionPool().GetTcp().GetIdleTimeout() != nil ||
		slices.ContainsFunc(o.Spec.GetIngress(), func(l *networking.IstioIngressListener) bool {
			return l.GetConnectionPool().GetTcp().GetIdleTimeout() != nil
		})
}

func namesEgressPorts(_ *Mesh, o *sidecarscope.Object) bool {
	return slices.ContainsFunc(o.Spec.GetEgress(), func(l *networking.IstioEgressListener) bool {
		return l.GetPort() != nil || l.GetBind() != "" || l.GetCaptureMode() == networking.CaptureMode_NONE
	})
}

func testsHeaderPresence(_ *Mesh, o *authzpolicy.Object) bool {
	return slices.ContainsFunc(o.Spec.GetRules(), func(rule *security.Rule) bool {
		return slices.ContainsFunc(rule.GetWhen(), func(c *security.Condition) bool {
			return strings.HasPrefix(c.GetKey(), "request.headers[") && slices.Contains(slices.Concat(c.GetValues(), c.GetNotValues()), "*")
		})
	})
}

func dropsTLSOnAPort(_ *Mesh, o *destinationrule.Object) bool {
	all := trafficPolicies(o)
	return slices.ContainsFunc(all, func(p *networking.TrafficPolicy) bool { return p.GetTls() != nil }) &&
		slices.ContainsFunc(all, func(p *networking.TrafficPolicy) bool {
			return slices.ContainsFunc(p.GetPortLevelSettings(), func(own *networking.TrafficPolicy_PortTrafficPolicy) bool { return own.GetTls() == nil })
		})
}

func overturnsNamespace(m *Mesh, o *peerauthn.Object) bool {
	if len(o.Spec.GetSelector().GetMatchLabels()) == 0 {
		return false
	}
	peers := peerauthn.In(m.Ctx, m.Store, o.Namespace)
	workload, off := peers.Under(o), peers.Under(nil).Mode == peerauthn.Disable
	return (workload.Mode == peerauthn.Disable) != off ||
		slices.ContainsFunc(workload.Exceptions(), func(port uint16) bool { return (workload.On(port) == peerauthn.Disable) != off })
}

// mayHideOwnPool finds the Sidecars that do not import all of their namespace, if any rule has a pool.
func mayHideOwnPool(m *Mesh) []Place {
	if len(policies(func(p policy) bool { return p.GetConnectionPool() != nil })(m)) == 0 {
		return nil
	}
	return objects(func(m *Mesh, o *sidecarscope.Object) bool {
		return !sidecarscope.ScopeOf(m.Ctx, m.Store, o, o.Namespace).Imports(o.Namespace, "*")
	})(m)
}
