package config_test

import (
	"fmt"
	"strings"
	"testing"

	networking "istio.io/api/networking/v1alpha3"
)

const toAPI = "route: [{destination: {host: api.example}}]"

func TestInvalidVirtualServices(t *testing.T) {
	refusals{
		`hosts: [a]`:                                                                         "",
		`hosts: ["*"], http: [{` + toAPI + `}]`:                                              ".hosts[0]",
		`hosts: ["a.example:80"], http: [{` + toAPI + `}]`:                                   ".hosts[0]",
		`hosts: ["a.*.example"], http: [{` + toAPI + `}]`:                                    ".hosts[0]",
		`gateways: [mesh], http: [{` + toAPI + `}]`:                                          ".hosts",
		`hosts: [a], exportTo: [A/b], http: [{` + toAPI + `}]`:                               ".exportTo[0]",
		`hosts: ["*"], gateways: [mesh, edge], http: [{` + toAPI + `}]`:                      ".hosts[0]",
		`hosts: [a], gateways: [a/b/c], http: [{` + toAPI + `}]`:                             ".gateways[0]",
		`tcp: [{` + toAPI + `}]`:                                                             ".hosts",
		`http: [{delegate: {name: b}}]`:                                                      ".http[0].delegate",
		`hosts: [a], http: [{delegate: {}}]`:                                                 ".http[0].delegate.name",
		`hosts: [a], http: [{delegate: {name: b}, ` + toAPI + `}]`:                           ".http[0].delegate",
		`hosts: [a], tcp: [{}]`:                                                              ".tcp[0].route",
		`hosts: [a], tcp: [{match: [{destinationSubnets: [10/8]}], ` + toAPI + `}]`:          ".tcp[0].match[0].destinationSubnets[0]",
		`hosts: [a], tls: [{` + toAPI + `}]`:                                                 ".tls[0].match",
		`hosts: [a], tls: [{match: [{port: 443}], ` + toAPI + `}]`:                           ".tls[0].match[0].sniHosts",
		`hosts: [a.example], tls: [{match: [{sniHosts: [b.example]}], ` + toAPI + `}]`:       ".tls[0].match[0].sniHosts[0]",
		`hosts: ["*a.example"], tls: [{match: [{sniHosts: ["*a.example"]}], ` + toAPI + `}]`: ".tls[0].match[0].sniHosts[0]",
	}.check(t, "VirtualService", "", "", "spec")
}

func TestInvalidHTTPActions(t *testing.T) {
	const heavy = "{destination: {host: a}, weight: 2147483647}"
	refusals{
		``:                                    "route",
		`route: [{}]`:                         "route[0].destination",
		`route: [{destination: {host: "*"}}]`: "route[0].destination.host",
		`route: [{destination: {host: a, subset: "v|1"}}]`:            "route[0].destination.subset",
		`route: [{destination: {host: a, port: {number: 65536}}}]`:    "route[0].destination.port.number",
		`route: [{destination: {host: a}, weight: -1}]`:               "route[0].weight",
		`route: [{destination: {host: a}}, {destination: {host: b}}]`: "route",
		`route: [` + heavy + `,` + heavy + `,` + heavy + `]`:          "route",
		`redirect: {}`:                            "redirect",
		`redirect: {uri: /a}, ` + toAPI:           "redirect",
		`redirect: {uri: /a}, rewrite: {uri: /}`:  "redirect",
		`redirect: {uri: /a, prefixRewrite: /b}`:  "redirect.prefixRewrite",
		`redirect: {uri: "/a\r\nb:c"}`:            "redirect.uri",
		`redirect: {scheme: "https://"}`:          "redirect.scheme",
		`redirect: {uri: /a, redirectCode: 304}`:  "redirect.redirectCode",
		`directResponse: {status: 100}`:           "directResponse.status",
		`directResponse: {status: 200}, ` + toAPI: "directResponse",
		`directResponse: {status: 200, body: {string: ` + strings.Repeat("a", 1<<20+1) + `}}`: "directResponse.body",
	}.check(t, "VirtualService", "hosts: [a], http: [{", "}]", "spec.http[0].")
}

