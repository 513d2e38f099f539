package destinationrule

import (
	"strings"

	"google.golang.org/protobuf/types/known/wrapperspb"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
)

const (
	maxServerNameBytes = 255 // TLS's
	// maxAltNamesBytes bounds what each cluster of a rule repeats, in every proxy that imports its host.
	maxAltNamesBytes = 16 << 10
	maxAltNames      = 256
)

const refusesConnections = "connections under this policy are refused"

func checkSpec(f validate.Field) (Spec, bool) {
	dr := f.Spec.(Spec)
	dr.Host = f.At("host").Host(dr.Host)
	checkTrafficPolicy(f.At("trafficPolicy"), dr.TrafficPolicy)
	f.At("exportTo").ExportTo(dr.ExportTo)
	f.At("workloadSelector.matchLabels").Labels(dr.WorkloadSelector.GetMatchLabels())
	named := map[string]bool{}
	for i, subset := range dr.Subsets {
		at := f.At("subsets").Item(i)
		at.At("name").DNSLabel(subset.Name)
		if named[subset.Name] {
			at.At("name").Repeats(subset.Name)
		}
		named[subset.Name] = true
		at.At("labels").Labels(subset.Labels)
		checkTrafficPolicy(at.At("trafficPolicy"), subset.TrafficPolicy)
	}
	return dr, f.Servable()
}

func checkTrafficPolicy(f validate.Field, policy *networking.TrafficPolicy) {
	if policy == nil {
		return
	}
	checkUpstreamSettings(f, policy)
	for i, ofPort := range policy.PortLevelSettings {
		at := f.At("portLevelSettings").Item(i)
		at.At("port.number").Port(ofPort.Port.GetNumber())
		checkUpstreamSettings(at, ofPort)
	}
	f.At("retryBudget.percent").Percent(policy.RetryBudget.GetPercent().GetValue())
	f.At("tunnel").Ignored(policy.Tunnel != nil)
	f.At("proxyProtocol").Ignored(policy.ProxyProtocol != nil)
}

// upstreamSettings are what a traffic policy and one for a single port have in common.
type upstreamSettings interface {
	GetLoadBalancer() *networking.LoadBalancerSettings
	GetConnectionPool() *networking.ConnectionPoolSettings
	GetOutlierDetection() *networking.OutlierDetection
	GetTls() *networking.ClientTLSSettings
}

func checkUpstreamSettings(f validate.Field, s upstreamSettings) {
	checkLoadBalancer(f.At("loadBalancer"), s.GetLoadBalancer())
	CheckConnectionPool(f.At("connectionPool"), s.GetConnectionPool())
	checkOutlierDetection(f.At("outlierDetection"), s.GetOutlierDetection())
	checkClientTLS(f.At("tls"), s.GetTls())
}

// CheckConnectionPool checks the settings of a connection pool, which a Sidecar has too.
func CheckConnectionPool(f validate.Field, pool *networking.ConnectionPoolSettings) {
	tcp, http := pool.GetTcp(), pool.GetHttp()
	f.At("tcp.maxConnections").Count(tcp.GetMaxConnections())
	f.At("tcp.connectTimeout").Interval(tcp.GetConnectTimeout())
	f.At("tcp.maxConnectionDuration").Interval(tcp.GetMaxConnectionDuration())
	checkKeepalive(f.At("tcp.tcpKeepalive"), tcp.GetTcpKeepalive())
	f.At("http.http1MaxPendingRequests").Count(http.GetHttp1MaxPendingRequests())
	f.At("http.http2MaxRequests").Count(http.GetHttp2MaxRequests())
	f.At("http.maxRequestsPerConnection").Count(http.GetMaxRequestsPerConnection())
	f.At("http.maxRetries").Count(http.GetMaxRetries())
	f.At("http.maxConcurrentStreams").Count(http.GetMaxConcurrentStreams())
	if ping := http.GetHttp2KeepAlive(); ping != nil {
		f = f.At("http.http2KeepAlive")
		if ping.Interval == nil || ping.Timeout == nil {
			f.Invalid("", "is incomplete", "set both interval and timeout")
		}
		f.At("interval").Interval(ping.Interval)
		f.At("timeout").Interval(ping.Timeout)
	}
}

// checkKeepalive applies Linux's limits. Envoy accepts more, and then fails every connection.
func checkKeepalive(f validate.Field, k *networking.ConnectionPoolSettings_TCPSettings_TcpKeepalive) {
	const maxProbes, maxSeconds = 127, 32767
	validate.Within(f.At("probes"), k.GetProbes(), 0, maxProbes)
	f.At("time").AtMost(int(k.GetTime().GetSeconds()), maxSeconds, "seconds")
	f.At("interval").AtMost(int(k.GetInterval().GetSeconds()), maxSeconds, "seconds")
}

func checkOutlierDetection(f validate.Field, outliers *networking.OutlierDetection) {
	if outliers == nil {
		return
	}
	f.At("interval").Interval(outliers.Interval)
	f.At("baseEjectionTime").Interval(outliers.BaseEjectionTime)
	f.At("maxEjectionPercent").Percent(float64(outliers.MaxEjectionPercent))
	f.At("minHealthPercent").Percent(float64(outliers.MinHealthPercent))
	f.At("failurePercentageThreshold").Percent(float64(outliers.FailurePercentageThreshold.GetValue()))
	gatewayErrors := outliers.ConsecutiveErrors //nolint:staticcheck // deprecated, but still written
	f.At("consecutiveErrors").Count(gatewayErrors)
	if gatewayErrors > 0 && outliers.ConsecutiveGatewayErrors == nil {
		outliers.ConsecutiveGatewayErrors = wrapperspb.UInt32(uint32(gatewayErrors))
	}
	for i, status := range outliers.OutlierDetectionHttpErrorCodes {
		validate.Within(f.At("outlierDetectionHttpErrorCodes").Item(i), status, 100, 599)
	}
}

func checkClientTLS(f validate.Field, tls *networking.ClientTLSSettings) {
	if tls == nil {
		return
	}
	checkSecretNames(f, tls)
	if tls.Mode == networking.ClientTLSSettings_MUTUAL && tls.CredentialName == "" && (tls.ClientCertificate == "" || tls.PrivateKey == "") {
		f.Invalid("", "mode MUTUAL has no certificate to present", "set credentialName, or both clientCertificate and privateKey")
	}
	f.At("clientCertificate").CertificatePath(tls.ClientCertificate)
	f.At("privateKey").CertificatePath(tls.PrivateKey)
	f.At("caCertificates").CertificatePath(tls.CaCertificates)
	if tls.CaCrl != "" {
		f.At("caCrl").Unsupported(tls.CaCrl, refusesConnections, "remove it, and trust only issuers that have revoked nothing")
	}
	if f.At("sni").AtMost(len(tls.Sni), maxServerNameBytes, "bytes") {
		f.At("sni").URLPart(tls.Sni)
	}
	f.At("subjectAltNames").AtMost(len(tls.SubjectAltNames), maxAltNames, "names")
	f.At("subjectAltNames").AtMost(len(strings.Join(tls.SubjectAltNames, "")), maxAltNamesBytes, "bytes")
	for i, name := range tls.SubjectAltNames {
		if name == "" {
			f.At("subjectAltNames").Item(i).Invalid("", "is empty", "write a name that the server's certificate has")
		}
	}
}
