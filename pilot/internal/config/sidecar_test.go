package config_test

import (
	"strings"
	"testing"

	networking "istio.io/api/networking/v1alpha3"
)

func TestInvalidSidecars(t *testing.T) {
	refusals{
		`workloadSelector: {matchLabels: {app: web}}`: "workloadSelector.matchLabels",
		`egress: [{}]`:                                                    "egress[0].hosts",
		`egress: [{hosts: [a.example]}]`:                                  "egress[0].hosts[0]",
		`egress: [{hosts: ["Shop/*"]}]`:                                   "egress[0].hosts[0]",
		`egress: [{hosts: ["./*"]}, {hosts: ["a/*"]}]`:                    "egress[1]",
		`egress: [{hosts: ["./*"], bind: localhost}]`:                     "egress[0].bind",
		`egress: [{hosts: ["./*"], port: {number: 15001}}]`:               "egress[0].port.number",
		`ingress: [{}]`:                                                   "ingress[0].port",
		`ingress: [{port: {number: 80, protocol: HTPP}}]`:                 "ingress[0].port.protocol",
		`ingress: [{port: {number: 80}}, {port: {number: 80}}]`:           "ingress[1].port.number",
		`ingress: [{port: {number: 80}, defaultEndpoint: "10.0.0.1:80"}]`: "ingress[0].defaultEndpoint",
		`ingress: [{port: {number: 80}, defaultEndpoint: "unix:///` + strings.Repeat("a", 107) + `"}]`: "ingress[0].defaultEndpoint",
	}.check(t, "Sidecar", "", "", "spec.")
}

func TestSidecarsAreRewritten(t *testing.T) {
	checkRewrites[*networking.Sidecar](t, "Sidecar", []rewrite{
		{"hosts keep their form", `egress: [{hosts: ["./Cart", "~old/*", "*/*.example"]}]`, `egress: [{hosts: ["./cart", "~old/*", "*/*.example"]}]`, nil},
		{
			"proxy port", `egress: [{port: {number: 3128, protocol: http_proxy}, hosts: ["*/*"]}, {hosts: ["./*"]}]`, `egress: [{hosts: ["./*"]}]`,
			[]string{"unsupported spec.egress[0].port.protocol"},
		},
		{
			"losing the only listener imports nothing", `egress: [{bind: "unix:///s", port: {protocol: HTTP}, hosts: ["./*"]}]`, `egress: [{hosts: ["~/*"]}]`,
			[]string{"unsupported spec.egress[0].bind"},
		},
		{
			"TLS is not replaced by plaintext", `ingress: [{port: {number: 443}, tls: {mode: MUTUAL}}, {port: {number: 80}}]`, `ingress: [{port: {number: 80}}]`,
			[]string{"unsupported spec.ingress[0].tls"},
		},
	})
}