func TestInvalidHTTPSettings(t *testing.T) {
	var many []string
	for i := range 1001 {
		many = append(many, fmt.Sprintf("h%d: v", i))
	}
	refusals{
		`match: [{heders: {a: {}}}]`:                                         "match[0].heders",
		`match: [{headers: {"a b": {}}}]`:                                    "match[0].headers",
		`match: [{headers: {a: {}, A: {}}}]`:                                 "match[0].headers",
		`match: [{withoutHeaders: {a: {regex: "("}}}]`:                       "match[0].withoutHeaders.a.regex",
		`match: [{queryParams: {"": {}}}]`:                                   "match[0].queryParams",
		`match: [{queryParams: {? ` + strings.Repeat("q", 1025) + ` : {}}}]`: "match[0].queryParams",
		`match: [{sourceLabels: {app: "web*"}}]`:                             "match[0].sourceLabels.app",
		`timeout: -1s`:                                                       "timeout",
		`timeout: 1us`:                                                       "timeout",
		`timeout: 87601h`:                                                    "timeout",
		`retries: {attempts: -1}`:                                            "retries.attempts",
		`retries: {attempts: 1, backoff: 0s}`:                                "retries.backoff",
		`retries: {attempts: 1, retryOn: "5xx,rest"}`:                        "retries.retryOn",
		`retries: {attempts: 1, retryOn: "600"}`:                             "retries.retryOn",
		`fault: {}`:                                                          "fault",
		`fault: {delay: {}}`:                                                 "fault.delay.fixedDelay",
		`fault: {delay: {fixedDelay: 0s}}`:                                   "fault.delay.fixedDelay",
		`fault: {abort: {}}`:                                                 "fault.abort",
		`fault: {abort: {httpStatus: 600}}`:                                  "fault.abort.httpStatus",
		`fault: {abort: {grpcStatus: Unavailable}}`:                          "fault.abort.grpcStatus",
		`fault: {abort: {httpStatus: 500, percentage: {value: "NaN"}}}`:      "fault.abort.percentage.value",
		`mirror: {host: a}, mirrorPercentage: {value: 101}`:                  "mirrorPercentage.value",
		`mirror: {host: a}, mirrors: [{destination: {host: b}}]`:             "mirror",
		`mirrors: [{}]`:                                                      "mirrors[0].destination",
		`rewrite: {authority: "a b"}`:                                        "rewrite.authority",
		`rewrite: {uri: /, uriRegexRewrite: {match: a}}`:                     "rewrite.uriRegexRewrite",
		`rewrite: {uriRegexRewrite: {match: (a), rewrite: '\2'}}`:            "rewrite.uriRegexRewrite.rewrite",
		`corsPolicy: {allowOrigins: [{prefix: ""}]}`:                         "corsPolicy.allowOrigins[0]",
		`corsPolicy: {allowHeaders: ["a\nb"]}`:                               "corsPolicy.allowHeaders[0]",
		`corsPolicy: {unmatchedPreflights: 9}`:                               "corsPolicy.unmatchedPreflights",
		`headers: {request: {set: {":path": /}}}`:                            "headers.request.set",
		`headers: {request: {remove: [Host]}}`:                               "headers.request.remove[0]",
		`headers: {response: {add: {host: a}}}`:                              "headers.response.add",
		`headers: {response: {set: {a: "b\r\nc: d"}}}`:                       "headers.response.set.a",
		`headers: {request: {set: {a: ` + strings.Repeat("v", 8193) + `}}}`:  "headers.request.set.a",
		`headers: {request: {set: {` + strings.Join(many, ",") + `}}}`:       "headers.request",
	}.check(t, "VirtualService", "hosts: [a], http: [{"+toAPI+", ", "}]", "spec.http[0].")
}

func TestRegexesThatAClientWouldRefuse(t *testing.T) {
	cases := refusals{}
	for _, expr := range []string{
		``, `*`, `(?=a)`, `(a)\1`, `a{1001}`, `\Qa`, `\C`, `\p{Letter}`, `\p{greek}`, `\pl`, `\p{^Cn}`, `\pL{40}`, `.{1000}`,
		`\x{100}`, `\400`, `[\xe0-é]`,
		strings.Repeat("a", 4097),
	} {
		cases["'"+expr+"'"] = "regex"
	}
	cases.check(t, "VirtualService", "hosts: [a], http: [{"+toAPI+", match: [{uri: {regex: ", "}}]}]", "spec.http[0].match[0].uri.")
}

