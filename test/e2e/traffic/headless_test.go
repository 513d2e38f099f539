package traffic

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func (p *pair) testHeadless(t *testing.T) {
	const headless = "clusterIP: None"
	ready, plain := member("server", p.server, ""), member("plain", p.plain, "")
	for name, c := range map[string]struct {
		objects   []object
		withPlain bool
	}{
		"terminating":     {objects: serviceOf("db", headless, pairPorts, member("server", p.server, "ready: false, serving: true, terminating: true"))},
		"on another node": {objects: serviceOf("db", headless+", internalTrafficPolicy: Local", pairPorts, ready)},
		"unready, under outlier detection": {objects: append(serviceOf("db", headless, pairPorts, member("server", p.server, "ready: false")),
			destinationRule("{host: db, trafficPolicy: {outlierDetection: {minHealthPercent: 50}}}"))},
		"of two Services":              {objects: append(serviceOf("db", headless, pairPorts, ready), serviceOf("db-too", headless, pairPorts, ready)...)},
		"beside one without a sidecar": {serviceOf("db", headless, pairPorts, ready, plain), true},
	} {
		t.Run(name, func(t *testing.T) {
			p.apply(t, append(c.objects, peerAuthentication("STRICT"))...)
			for _, host := range []string{"db", "server.db." + p.namespace, "", "shop.example"} { // the empty one is the address
				for _, port := range []int{httpPort, autoPort} {
					got := reply(t, p.call(p.server.IP, port, echo.Request{Host: host}))
					if identity := got.Header.Get("X-Forwarded-Client-Cert"); !strings.HasSuffix(identity, "/sa/client") {
						t.Errorf("a request for %q on port %d came from %q", host, port, identity)
					}
				}
				if c.withPlain {
					reaches(t, p.call(p.plain.IP, httpPort, echo.Request{Host: host}), "plain")
				}
			}
			reaches(t, p.call(p.server.IP, tcpPort, echo.Request{}), "server")
			if c.withPlain {
				reaches(t, p.call(p.plain.IP, tcpPort, echo.Request{}), "plain")
			}
		})
	}
	t.Run("under an alias", func(t *testing.T) {
		p.apply(t, append(serviceOf("db", headless, pairPorts, ready), peerAuthentication("STRICT"),
			object{kind: "Service", name: "store", spec: "{type: ExternalName, externalName: db.$NS.svc.cluster.local}"},
			virtualService("{hosts: [db], http: [{headers: {request: {set: {via: db}}}, route: [{destination: {host: db}}]}]}"))...)
		for _, host := range []string{"store", "store." + p.namespace + ".svc.cluster.local.", "server.store." + p.namespace} {
			for _, port := range []int{httpPort, autoPort} {
				equal(t, fmt.Sprint("the route of ", host, " on ", port), reply(t, p.call(p.server.IP, port, echo.Request{Host: host})).Header.Get("Via"), "db")
			}
		}
	})
	t.Run("but an address that only a slice lists stays unknown", func(t *testing.T) {
		outside := harness.NewIP(t)
		harness.StartBackend(t, harness.BackendOptions{Name: "outside", Address: harness.HostPort(outside, httpPort)})
		p.apply(t, serviceOf("db", headless, pairPorts, ready, "{addresses: ["+outside.String()+"]}")...)
		answers(t, p.call(outside, httpPort, echo.Request{}), 502)
	})
}
