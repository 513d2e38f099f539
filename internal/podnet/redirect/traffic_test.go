package redirect

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/podnet/netns"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func TestMain(m *testing.M) { harness.MainInPrivateNetwork(m) }

func open(t *testing.T, pod *harness.Pod) *netns.Namespace {
	ns, err := netns.Open(pod.Path())
	harness.Must(t, err)
	t.Cleanup(ns.Close)
	return ns
}

// A scene is a captured pod and a peer. Whatever listens in them answers with its name.
type scene struct{ pod, peer *harness.Pod }

func newScene(t *testing.T, r Redirection) scene {
	harness.RequireIPv6(t)
	s := scene{harness.NewPod(t), harness.NewPod(t)}
	harness.Must(t, r.Install(open(t, s.pod)))
	for address, name := range map[string]string{
		":15001": "outbound", ":15006": "inbound", ":15008": "tunnel", ":15053": "dns", ":15021": "app", ":80": "app", ":81": "app",
	} {
		harness.StartBackend(t, harness.BackendOptions{Name: name, Address: address, Pod: s.pod})
	}
	for _, address := range []string{":53", ":80", ":81"} {
		harness.StartBackend(t, harness.BackendOptions{Name: "peer", Address: address, Pod: s.peer})
	}
	return s
}

// A socket says who opens a connection.
type socket struct {
	uid, gid, mark int
	source         netip.Addr // need not be the pod's own
}

func (s socket) dial(pod *harness.Pod) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) (err error) {
			_ = raw.Control(func(fd uintptr) {
				err = errors.Join(unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_MARK, s.mark),
					unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_TRANSPARENT, 1))
			})
			return err
		}}
		if s.source.IsValid() {
			dialer.LocalAddr = &net.TCPAddr{IP: s.source.AsSlice()}
		}
		err = pod.Do(func() error {
			// A socket belongs to the file-system ids of the thread that makes it.
			_, _ = unix.Setfsuid(s.uid), unix.Setfsgid(s.gid)
			defer func() { _, _ = unix.Setfsuid(0), unix.Setfsgid(0) }()
			conn, err = dialer.DialContext(ctx, network, address)
			return err
		})
		return conn, err
	}
}

// A flow is a connection, over one IP version, and who should answer it.
type flow struct {
	from *harness.Pod
	by   socket
	to   netip.Addr
	port int
	want string
}

// ends are a scene's addresses of one IP version.
type ends struct{ pod, peer, localhost, inboundSource netip.Addr }

func (s scene) expect(t *testing.T, flows func(ends) map[string]flow) {
	t.Helper()
	for _, e := range []ends{
		{s.pod.IP, s.peer.IP, netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr(capture.InboundSourceV4)},
		{s.pod.IPv6, s.peer.IPv6, netip.IPv6Loopback(), inboundSourceV6},
	} {
		for name, f := range flows(e) {
			reply, err := echo.Call(echo.Request{Address: harness.HostPort(f.to, f.port), Dial: f.by.dial(f.from)}.Do).Once(t.Context())
			if err := errors.Join(err, reply.From(f.want)); err != nil {
				t.Errorf("%s (%s): %v", name, f.to, err)
			}
		}
	}
}

func sidecar(t *testing.T, annotations map[string]string, dns bool) Redirection {
	plan, err := capture.ParseSidecar(annotations)
	harness.Must(t, err)
	plan.DNS = dns
	return Sidecar(plan)
}

func TestSidecarTraffic(t *testing.T) {
	s := newScene(t, sidecar(t, nil, true))
	app, proxy := socket{}, socket{uid: 1337}
	s.expect(t, func(e ends) map[string]flow {
		return map[string]flow{
			"outbound":                  {s.pod, app, e.peer, 80, "outbound"},
			"inbound":                   {s.peer, app, e.pod, 80, "inbound"},
			"health port":               {s.peer, app, e.pod, 15021, "app"},
			"tunnel port":               {s.peer, app, e.pod, 15008, "tunnel"},
			"to localhost":              {s.pod, app, e.localhost, 80, "app"},
			"to its own address":        {s.pod, app, e.pod, 80, "app"},
			"the proxy's user":          {s.pod, proxy, e.peer, 80, "peer"},
			"the proxy's group":         {s.pod, socket{gid: 1337}, e.peer, 80, "peer"},
			"the proxy to its own pod":  {s.pod, proxy, e.pod, 80, "inbound"},
			"the proxy to localhost":    {s.pod, proxy, e.localhost, 80, "app"},
			"the proxy's delivery":      {s.pod, socket{uid: 1337, source: e.inboundSource}, e.pod, 80, "app"},
			"DNS over TCP":              {s.pod, app, e.peer, 53, "dns"},
			"the proxy's DNS, over TCP": {s.pod, proxy, e.peer, 53, "peer"},
		}
	})
	s.expectDNS(t, proxy)
}

