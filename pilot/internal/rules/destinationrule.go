package rules

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/types/known/wrapperspb"
	networking "istio.io/api/networking/v1alpha3"
)

const maxServerNameBytes = 255 // TLS's

const refusesConnections = "connections under this policy are refused"

func destinationRule(rule *DestinationRule, f field) bool {
	dr := rule.Spec
	dr.Host = f.at("host").host(dr.Host)
	f.at("trafficPolicy").trafficPolicy(dr.TrafficPolicy)
	f.at("exportTo").exportTo(dr.ExportTo)
	f.at("workloadSelector.matchLabels").labels(dr.WorkloadSelector.GetMatchLabels())
	named := map[string]bool{}
	for i, subset := range dr.Subsets {
		at := f.at("subsets").item(i)
		at.at("name").dnsLabel(subset.Name)
		if named[subset.Name] {
			at.at("name").repeats(subset.Name)
		}
		named[subset.Name] = true
		at.at("labels").labels(subset.Labels)
		at.at("trafficPolicy").trafficPolicy(subset.TrafficPolicy)
	}
	return f.servable()
}

func (f field) trafficPolicy(policy *networking.TrafficPolicy) {
	if policy == nil {
		return
	}
	f.upstreamSettings(policy)
	for i, ofPort := range policy.PortLevelSettings {
		at := f.at("portLevelSettings").item(i)
		at.at("port.number").port(ofPort.Port.GetNumber())
		at.upstreamSettings(ofPort)
	}
	f.at("retryBudget.percent").percent(policy.RetryBudget.GetPercent().GetValue())
	f.at("tunnel").ignored(policy.Tunnel != nil)
	f.at("proxyProtocol").ignored(policy.ProxyProtocol != nil)
}

// upstreamSettings are what a traffic policy and one for a single port have in common.
type upstreamSettings interface {
	GetLoadBalancer() *networking.LoadBalancerSettings
	GetConnectionPool() *networking.ConnectionPoolSettings
	GetOutlierDetection() *networking.OutlierDetection
	GetTls() *networking.ClientTLSSettings
}

func (f field) upstreamSettings(s upstreamSettings) {
	f.at("loadBalancer").loadBalancer(s.GetLoadBalancer())
	f.at("connectionPool").connectionPool(s.GetConnectionPool())
	f.at("outlierDetection").outlierDetection(s.GetOutlierDetection())
	f.at("tls").clientTLS(s.GetTls())
}

func (f field) connectionPool(pool *networking.ConnectionPoolSettings) {
	tcp, http := pool.GetTcp(), pool.GetHttp()
	f.at("tcp.maxConnections").count(tcp.GetMaxConnections())
	f.at("tcp.connectTimeout").interval(tcp.GetConnectTimeout())
	f.at("tcp.maxConnectionDuration").interval(tcp.GetMaxConnectionDuration())
	f.at("tcp.tcpKeepalive").keepalive(tcp.GetTcpKeepalive())
	f.at("http.http1MaxPendingRequests").count(http.GetHttp1MaxPendingRequests())
	f.at("http.http2MaxRequests").count(http.GetHttp2MaxRequests())
	f.at("http.maxRequestsPerConnection").count(http.GetMaxRequestsPerConnection())
	f.at("http.maxRetries").count(http.GetMaxRetries())
	f.at("http.maxConcurrentStreams").count(http.GetMaxConcurrentStreams())
	if ping := http.GetHttp2KeepAlive(); ping != nil {
		f = f.at("http.http2KeepAlive")
		if ping.Interval == nil || ping.Timeout == nil {
			f.invalid("", "is incomplete", "set both interval and timeout")
		}
		f.at("interval").interval(ping.Interval)
		f.at("timeout").interval(ping.Timeout)
	}
}

// keepalive applies Linux's limits. Envoy accepts more, and then fails every connection.
func (f field) keepalive(k *networking.ConnectionPoolSettings_TCPSettings_TcpKeepalive) {
	const maxProbes, maxSeconds = 127, 32767
	within(f.at("probes"), k.GetProbes(), 0, maxProbes)
	f.at("time").atMost(int(k.GetTime().GetSeconds()), maxSeconds, "seconds")
	f.at("interval").atMost(int(k.GetInterval().GetSeconds()), maxSeconds, "seconds")
}

func (f field) outlierDetection(outliers *networking.OutlierDetection) {
	if outliers == nil {
		return
	}
	f.at("interval").interval(outliers.Interval)
	f.at("baseEjectionTime").interval(outliers.BaseEjectionTime)
	f.at("maxEjectionPercent").percent(float64(outliers.MaxEjectionPercent))
	f.at("minHealthPercent").percent(float64(outliers.MinHealthPercent))
	f.at("failurePercentageThreshold").percent(float64(outliers.FailurePercentageThreshold.GetValue()))
	gatewayErrors := outliers.ConsecutiveErrors //nolint:staticcheck // deprecated, but still written
	f.at("consecutiveErrors").count(gatewayErrors)
	if gatewayErrors > 0 && outliers.ConsecutiveGatewayErrors == nil {
		outliers.ConsecutiveGatewayErrors = wrapperspb.UInt32(uint32(gatewayErrors))
	}
	for i, status := range outliers.OutlierDetectionHttpErrorCodes {
		within(f.at("outlierDetectionHttpErrorCodes").item(i), status, 100, 599)
	}
}

// clientTLS leaves CredentialName set for either kind of Secret: it is what closes the cluster.
func (f field) clientTLS(tls *networking.ClientTLSSettings) {
	if tls == nil {
		return
	}
	f.at("credentialName").secretName(tls.CredentialName)
	f.at("caCertCredentialName").secretName(tls.CaCertCredentialName)
	tls.CredentialName = cmp.Or(tls.CredentialName, tls.CaCertCredentialName)
	if tls.Mode == networking.ClientTLSSettings_MUTUAL && tls.CredentialName == "" && (tls.ClientCertificate == "" || tls.PrivateKey == "") {
		f.invalid("", "mode MUTUAL has no certificate to present", "set both clientCertificate and privateKey")
	}
	f.at("clientCertificate").certificatePath(tls.ClientCertificate)
	f.at("privateKey").certificatePath(tls.PrivateKey)
	f.at("caCertificates").certificatePath(tls.CaCertificates)
	if tls.CaCrl != "" {
		f.at("caCrl").unsupported(tls.CaCrl, refusesConnections, "remove it, and trust only issuers that have revoked nothing")
	}
	if f.at("sni").atMost(len(tls.Sni), maxServerNameBytes, "bytes") {
		f.at("sni").urlPart(tls.Sni)
	}
	for i, name := range tls.SubjectAltNames {
		if name == "" {
			f.at("subjectAltNames").item(i).invalid("", "is empty", "write a name that the server's certificate has")
		}
	}
}

func (f field) secretName(name string) {
	if name != "" {
		f.unsupported(name, refusesConnections, "mount the Secret in the sidecar and name its files")
	}
}

func (f field) certificatePath(path string) {
	f.headerText(path)
	if strings.Contains(path, "~") {
		f.invalid(path, "has a '~', which separates paths in the name of a secret", "use a path without one")
	}
}
