package core_test

import (
	"slices"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func TestEveryProtocolReachesAServiceAndAnEntry(t *testing.T) {
	m := sharedMesh(t)
	ports := append(slices.Clone(everyPort), port{"mysql", 3306, echo.ServerFirst})
	service, pod := newSite(t, "all", shop, ports...), startBackend(t, "pod", ports...)
	m.apply(t, shop, service.service(), service.slice(pod))
	reach(t, pod, m.probes(service.requests()...))

	for _, resolution := range []string{"STATIC", "DNS", "DNS_ROUND_ROBIN"} {
		entry, machine := newSite(t, "outside", shop, everyPort...), startBackend(t, resolution, everyPort...)
		entry.host = "outside.test"
		m.apply(t, shop, entry.entry(resolution, machine))
		reach(t, machine, m.probes(entry.requests()...))
	}
}

// A mover changes where a site's traffic goes while clients keep calling it.
type mover struct {
	*mesh
	site   site
	probes []probe
	start  func(t *testing.T, name string) backend
}

func envoyMover(t *testing.T, name string) mover {
	m := sharedMesh(t)
	s := newSite(t, name, shop, httpPort, grpcPort, tcpPort)
	return mover{m, s, m.probes(s.requests()...), func(t *testing.T, name string) backend { return startBackend(t, name, s.ports...) }}
}

// roll replaces the backends in a rolling update and then all at once, and stops those that have left.
func (m mover) roll(t *testing.T, declare func(...backend) string) {
	first, second, third := m.start(t, "first"), m.start(t, "second"), m.start(t, "third")
	m.apply(t, shop, declare(first))
	reach(t, first, m.probes)
	steady := startLoads(t, m.probes)

	m.apply(t, shop, declare(first, second))
	steady.reach(t, second)
	m.apply(t, shop, declare(third))
	steady.reach(t, third)
	first.stop()
	second.stop()
	steady.stopWithoutLoss(t)
}

func (m mover) rollService(t *testing.T) {
	m.apply(t, shop, m.site.service())
	m.roll(t, m.site.slice)
}

func (m mover) rollEntry(t *testing.T) {
	m.roll(t, func(backends ...backend) string { return m.site.entry("STATIC", backends...) })
}

// handOver lets a Service take an entry's hostname and address, and give them back, twice.
func (m mover) handOver(t *testing.T, resolution string) {
	machine, pod := m.start(t, "machine"), m.start(t, "pod")
	m.apply(t, shop, m.site.slice(pod), m.site.entry(resolution, machine))
	reach(t, machine, m.probes)
	steady := startLoads(t, m.probes)
	for range 2 {
		m.apply(t, shop, m.site.service())
		steady.reach(t, pod)
		for range 5 {
			stillReach(t, pod, m.probes) // the loser keeps no share
		}
		m.api.Delete(t, shop, m.site.service())
		steady.reach(t, machine)
	}
	steady.stopWithoutLoss(t)
}

func TestRollingEndpointsLosesNoRequest(t *testing.T) {
	t.Run("Service", func(t *testing.T) { envoyMover(t, "rolling-service").rollService(t) })
	t.Run("ServiceEntry", func(t *testing.T) { envoyMover(t, "rolling-entry").rollEntry(t) })
}

func TestHandingANameToAServiceAndBackLosesNoRequest(t *testing.T) {
	t.Run("static entry", func(t *testing.T) { envoyMover(t, "from-static").handOver(t, "STATIC") })
	t.Run("DNS entry", func(t *testing.T) { envoyMover(t, "from-dns").handOver(t, "DNS") })
}