func TestSidecarAnnotations(t *testing.T) {
	const everywhere = "10.0.0.0/8,fd00::/8"
	type answers struct{ out80, out81, in80, in81 string }
	for name, c := range map[string]struct {
		annotations map[string]string
		want        answers
	}{
		"excluded ports": {map[string]string{capture.ExcludeOutboundPorts: "81", capture.ExcludeInboundPorts: "80"}, answers{"outbound", "peer", "app", "inbound"}},
		"included ports": {
			map[string]string{capture.IncludeOutboundIPRanges: "", capture.IncludeOutboundPorts: "81", capture.IncludeInboundPorts: "80"},
			answers{"peer", "outbound", "inbound", "app"},
		},
		"an excluded range beats an included port": {
			map[string]string{capture.ExcludeOutboundIPRanges: everywhere, capture.IncludeOutboundPorts: "81"}, answers{"peer", "peer", "inbound", "inbound"},
		},
		"included range":     {map[string]string{capture.IncludeOutboundIPRanges: everywhere, capture.IncludeInboundPorts: ""}, answers{"outbound", "outbound", "app", "app"}},
		"another range":      {map[string]string{capture.IncludeOutboundIPRanges: "192.0.2.0/24,2001:db8::/32"}, answers{"peer", "peer", "inbound", "inbound"}},
		"excluded interface": {map[string]string{capture.ExcludeInterfaces: "eth+"}, answers{"peer", "peer", "app", "app"}},
		"virtual interface":  {map[string]string{capture.KubevirtInterfaces: "eth0"}, answers{"outbound", "outbound", "outbound", "outbound"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, sidecar(t, c.annotations, false))
			s.expect(t, func(e ends) map[string]flow {
				return map[string]flow{
					"out to 80": {s.pod, socket{}, e.peer, 80, c.want.out80}, "out to 81": {s.pod, socket{}, e.peer, 81, c.want.out81},
					"in to 80": {s.peer, socket{}, e.pod, 80, c.want.in80}, "in to 81": {s.peer, socket{}, e.pod, 81, c.want.in81},
				}
			})
		})
	}
}

func TestAmbientTraffic(t *testing.T) {
	s := newScene(t, Ambient(capture.AmbientPlan{DNS: true}))
	app, ztunnel := socket{}, socket{mark: proxyMark}
	s.expect(t, func(e ends) map[string]flow {
		return map[string]flow{
			"outbound":                         {s.pod, app, e.peer, 80, "outbound"},
			"a sidecar's user is not exempt":   {s.pod, socket{uid: 1337, gid: 1337}, e.peer, 80, "outbound"},
			"inbound":                          {s.peer, app, e.pod, 80, "inbound"},
			"tunnel port":                      {s.peer, app, e.pod, 15008, "tunnel"},
			"to localhost":                     {s.pod, app, e.localhost, 80, "app"},
			"to its own address":               {s.pod, app, e.pod, 80, "app"},
			"ztunnel's own":                    {s.pod, ztunnel, e.peer, 80, "peer"},
			"delivery from the client's place": {s.pod, socket{mark: proxyMark, source: e.peer}, e.pod, 80, "app"},
			"DNS over TCP":                     {s.pod, app, e.peer, 53, "dns"},
		}
	})
	s.expectDNS(t, ztunnel)
}

func TestAmbientBypass(t *testing.T) {
	s := newScene(t, Ambient(capture.AmbientPlan{BypassInbound: true}))
	s.expect(t, func(e ends) map[string]flow {
		return map[string]flow{"inbound": {s.peer, socket{}, e.pod, 80, "app"}, "DNS is plain outbound": {s.pod, socket{}, e.peer, 53, "outbound"}}
	})
}

// expectDNS wants the application's datagrams to port 53 redirected, and the proxy's not.
func (s scene) expectDNS(t *testing.T, proxy socket) {
	t.Helper()
	serve := func(pod *harness.Pod, address netip.AddrPort, name string) {
		var server *net.UDPConn
		harness.Must(t, pod.Do(func() (err error) {
			server, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
			return err
		}))
		t.Cleanup(func() { _ = server.Close() })
		go func() {
			for _, client, err := server.ReadFromUDP(make([]byte, 1)); err == nil; _, client, err = server.ReadFromUDP(make([]byte, 1)) {
				_, _ = server.WriteToUDP([]byte(name), client)
			}
		}()
	}
	for resolver, localhost := range map[netip.Addr]string{s.peer.IP: "127.0.0.1", s.peer.IPv6: "::1"} {
		serve(s.peer, netip.AddrPortFrom(resolver, 53), "resolver")
		serve(s.pod, netip.AddrPortFrom(netip.MustParseAddr(localhost), capture.DNSPort), "proxy")
		for by, want := range map[socket]string{{}: "proxy", proxy: "resolver"} {
			conn, err := by.dial(s.pod)(t.Context(), "udp", harness.HostPort(resolver, 53))
			harness.Must(t, err)
			answer := make([]byte, 16)
			_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
			_, _ = conn.Write([]byte("?"))
			n, err := conn.Read(answer)
			if _ = conn.Close(); string(answer[:n]) != want {
				t.Errorf("a query to %s by %+v was answered by %q, want %q: %v", resolver, by, answer[:n], want, err)
			}
		}
	}
}
