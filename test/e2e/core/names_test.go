package core_test

import (
	"errors"
	"fmt"
	"regexp"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func externalName(name, target string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: ExternalName, externalName: %s}}", name, target)
}

func TestHTTPIsRoutedByEveryFormOfTheName(t *testing.T) {
	m := sharedMesh(t)
	s, pod := newSite(t, "names", shop, httpPort, sniffedHTTP), startBackend(t, "pod", httpPort, sniffedHTTP)
	m.apply(t, shop, s.service(), s.slice(pod))
	for _, host := range []string{"names", "names.shop", "names.shop.svc", s.host, s.host + ".", "NAMES.shop:80", ""} {
		reach(t, pod, m.probes(requestsTo(s.vip, host, s.ports...)...))
	}
}

func TestASniffedPortKeepsTheClientsHTTPVersion(t *testing.T) {
	m := sharedMesh(t)
	s, pod := newSite(t, "sniffed", shop, sniffedHTTP), startBackend(t, "pod", sniffedHTTP)
	m.apply(t, shop, s.service(), s.slice(pod))
	for version, h2c := range map[string]bool{"HTTP/1.1": false, "HTTP/2.0": true} {
		request := s.requests()[0]
		request.H2C = h2c
		for _, reply := range reach(t, pod, m.probes(request)) {
			if reply.Protocol != version || !proxiedAsHTTP(reply) {
				t.Errorf("%s arrived as %s, with the headers %v", version, reply.Protocol, reply.Header)
			}
		}
	}
}

func proxiedAsHTTP(reply echo.Reply) bool { return reply.Header.Get("X-Forwarded-Proto") != "" }

func TestEntriesWithoutAddressesAreToldApartByHostAndSNI(t *testing.T) {
	m := sharedMesh(t)
	ports := []port{httpPort, tlsPort}
	exact, wild, dialled := startBackend(t, "exact", ports...), startBackend(t, "wild", ports...), startBackend(t, "dialled", ports...)
	const spec = "hosts: [%q], ports: %s, resolution: STATIC, endpoints: %s"
	m.apply(t, shop,
		serviceEntry("exact", fmt.Sprintf(spec, "api.sni.test", entryPorts(ports...), entryEndpoints(exact))),
		serviceEntry("wild", fmt.Sprintf(spec, "*.sni.test", entryPorts(ports...), entryEndpoints(wild))))
	reach(t, wild, m.probes(requestsTo(dialled.ip, "www.sni.test", ports...)...))
	reach(t, exact, m.probes(requestsTo(dialled.ip, "api.sni.test", ports...)...))
	stillReach(t, dialled, m.probes(requestsTo(dialled.ip, "other.test", ports...)...))
}

func TestAHeadlessServiceKeepsTheClientsChoiceOfPod(t *testing.T) {
	m := sharedMesh(t)
	s := site{name: "db", host: "db.shop.svc.cluster.local", ports: everyPort}
	first, second := startBackend(t, "db-0", s.ports...), startBackend(t, "db-1", s.ports...)
	m.apply(t, shop, s.service(), s.slice(first))
	m.awaitCluster(t, s, first)
	m.apply(t, shop, s.slice(first, second)) // scaling up must add the new pod's listeners
	m.awaitCluster(t, s, second)
	for range 3 {
		for _, pod := range []backend{first, second} {
			stillReach(t, pod, m.probes(requestsTo(pod.ip, s.host, s.ports...)...))
		}
	}
}

// awaitCluster waits until requests for a pod go through the site's clusters, and do not merely pass through.
func (m *mesh) awaitCluster(t *testing.T, s site, pod backend) {
	t.Helper()
	for _, client := range m.clients {
		for _, p := range s.ports {
			counters := regexp.QuoteMeta(fmt.Sprintf("cluster.outbound|%d||%s.upstream_", p.number, s.host)) + "(cx|rq)_total$"
			probe := probesFrom(client, requestsTo(pod.ip, pod.name+"."+s.host, p)...)[0]
			harness.Eventually(t, probe.what+" to use the Service's cluster", func() error {
				before := client.Stat(t, counters)
				if _, err := probe.answeredBy(t.Context(), pod); err != nil || client.Stat(t, counters) > before {
					return err
				}
				return errors.New("it passed through")
			})
		}
	}
}

func TestExternalNameIsAnotherNameForItsTarget(t *testing.T) {
	m := sharedMesh(t)
	ports := []port{httpPort, tlsPort}
	inside, outside, dialled := startBackend(t, "inside", ports...), startBackend(t, "outside", ports...), startBackend(t, "dialled", ports...)
	service := newSite(t, "target", shop, httpPort)
	m.apply(t, shop, service.service(), service.slice(inside),
		serviceEntry("target", fmt.Sprintf("hosts: [target.test], ports: %s, resolution: STATIC, endpoints: %s", entryPorts(ports...), entryEndpoints(outside))),
		externalName("alias", service.host), externalName("chained", "alias.shop.svc.cluster.local"))
	for _, host := range []string{"alias", "alias.shop", "chained.shop.svc.cluster.local"} {
		reach(t, inside, m.probes(requestsTo(service.vip, host, httpPort)...))
	}

	byAlias := m.probes(requestsTo(dialled.ip, "alias.shop.svc.cluster.local", ports...)...)
	m.apply(t, shop, externalName("alias", "target.test")) // only the target changes
	reach(t, outside, byAlias)
	m.apply(t, shop, externalName("alias", "unknown.test"))
	reach(t, dialled, byAlias)
}
