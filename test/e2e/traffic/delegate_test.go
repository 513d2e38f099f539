package traffic

import (
	"net/http"
	"testing"
)

func TestDelegate(t *testing.T) {
	root := routing(`
	http:
	- match: [{headers: {team: {prefix: pay}}}]
		delegate: {name: payments, namespace: $NS-team}
		headers: {request: {set: {via: root}}}
	- {match: [{headers: {team: {exact: gone}}}], delegate: {name: absent}}
	- {` + to("v1") + `}`)
	const echo = "echo.$NS.svc.cluster.local"
	delegate := func(version, settings string) object {
		return virtualService(`
	http:
	- {match: [{headers: {team: {exact: other}}}], directResponse: {status: 418}}
	- {match: [{headers: {team: {exact: payroll}}}], route: [{destination: {host: ` + echo + `, subset: v3}}], headers: {request: {set: {via: own}}}}
	- route: [{destination: {host: ` + echo + `, subset: ` + version + `}}]
	` + settings).named("payments").in("$NS-team")
	}
	s := serve(t, destinationRule(versions), root, delegate("v2", ""))
	s.withEachClient(t, func(t *testing.T, call client) {
		reaches(t, call("team", "payments"), "v2")
		reaches(t, call("team", "payroll"), "v3")
		reaches(t, call("team", "other"), "v1") // outside what the root hands over
		reaches(t, call("team", "gone"), "v1")
	})
	equal(t, "the root's header", reply(t, s.get("/", "team", "payments")).Header.Get("via"), "root")
	equal(t, "the delegate's header", reply(t, s.get("/", "team", "payroll")).Header.Get("via"), "own")
	s.AwaitLog(t, `VirtualService.*`+s.namespace+`.*spec\.http\[1\]\.delegate`)
	s.AwaitLog(t, `VirtualService.*`+s.namespace+`-team.*spec\.http\[0\].*is left out`)

	s.apply(t, destinationRule(versions), root, delegate("v9", ""))
	answers(t, s.get("/", "team", "payments"), http.StatusServiceUnavailable)
	s.apply(t, destinationRule(versions), root, delegate("v2", `exportTo: ["."]`))
	reaches(t, s.get("/", "team", "payments"), "v1")
}