func TestVirtualServicesAreRewritten(t *testing.T) {
	route := func(settings string) string { return "hosts: [a.example], http: [{" + toAPI + ", " + settings + "}]" }
	const regexes = `match: [{uri: {regex: '(?i)/\pL+/\p{Greek}/[^/]{1,255}/\\p{2}\Q\p{x}\E'}}]`
	const six = `a: {exact: x}, b: {exact: x}, c: {exact: x}, d: {exact: x}, e: {exact: x}, f: {exact: x}`
	without := func(headers string) string { return route(`match: [{withoutHeaders: {` + headers + `}}]`) }
	checkRewrites[*networking.VirtualService](t, "VirtualService", []rewrite{
		{
			"short hosts",
			`hosts: [Cart, cart.shop.svc.cluster.local, 10.0.0.1], tcp: [{route: [{destination: {host: db}}]}]`,
			`hosts: [cart.shop.svc.cluster.local, 10.0.0.1], tcp: [{route: [{destination: {host: db.shop.svc.cluster.local}}]}]`, nil,
		},
		{"everyday regexes", route(regexes), route(regexes), nil},
		{"header case", route(`match: [{headers: {X-User: {}}}]`), route(`match: [{headers: {x-user: {}}}]`), nil},
		{
			"ignored header keys", route(`match: [{headers: {uri: {}, a: {}}}]`), route(`match: [{headers: {a: {}}}]`),
			[]string{"warning spec.http[0].match[0].headers"},
		},
		{"six unwanted values", without(six + `, g: {}`), without(six + `, g: {}`), nil},
		{
			"seven unwanted values", without(six + `, g: {exact: x}`), without(six + `, g: {exact: x}`),
			[]string{"warning spec.http[0].match[0].withoutHeaders"},
		},
		{
			"single mirror", route(`mirror: {host: b.example}, mirrorPercent: 5`),
			route(`mirror: {host: b.example}, mirrorPercentage: {value: 5}, mirrorPercent: 5`), nil,
		},
		{
			"whole percent", route(`fault: {delay: {fixedDelay: 1s, percent: 5}}`),
			route(`fault: {delay: {fixedDelay: 1s, percent: 5, percentage: {value: 5}}}`), nil,
		},
		{
			"star for any value", route(`match: [{headers: {a: {regex: "*"}}, withoutHeaders: {b: {regex: "*"}}, queryParams: {c: {regex: "*"}}}]`),
			route(`match: [{headers: {a: {}}, withoutHeaders: {b: {}}, queryParams: {c: {}}}]`), nil,
		},
		{"plain origins", route(`corsPolicy: {allowOrigin: [o]}`), route(`corsPolicy: {allowOrigin: [o], allowOrigins: [{exact: o}]}`), nil},
		{
			"header variable", route(`headers: {request: {set: {a: "%HOSTNAME%"}}}`), route(`headers: {request: {set: {a: "%HOSTNAME%"}}}`),
			[]string{"warning spec.http[0].headers.request.set.a"},
		},
		{"unknown field", route(`timeuot: 1s`), route(``), []string{"unsupported spec.http[0].timeuot"}},
		{"delegate", `hosts: [a.example], http: [{delegate: {name: b}}]`, `hosts: [a.example], http: [{delegate: {name: b, namespace: shop}}]`, nil},
		{
			"gateway names", route(``) + `, gateways: [mesh, a, ./b, edge/c, d.edge, e.edge.svc.cluster.local]`,
			route(``) + `, gateways: [mesh, shop/a, shop/b, edge/c, edge/d, edge/e]`, nil,
		},
		{
			"gateway of a match only", route(`match: [{gateways: [edge]}]`), route(`match: [{gateways: [shop/edge]}]`),
			[]string{"warning spec.http[0].match[0].gateways[0]"},
		},
		{
			"every host of a gateway", `hosts: ["*"], gateways: [edge], tls: [{match: [{sniHosts: ["*"]}], ` + toAPI + `}]`,
			`hosts: ["*"], gateways: [shop/edge], tls: [{match: [{sniHosts: ["*"]}], ` + toAPI + `}]`, nil,
		},
	})
}
