package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

// settle waits until the clients have every ServiceEntry that was applied before, in their
// listeners and in their routes.
func (m *mesh) settle(t *testing.T, namespace string, clients ...*sidecar.Sidecar) {
	t.Helper()
	s := newSite(t, "marker", namespace, port{"http", 6000, echo.HTTP}, port{"tcp", 6001, echo.TCP})
	s.host = fmt.Sprintf("marker-%d.test", s.vip.As4()[3])
	marker := startBackend(t, s.host, s.ports...)
	m.apply(t, namespace, s.entry("STATIC", marker))
	for _, client := range clients {
		reach(t, marker, probesFrom(client, s.requests()...))
	}
}

// Each rival is older than the Service and in its clients' own namespace, which is where Istio lets
// it win. One client imports only its own namespace, and so passes the Service's traffic through.
func TestNoRivalTakesAServicesTraffic(t *testing.T) {
	m := sharedMesh(t)
	m.apply(t, "narrow", istioObject("Sidecar", "default", `egress: [{hosts: ["./*"]}]`))
	narrow := sidecar.Start(t, sidecar.Options{XDS: m.xds(), Name: "narrow", Namespace: "narrow"})

	// In each spec, NAME is the Service's name and ADDRESS its address.
	for name, rival := range map[string]struct {
		spec  string
		gains func(site) []echo.Request // once the Service is gone
	}{
		"hostname":         {"hosts: [NAME.bank.svc.cluster.local], addresses: [ADDRESS], ports: " + entryPorts(everyPort...), site.requests},
		"equal-address":    {"hosts: [rival.test], addresses: [ADDRESS], ports: " + portsAs("TCP", everyPort...), site.requests},
		"http-address":     {"hosts: [rival.test], addresses: [ADDRESS], ports: " + portsAs("HTTP", everyPort...), under("", httpPort)},
		"covering-range":   {"hosts: [rival.test], addresses: [ADDRESS/24], ports: " + portsAs("TCP", everyPort...), site.requests},
		"no-address":       {"hosts: [rival.test], ports: " + portsAs("TCP", everyPort...), under("NAME.bank", tcpPort)},
		"sniffed-port":     {"hosts: [rival.test], ports: " + portsAs("''", everyPort...), under("NAME.bank", tcpPort)},
		"wildcard":         {"hosts: ['*.svc.cluster.local', '*.bank'], ports: " + entryPorts(httpPort, grpcPort, tlsPort), under("NAME.bank", httpPort, tlsPort)},
		"wildcard-as-http": {"hosts: ['*.svc.cluster.local', '*.bank'], ports: " + portsAs("HTTP", everyPort...), under("NAME.bank", sniffedHTTP)},
		"short-name":       {"hosts: [NAME.bank, NAME.bank.svc], ports: " + entryPorts(httpPort, grpcPort, tlsPort), under("NAME.bank", httpPort, tlsPort)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, name, "bank", everyPort...)
			pod, thief, direct := startBackend(t, "pod", s.ports...), startBackend(t, "rival", s.ports...), s.standIn(t)
			spec := strings.NewReplacer("NAME", s.name, "ADDRESS", s.vip.String()).Replace(rival.spec)
			for _, namespace := range []string{shop, "narrow"} {
				m.apply(t, namespace, serviceEntry("rival", spec+", exportTo: [.], resolution: STATIC, endpoints: "+entryEndpoints(thief)))
			}
			gained := append(m.probes(rival.gains(s)...), probesFrom(narrow, rival.gains(s)...)...)
			reach(t, thief, gained)

			requests := slices.Concat(s.requests(), under("NAME.bank", s.ports...)(s), under("", s.ports...)(s),
				requestsTo(s.vip, s.host+".", httpPort, sniffedHTTP))
			m.apply(t, "bank", s.slice(pod), s.service())
			reach(t, pod, m.probes(requests...))
			reach(t, direct, probesFrom(narrow, requests...))
			stillReach(t, pod, m.probes(requests...))

			m.api.Delete(t, "bank", s.service())
			reach(t, thief, gained)
		})
	}
}

// under returns requests to a site's address under a form of its name, or under none.
func under(form string, ports ...port) func(site) []echo.Request {
	return func(s site) []echo.Request {
		return requestsTo(s.vip, strings.Replace(form, "NAME", s.name, 1), ports...)
	}
}

func TestNoRivalTakesAHeadlessServicesPods(t *testing.T) {
	m := sharedMesh(t)
	s := site{name: "queue", host: "queue.shop.svc.cluster.local", ports: everyPort}
	pod, thief := startBackend(t, "queue-0", s.ports...), startBackend(t, "rival", s.ports...)
	m.apply(t, shop, s.service(), s.slice(pod))
	m.awaitCluster(t, s, pod)

	const toThief = ", resolution: STATIC, endpoints: "
	m.apply(t, shop,
		serviceEntry("by-name", "hosts: [queue-0."+s.host+", queue-0.queue.shop, queue-0.queue], ports: "+entryPorts(httpPort, grpcPort, tlsPort)+toThief+entryEndpoints(thief)),
		serviceEntry("by-port", "hosts: [rival.test], ports: "+portsAs("TCP", tcpPort, sniffedTCP, sniffedHTTP)+toThief+entryEndpoints(thief)))
	m.settle(t, shop, m.clients...)
	for _, host := range []string{"queue-0." + s.host, "queue-0.queue.shop", "queue-0.queue"} {
		stillReach(t, pod, m.probes(requestsTo(pod.ip, host, s.ports...)...))
	}
}

func TestAnEntrysTCPPortThatLosesItsAddressIsNotWidened(t *testing.T) {
	m := sharedMesh(t)
	s := newSite(t, "contested", shop, tcpPort)
	pod, thief, stranger := startBackend(t, "pod", tcpPort), startBackend(t, "rival", tcpPort), startBackend(t, "stranger", tcpPort)
	rival := site{"rival", "rival.test", s.vip, s.ports}
	m.apply(t, shop, s.service(), s.slice(pod), rival.entry("STATIC", thief))
	reach(t, pod, m.probes(s.requests()...))
	m.settle(t, shop, m.clients...)
	stillReach(t, pod, m.probes(s.requests()...))
	stillReach(t, stranger, m.probes(requestsTo(stranger.ip, "", tcpPort)...))
}
