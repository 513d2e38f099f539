package traffic

import (
	"net/http"
	"testing"
)

func TestDestinationRuleLookup(t *testing.T) {
	// Each rule has its own idea of the subset "chosen", so the backend tells which one is in force.
	choosing := func(version, settings string) object {
		return destinationRule(`{host: echo.$NS.svc.cluster.local, subsets: [{name: chosen, labels: {version: ` + version + `}}], ` + settings + `}`)
	}
	for name, rules := range map[string][]object{
		"the client's namespace comes first": {choosing("v2", "").in(clientNamespace), choosing("v1", ""), choosing("v3", "").in(rootNamespace)},
		"then the service's":                 {choosing("v2", ""), choosing("v3", "").in(rootNamespace)},
		"then the root namespace":            {choosing("v2", "").in(rootNamespace), choosing("v3", "").in("bystander")},
		"a private rule stays at home":       {choosing("v1", `exportTo: ["."]`), choosing("v2", "").in(rootNamespace)},
		"a rule exported by name":            {choosing("v2", `exportTo: [client]`), choosing("v3", "").in(rootNamespace)},
		"a selector beats none": {
			choosing("v1", "").in(clientNamespace).named("a-$NS"),
			choosing("v2", "workloadSelector: {matchLabels: {tier: gold}}").in(clientNamespace),
		},
		"a selector of others":     {choosing("v1", "workloadSelector: {matchLabels: {tier: tin}}").in(clientNamespace), choosing("v2", "")},
		"a selector stays at home": {choosing("v1", "workloadSelector: {matchLabels: {tier: gold}}"), choosing("v2", "").in(rootNamespace)},
		"a name beats its wildcard": {
			destinationRule(`{host: "*.$NS.svc.cluster.local", subsets: [{name: chosen, labels: {version: v1}}]}`).named("a"), choosing("v2", ""),
		},
		"a wildcard alone": {destinationRule(`{host: "*.$NS.svc.cluster.local", subsets: [{name: chosen, labels: {version: v2}}]}`)},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, append(rules, routing("\n\thttp: [{"+to("chosen")+"}]"))...)
			s.withEachClient(t, func(t *testing.T, call client) { reaches(t, call(), "v2") })
		})
	}
}

func TestVirtualServiceLookup(t *testing.T) {
	sending := func(version, settings string) object {
		const host = "echo.$NS.svc.cluster.local"
		return virtualService(`{hosts: [` + host + `], http: [{route: [{destination: {host: ` + host + `, subset: ` + version + `}}]}], ` + settings + `}`)
	}
	for name, rules := range map[string][]object{
		"a foreign one reroutes":          {sending("v2", "").in("bystander")},
		"a private one stays at home":     {sending("v1", `exportTo: ["."]`), sending("v2", `exportTo: [client]`).in("bystander")},
		"the client's private one":        {sending("v2", `exportTo: ["."]`).in(clientNamespace), sending("v1", "")},
		"a gateway's is not for sidecars": {sending("v1", "gateways: [edge]").named("a"), sending("v2", "gateways: [edge, mesh]")},
		"of two, one wins":                {sending("v2", "").named("a"), sending("v1", "").named("b")},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, append(rules, destinationRule(versions))...)
			s.withEachClient(t, func(t *testing.T, call client) { reaches(t, call(), "v2") })
		})
	}
}

func TestBadRulesHarmNothingElse(t *testing.T) {
	for field, route := range map[string]string{
		`match\[0\]\.uri\.regex`: `match: [{uri: {regex: "(?!a)"}}], ` + to("v1"),
		`match\[1\]\.uri\.regex`: `match: [{port: 1}, {uri: {regex: '\pL{900}'}}], ` + to("v1"),
		`headers\.request\.set`:  `headers: {request: {set: {a: "b\r\nc: d"}}}, ` + to("v1"),
		`route\b`: `route: [{destination: {host: echo}, weight: 2000000000}, {destination: {host: echo}, weight: 2000000000},
			{destination: {host: echo}, weight: 2000000000}]`,
	} {
		t.Run(field, func(t *testing.T) {
			s := routed(t, "\n\thttp: [{"+route+"}]")
			s.AwaitLog(t, `VirtualService.*`+s.namespace+`.*spec\.http\[0\]\.`+field)
			s.withEachClient(t, func(t *testing.T, call client) { awaitAll(t, call(), "v1", "v2", "v3") })
		})
	}
}

func TestMissingDestinationFailsOnlyItsOwnRoute(t *testing.T) {
	s := routed(t, `
	http:
	- {match: [{headers: {lost: {exact: subset}}}], `+to("v9")+`}
	- {match: [{headers: {lost: {exact: host}}}], route: [{destination: {host: nowhere}}]}
	- {mirror: {host: nowhere}, `+to("v1")+`}`)
	s.AwaitLog(t, `VirtualService.*`+s.namespace+`.*spec\.http\[0\]\.route\[0\]\.destination\.subset`)
	answers(t, s.get("/", "lost", "subset"), http.StatusServiceUnavailable)
	s.withEachClient(t, func(t *testing.T, call client) {
		reaches(t, call(), "v1")
		fails(t, call("lost", "subset"))
		fails(t, call("lost", "host"))
	})
}
