package traffic

import (
	"net/http"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// matching sends the requests that meet a match to v2, and the rest to v1.
func matching(t *testing.T, match string) *service {
	t.Helper()
	return routed(t, `
	http:
	- {match: [`+match+`], `+to("v2")+`}
	- {`+to("v1")+`}`)
}

func TestMatchesOfBothClients(t *testing.T) {
	type headers = []string
	for _, c := range []struct {
		match        string
		hits, misses []headers
	}{
		{match: `{uri: {exact: /fairway.test.Echo/Echo}}`, hits: []headers{nil}},
		{match: `{uri: {regex: '/fairway\.[a-z]+\.Echo/.*'}}`, hits: []headers{nil}},
		{match: `{uri: {prefix: /FAIRWAY}, ignoreUriCase: true}`, hits: []headers{nil}},
		{match: `{uri: {prefix: /FAIRWAY}}, {uri: {exact: /fairway}}, {uri: {regex: Echo}}`, misses: []headers{nil}},
		{`{headers: {User: {exact: ann}}}`, []headers{{"user", "ann"}}, []headers{nil, {"user", "anna"}}},
		{`{headers: {user: {prefix: a}, team: {}}}`, []headers{{"user", "ann", "team", "x"}}, []headers{{"user", "ann"}, {"user", "bo", "team", "x"}}},
		{`{headers: {user: {regex: 'a\pL+'}}}, {headers: {team: {}}}`, []headers{{"user", "ann"}, {"team", "x"}}, []headers{{"user", "ann1"}}},
		{`{withoutHeaders: {user: {exact: ann}}}`, []headers{nil, {"user", "bo"}}, []headers{{"user", "ann"}}},
		{`{withoutHeaders: {user: {regex: '.*'}, team: {}}}`, []headers{nil}, []headers{{"user", "ann"}, {"team", "x"}}},
		{match: `{sourceLabels: {tier: gold}, sourceNamespace: client}`, hits: []headers{nil}},
		{match: `{sourceLabels: {tier: tin}}, {sourceNamespace: other}, {gateways: [edge]}, {port: 1}`, misses: []headers{nil}},
		{match: `{port: 8080}, {port: 9090}`, hits: []headers{nil}},
		{match: `{queryParams: {debug: {}}}, {method: {exact: PUT}}, {authority: {exact: other}}`, misses: []headers{nil}},
	} {
		t.Run(c.match, func(t *testing.T) {
			matching(t, c.match).withEachClient(t, func(t *testing.T, call client) {
				for _, hit := range c.hits {
					reaches(t, call(hit...), "v2")
				}
				for _, miss := range c.misses {
					reaches(t, call(miss...), "v1")
				}
			})
		})
	}
}

func TestMatchesOfEnvoy(t *testing.T) {
	s := matching(t, `
		{queryParams: {id: {regex: '\d+'}}}, {queryParams: {debug: {exact: ""}}}, {method: {exact: PUT}},
		{authority: {prefix: "10.96."}}, {scheme: {exact: http}, uri: {exact: /plain}}, {scheme: {exact: https}}`)
	for _, hit := range []echo.Request{{Path: "/?id=12"}, {Path: "/?debug"}, {Method: http.MethodPut}, {Host: s.clusterIP.String()}, {Path: "/plain"}} {
		reaches(t, s.call(hit), "v2")
	}
	for _, miss := range []echo.Request{{Path: "/?id=12a"}, {Path: "/?debug=1"}, {Method: http.MethodPost}} {
		reaches(t, s.call(miss), "v1")
	}
}

func TestRequestThatMatchesNoRouteFails(t *testing.T) {
	s := routed(t, `
	http: [{match: [{headers: {user: {}}}], `+to("v2")+`}]`)
	answers(t, s.get("/"), http.StatusNotFound)
	failsWith(t, s.proxyless(t), codes.Unavailable)
}
