package config_test

import (
	"strings"
	"testing"

	networking "istio.io/api/networking/v1alpha3"
)

func TestInvalidDestinationRules(t *testing.T) {
	refusals{
		``: "host",
		`host: a, subsets: [{name: v1}, {name: v1}]`:                      "subsets[1].name",
		`host: a, subsets: [{labels: {v: "1"}}]`:                          "subsets[0].name",
		`host: a, subsets: [{name: v1, labels: {v: 1}}]`:                  "subsets[0].labels.v",
		`host: a, subsets: [{name: v1, trafficPolicy: {tls: {mode: 2}}}]`: "subsets[0].trafficPolicy.tls",
		`host: a, workloadSelector: {labels: {app: web}}`:                 "workloadSelector.labels",
	}.check(t, "DestinationRule", "", "", "spec.")

	refusals{
		`portLevelSettings: [{}]`:                                      "portLevelSettings[0].port.number",
		`retryBudget: {percent: 101}`:                                  "retryBudget.percent",
		`connectionPool: {tcp: {maxConnections: -1}}`:                  "connectionPool.tcp.maxConnections",
		`connectionPool: {tcp: {connectTimeout: 0s}}`:                  "connectionPool.tcp.connectTimeout",
		`connectionPool: {http: {idleTimeout: -1s}}`:                   "connectionPool.http.idleTimeout",
		`connectionPool: {http: {http2KeepAlive: {interval: 1s}}}`:     "connectionPool.http.http2KeepAlive",
		`connectionPool: {tcp: {tcpKeepalive: {probes: 128}}}`:         "connectionPool.tcp.tcpKeepalive.probes",
		`connectionPool: {tcp: {tcpKeepalive: {time: 32768s}}}`:        "connectionPool.tcp.tcpKeepalive.time",
		`outlierDetection: {interval: 0s}`:                             "outlierDetection.interval",
		`outlierDetection: {maxEjectionPercent: 101}`:                  "outlierDetection.maxEjectionPercent",
		`outlierDetection: {outlierDetectionHttpErrorCodes: [99]}`:     "outlierDetection.outlierDetectionHttpErrorCodes[0]",
		`tls: {mode: SIMPLE, sni: ` + strings.Repeat("a", 256) + `}`:   "tls.sni",
		`tls: {mode: SIMPLE, subjectAltNames: [""]}`:                   "tls.subjectAltNames[0]",
		`tls: {subjectAltNames: [` + strings.Repeat("a,", 257) + `]}`:  "tls.subjectAltNames",
		`tls: {mode: MUTUAL, clientCertificate: /a~b, privateKey: /k}`: "tls.clientCertificate",
	}.check(t, "DestinationRule", "host: a, trafficPolicy: {", "}", "spec.trafficPolicy.")

	refusals{
		`simple: 17`:                           "simple",
		`warmup: {}`:                           "warmup.duration",
		`consistentHash: {httpHeaderName: ""}`: "consistentHash.httpHeaderName",
		`consistentHash: {httpCookie: {}}`:     "consistentHash.httpCookie.name",
		`consistentHash: {ringHash: {minimumRingSize: 8388609}}`:                                                  "consistentHash.ringHash.minimumRingSize",
		`consistentHash: {maglev: {tableSize: 1000}}`:                                                             "consistentHash.maglev.tableSize",
		`consistentHash: {maglev: {tableSize: 5000077}}`:                                                          "consistentHash.maglev.tableSize",
		`localityLbSetting: {distribute: [{from: a, to: {b: 99}}]}`:                                               "localityLbSetting.distribute[0].to",
		`localityLbSetting: {distribute: [{from: "*/z", to: {b: 100}}]}`:                                          "localityLbSetting.distribute[0].from",
		`localityLbSetting: {failoverPriority: [` + strings.Repeat("k,", 139) + `]}`:                              "localityLbSetting.failoverPriority",
		`localityLbSetting: {failover: [{from: a, to: b}], failoverPriority: [` + strings.Repeat("k,", 25) + `]}`: "localityLbSetting.failoverPriority",
		`localityLbSetting: {failover: [{from: a, to: a}]}`:                                                       "localityLbSetting.failover[0]",
		`localityLbSetting: {distribute: [{from: a, to: {b: 100}}], failoverPriority: [k]}`:                       "localityLbSetting.distribute",
	}.check(t, "DestinationRule", "host: a, trafficPolicy: {loadBalancer: {", "}}", "spec.trafficPolicy.loadBalancer.")
}

func TestUnimplementedTrafficPolicyIsReported(t *testing.T) {
	policy := func(settings string) string { return `host: "*.example", trafficPolicy: {` + settings + "}" }
	const ignored = `tunnel: {}, proxyProtocol: {}, loadBalancer: {backendUtilization: {}, zoneAwareLbSetting: {}}`
	checkRewrites[*networking.DestinationRule](t, "DestinationRule", []rewrite{
		{"a Secret loses its scheme", policy(`tls: {mode: MUTUAL, credentialName: "kubernetes://s"}`), policy(`tls: {mode: MUTUAL, credentialName: s}`), nil},
		{
			"a revocation list", policy(`tls: {mode: SIMPLE, caCrl: /crl}`), policy(`tls: {mode: SIMPLE, caCrl: /crl}`),
			[]string{"unsupported spec.trafficPolicy.tls.caCrl"},
		},
		{"fields without effect", policy(ignored), policy(ignored), []string{
			"unsupported spec.trafficPolicy.loadBalancer.backendUtilization", "unsupported spec.trafficPolicy.loadBalancer.zoneAwareLbSetting",
			"unsupported spec.trafficPolicy.tunnel", "unsupported spec.trafficPolicy.proxyProtocol",
		}},
	})
}
