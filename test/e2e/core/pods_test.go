package core_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/internal/testing/harness/sidecar"
)

// serve makes a sidecar's pod, which runs app, the one endpoint of a Service.
func (m *mesh) serve(t *testing.T, s site, app backend) {
	t.Helper()
	selecting := strings.Replace(s.service(), "spec: {", "spec: {selector: {app: "+app.name+"}, ", 1)
	m.apply(t, shop, app.readyPod("app: "+app.name), selecting, s.sliceOfPod(app))
}

func expectSource(t *testing.T, want string, replies []echo.Reply) {
	t.Helper()
	for _, reply := range replies {
		if netip.MustParseAddrPort(reply.Remote).Addr().String() != want {
			t.Errorf("a request to %s came from %s, not from the pod's own proxy at %s", reply.Local, reply.Remote, want)
		}
	}
}

func TestInboundTrafficGoesThroughTheSidecar(t *testing.T) {
	m := sharedMesh(t)
	pod := harness.NewPod(t)
	s := newSite(t, "served", shop, append([]port{{"mysql", 3306, echo.ServerFirst}}, everyPort...)...)
	app := startBackendAt(t, "served", pod, pod.IP, append([]port{unlisted}, s.ports...)...)
	m.serve(t, s, app)
	server := sidecar.Start(t, sidecar.Options{XDS: m.xds(), Name: app.name, Namespace: shop, Pod: pod})

	fromOthers := append(m.probes(s.requests()...), m.probes(requestsTo(pod.IP, "", unlisted)...)...)
	expectSource(t, capture.InboundSourceV4, reach(t, app, fromOthers))
	expectSource(t, capture.InboundSourceV4, reach(t, app, probesFrom(server, s.requests()...)))
	for _, p := range []port{httpPort, grpcPort, sniffedHTTP} {
		if server.Stat(t, fmt.Sprintf(`^cluster\.inbound\|%d\|\|\.upstream_rq_200$`, p.number)) == 0 {
			t.Errorf("port %s was not proxied as HTTP", p.name)
		}
	}
	// Aimed at the proxy's own ports, a connection would loop.
	refused(t, 0, m.probes(requestsTo(pod.IP, "", port{"", capture.InboundPort, echo.TCP}, port{"", capture.OutboundPort, echo.TCP})...))
}

func newIPv6Pod(t *testing.T) *harness.Pod {
	t.Helper()
	pod := harness.NewPod(t)
	harness.Must(t, pod.Do(func() error {
		eth0, err := netlink.LinkByName("eth0")
		if err != nil {
			return err
		}
		addresses, err := netlink.AddrList(eth0, netlink.FAMILY_V4)
		if err != nil {
			return err
		}
		return netlink.AddrDel(eth0, &addresses[0])
	}))
	return pod
}

func TestIPv6Only(t *testing.T) {
	harness.RequireIPv6(t)
	m := sharedMesh(t)
	start := func(name string, pod *harness.Pod) *sidecar.Sidecar {
		return sidecar.Start(t, sidecar.Options{XDS: harness.HostPort(harness.HostIPv6, m.xdsPort), Name: name, Namespace: shop, Pod: pod, IP: pod.IPv6})
	}
	pod := newIPv6Pod(t)
	app, stranger := startBackendAt(t, "six", pod, pod.IPv6, everyPort...), startBackendAt(t, "stranger", nil, harness.HostIPv6, httpPort, unlisted)
	s := site{"six", "six.shop.svc.cluster.local", netip.MustParseAddr("fd00:96::6"), everyPort}
	m.serve(t, s, app)
	// Services with no address of the proxy's family must not make it reject its listeners.
	m.apply(t, shop, newSite(t, "four", shop, everyPort...).service(), site{name: "no-address", ports: everyPort}.service())
	start(app.name, pod)
	client := start("client", newIPv6Pod(t))

	expectSource(t, capture.InboundSourceV6, reach(t, app, probesFrom(client, s.requests()...)))
	stillReach(t, app, probesFrom(client, requestsTo(s.vip, "", httpPort, sniffedHTTP)...))
	stillReach(t, stranger, probesFrom(client, requestsTo(stranger.ip, "stranger.test", httpPort, unlisted)...))
}

func TestWithoutRedirectionEnvoyListensOnLoopback(t *testing.T) {
	m := sharedMesh(t)
	s := newSite(t, "plain", "plain", port{"http", 8080, echo.HTTP}, grpcPort, tcpPort)
	app, pod := startBackend(t, "app", s.ports...), harness.NewPod(t)
	m.apply(t, "plain", s.service(), s.slice(app), istioObject("Sidecar", "default", `egress: [{hosts: ["./*"]}]`))
	envoy := harness.StartEnvoy(t, harness.EnvoyOptions{Pod: pod, Bootstrap: harness.Fairway(t, "bootstrap", "--xds="+m.xds(), "--namespace=plain")})
	client := &sidecar.Sidecar{Envoy: envoy, Name: "plain", Pod: pod}
	reach(t, app, probesFrom(client, requestsTo(netip.MustParseAddr("127.0.0.1"), s.host, s.ports...)...))
}
