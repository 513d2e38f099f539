package traffic

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// Validation is only as good as its idea of what clients take, so this sends them the most that it lets through.
func TestClientsAcceptRulesAtTheLimits(t *testing.T) {
	const decade = "87600h"
	var matches, headers []string
	for _, regex := range []string{
		`\pL{3}`, `(?i)\P{Lu}{2}\p{Greek}{40}`, `.{700}`, `[^/]{0,650}`, `(?i)k{1000}s{1000}`, `(?:a?|b*){900}c`, `[é-ü\x80]{1000}`,
		`(?P<n>a)(?<m>b)\Q)\E[[:alpha:]]\x{0FF}\377\A\z\b(?U)(?s).`, `(?P<n>a)(?P<n>b)`, strings.Repeat("(", 900) + "a" + strings.Repeat(")", 900), strings.Repeat("é", 2048),
	} {
		matches = append(matches, fmt.Sprintf("{uri: {regex: '%s'}, headers: {never: {regex: '%[1]s'}}}", regex))
	}
	for i := range 999 {
		headers = append(headers, fmt.Sprintf(`h%d: ""`, i))
	}
	s := serve(t, destinationRule(`
	host: echo
	subsets: [{name: v1, labels: {version: v1}}, {name: `+strings.Repeat("v", 63)+`, trafficPolicy: {tls: {mode: SIMPLE, insecureSkipVerify: true, sni: `+strings.Repeat("s", 255)+`}}}]
	trafficPolicy:
		loadBalancer: {warmup: {duration: `+decade+`, aggression: 0, minimumPercent: 100}}
		retryBudget: {percent: 100, minRetryConcurrency: 4294967295, budgetInterval: `+decade+`}
		outlierDetection: {interval: `+decade+`, baseEjectionTime: `+decade+`, failurePercentageThreshold: 100, consecutive5xxErrors: 4294967295}
		connectionPool:
			tcp: {connectTimeout: `+decade+`, idleTimeout: 0s, maxConnectionDuration: `+decade+`, tcpKeepalive: {time: 32767s, interval: 1ns, probes: 127}}
			http: {maxConcurrentStreams: 2147483647, maxRequestsPerConnection: 2147483647, http2KeepAlive: {interval: `+decade+`, timeout: `+decade+`}}`),
		routing(`
	http:
	- match: [`+strings.Join(matches, ", ")+`]
		route: [{destination: {host: echo}, weight: 2147483647}, {destination: {host: echo}, weight: 2147483647}, {destination: {host: echo}, weight: 1}]
		headers: {request: {set: {`+strings.Join(headers, ", ")+`}, add: {a: "`+strings.Repeat("%", 8192)+`"}}}
		timeout: `+decade+`
		retries: {attempts: 2147483647, backoff: `+decade+`, perTryTimeout: `+decade+`}
		fault: {delay: {fixedDelay: `+decade+`}, abort: {grpcStatus: OK}}
	- {match: [{uri: {exact: /big}}], directResponse: {status: 599, body: {string: `+strings.Repeat("b", 1<<20)+`}}}
	- {match: [{headers: {limit: {}}}], directResponse: {status: 418}}
	- {`+to("v1")+`}`))
	defer s.apply(t, destinationRule(versions), routing("\n\thttp: [{"+to("v1")+"}]")) // or later tests would carry these routes too
	equal(t, "body size", len(answers(t, s.get("/big"), 599).Body), 1<<20)
	answers(t, s.get("/", "limit", "1"), http.StatusTeapot)
	s.withEachClient(t, func(t *testing.T, call client) { reaches(t, call(), "v1") })
}
