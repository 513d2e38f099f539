package traffic

import (
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func TestTCPRoutes(t *testing.T) {
	s := routed(t, `
	tcp:
	- {match: [{port: 1}, {sourceLabels: {tier: tin}}, {destinationSubnets: [192.0.2.0/24]}], `+to("v1")+`}
	- match: [{port: 7000, destinationSubnets: [10.96.0.0/16]}]
		route: [{destination: {host: echo, subset: v2}, weight: 75}, {destination: {host: echo, subset: v3}, weight: 25}]
	- {`+to("v1")+`}`)
	call := s.call(echo.Request{Protocol: echo.TCP})
	awaitAll(t, call, "v2")
	splits(t, call, map[string]float64{"v2": 75, "v3": 25})
}

func TestTLSRoutes(t *testing.T) {
	s := serve(t, destinationRule(versions),
		serviceEntry(`{hosts: ["*.$NS.test"], ports: [{number: 8443, name: tls, protocol: TLS}]}`),
		virtualService(`
	hosts: ["*.$NS.test"]
	tls:
	- {match: [{sniHosts: [a.$NS.test]}], `+to("v2")+`}
	- {match: [{sniHosts: ["*.$NS.test", a.$NS.test]}], `+to("v3")+`}
	- {match: [{sniHosts: [b.$NS.test]}], `+to("v1")+`}`))
	named := func(label string) echo.Call {
		return s.call(echo.Request{Protocol: echo.TLS, Address: "192.0.2.1:8443", Host: label + "." + s.namespace + ".test"})
	}
	settlesOn(t, named("a"), "v2")
	reaches(t, named("b"), "v3") // the first route that matches, not the most specific
}

func TestTLSRoutesOfAService(t *testing.T) {
	s := routed(t, `
	tls: [{match: [{sniHosts: [echo.$NS.svc.cluster.local]}], `+to("v3")+`}]`)
	settlesOn(t, s.call(echo.Request{Protocol: echo.TLS}), "v3")
}
