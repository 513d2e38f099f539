package core_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// unlisted is a port that no service has.
var unlisted = port{"tcp", 9999, echo.TCP}

func TestUnknownDestinationsPassUnlessTheRegistryIsAllThereIs(t *testing.T) {
	m := sharedMesh(t)
	known, pod := newSite(t, "known", shop, everyPort...), startBackend(t, "pod", everyPort...)
	stranger := startBackend(t, "stranger", append([]port{unlisted}, everyPort...)...)
	unknown := func(ports ...port) []probe { return m.probes(requestsTo(stranger.ip, "stranger.test", ports...)...) }
	m.apply(t, shop, known.service(), known.slice(pod))
	reach(t, pod, m.probes(known.requests()...))
	reach(t, stranger, append(unknown(everyPort...), unknown(unlisted)...))

	registryOnly := istioObject("Sidecar", "default", `outboundTrafficPolicy: {mode: REGISTRY_ONLY}, egress: [{hosts: ["*/*"]}]`)
	m.apply(t, shop, registryOnly)
	refused(t, 502, unknown(httpPort))
	refused(t, 0, append(unknown(everyPort...), unknown(unlisted)...))
	stillReach(t, pod, m.probes(known.requests()...))

	m.apply(t, shop, serviceEntry("stranger", fmt.Sprintf("hosts: [stranger.test], ports: %s", entryPorts(httpPort, tlsPort))),
		serviceEntry("range", fmt.Sprintf("hosts: [range.test], addresses: [%s/31], ports: %s", stranger.ip, entryPorts(unlisted))))
	reach(t, stranger, unknown(httpPort, tlsPort, unlisted))
	refused(t, 0, m.probes(requestsTo(stranger.ip, "other.test", httpPort, tlsPort, tcpPort)...))

	m.api.Delete(t, shop, registryOnly)
	reach(t, stranger, unknown(everyPort...))
	m.configure(t, "outboundTrafficPolicy: {mode: REGISTRY_ONLY}")
	refused(t, 0, unknown(grpcPort, tcpPort))
	m.configure(t, "{}")
	reach(t, stranger, unknown(everyPort...))
}

func TestAServiceThatNamesPort443GRPCDoesNotBreakOutboundTLS(t *testing.T) {
	m := sharedMesh(t)
	grpc443, https := port{"grpc", 443, echo.GRPC}, port{"https", 443, echo.HTTPS}
	s, pod := newSite(t, "odd", "elsewhere", grpc443), startBackend(t, "pod", grpc443)
	stranger, declared := startBackend(t, "stranger", https), startBackend(t, "declared", https)
	m.apply(t, "elsewhere", s.service(), s.slice(pod))
	reach(t, pod, m.probes(s.requests()...))
	stillReach(t, stranger, m.probes(requestsTo(stranger.ip, "stranger.test", https)...))

	m.apply(t, shop, serviceEntry("declared", fmt.Sprintf("hosts: [declared.test], ports: %s, resolution: STATIC, endpoints: %s", entryPorts(https), entryEndpoints(declared))))
	reach(t, declared, m.probes(requestsTo(stranger.ip, "declared.test", https)...))
	stillReach(t, stranger, m.probes(requestsTo(stranger.ip, "stranger.test", https)...))
	stillReach(t, pod, m.probes(s.requests()...))
}

func TestAClientGetsOnlyWhatIsExportedToItAndImported(t *testing.T) {
	m := sharedMesh(t)
	ports := []port{httpPort, tcpPort}
	own, foreign, pod := newSite(t, "own", shop, ports...), newSite(t, "foreign", "bank", ports...), startBackend(t, "pod", ports...)
	direct, toForeign := foreign.standIn(t), m.probes(foreign.requests()...)
	m.apply(t, shop, own.service(), own.slice(pod))
	m.apply(t, "bank", foreign.service(), foreign.slice(pod))
	reach(t, pod, append(m.probes(own.requests()...), toForeign...))

	steady := startLoads(t, m.probes(own.requests()...))
	m.apply(t, "istio-system", istioObject("Sidecar", "default", `egress: [{hosts: ["./*"]}]`))
	reach(t, direct, toForeign)
	m.awaitNoMention(t, foreign.host)

	m.apply(t, shop, istioObject("Sidecar", "default", `egress: [{hosts: ["./*", "bank/`+foreign.host+`"]}]`))
	reach(t, pod, toForeign)

	m.apply(t, "bank", strings.Replace(foreign.service(), "metadata: {", "metadata: {annotations: {networking.istio.io/exportTo: .}, ", 1))
	reach(t, direct, toForeign)
	steady.stopWithoutLoss(t)
}

func TestDiscoverySelectorsAndNamespaceLabelsApplyLive(t *testing.T) {
	m := sharedMesh(t)
	s, pod := newSite(t, "hidden", "lab", httpPort, tcpPort), startBackend(t, "pod", httpPort, tcpPort)
	direct, probes := s.standIn(t), m.probes(s.requests()...)
	label := func(value string) {
		m.api.Apply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {mesh: "+value+"}}}")
	}
	label("outside")
	m.apply(t, "lab", s.service(), s.slice(pod))
	reach(t, pod, probes)
	m.configure(t, "discoverySelectors: [{matchExpressions: [{key: mesh, operator: NotIn, values: [outside]}]}]")
	reach(t, direct, probes)
	label("inside")
	reach(t, pod, probes)
}

func (m *mesh) awaitNoMention(t *testing.T, host string) {
	t.Helper()
	for _, client := range m.clients {
		harness.Eventually(t, client.Name+" to lose the clusters of "+host, func() error {
			clusters, err := client.Get("/clusters")
			if strings.Contains(clusters, host) {
				return errors.New("it still has some")
			}
			return err
		})
	}
}
