package mesh_test

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/vishvananda/netlink"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh/meshtest"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

func anyName(string) bool { return true }

// serveDNS gives a pod its own name servers, at the addresses where Envoy looks for them. They
// resolve some names to loopback, and say nothing of the others.
func serveDNS(t *testing.T, pod *harness.Pod, answers func(name string) bool) {
	t.Helper()
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, question *dns.Msg) {
		q, reply := question.Question[0], new(dns.Msg).SetReply(question)
		if q.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: q.Qclass, Ttl: 60}, A: net.IPv4(127, 0, 0, 1)}}
		}
		if answers(q.Name) {
			_ = w.WriteMsg(reply)
		}
	})
	addresses := map[netip.Addr]bool{loopback: true}
	if config, err := dns.ClientConfigFromFile("/etc/resolv.conf"); err == nil {
		for _, server := range config.Servers {
			if address, err := netip.ParseAddr(server); err == nil && address.Is4() {
				addresses[address] = true
			}
		}
	}
	for address := range addresses {
		server := &dns.Server{Handler: handler}
		harness.Must(t, pod.Do(func() error {
			link, err := netlink.LinkByName("lo")
			if err == nil && !address.IsLoopback() {
				err = netlink.AddrAdd(link, &netlink.Addr{IPNet: netlink.NewIPNet(address.AsSlice())})
			}
			if err == nil {
				server.PacketConn, err = net.ListenPacket("udp", harness.HostPort(address, 53))
			}
			return err
		}))
		go server.ActivateAndServe() //nolint:errcheck // It ends with its socket.
		t.Cleanup(func() { _ = server.PacketConn.Close() })
	}
}

// byDNS returns an entry that leads from port 8000 to port 8001 of its host.
func byDNS(id, host string) string {
	return object("ServiceEntry", id, "hosts: ["+host+"], resolution: DNS, ports: [{name: http, number: 8000, protocol: HTTP, targetPort: 8001}]")
}

// dnsClient returns a pod with a backend for [byDNS], its Envoy, and a request through that.
func (l *liveMesh) dnsClient(t *testing.T, host string, answers func(name string) bool) (*harness.Envoy, echo.Call) {
	t.Helper()
	pod := harness.NewPod(t)
	serveDNS(t, pod, answers)
	harness.StartBackend(t, harness.BackendOptions{Name: "site", Address: harness.Loopback(8001), Pod: pod})
	envoy := l.launchEnvoy(t, pod, podNode("b", "client", func(n *proxy.Node) { n.Interception = proxy.None }))
	return envoy, echo.Request{Address: harness.Loopback(8000), Host: host, Dial: pod.DialContext}.Do
}

func TestALookupThatHangsHoldsUpOtherNamespacesOnlyBriefly(t *testing.T) {
	l := newLiveMesh(t, meshtest.Config(t, ""))
	l.apply(t, byDNS("a/hangs", "hangs.example.com"), byDNS("b/site", "site.example.com"))
	envoy, call := l.dnsClient(t, "site.example.com", func(name string) bool { return !strings.HasPrefix(name, "hangs") })
	// Envoy's own limit on a lookup is 40 s at the least.
	harness.EventuallyWithin(t, 35*time.Second, "Envoy to serve", func() error {
		_, err := call.Once(t.Context())
		return err
	})

	l.apply(t, byDNS("a/hangs-too", "hangs-too.example.com"))
	awaitClusters := func(state, name string) {
		t.Helper()
		envoy.Await(t, name+" to be "+state, func() error {
			dump, err := envoy.Get("/config_dump?resource=dynamic_" + state + "_clusters")
			if err == nil && !strings.Contains(dump, name) {
				err = fmt.Errorf("these are: %.300s", dump)
			}
			return err
		})
	}
	awaitClusters("warming", "hangs-too.example.com")
	l.apply(t, web, webSlice("web", "10.1.0.1"))
	awaitClusters("active", webHost)
}

func TestAnEditOfADNSClusterLosesNoRequest(t *testing.T) {
	l := newLiveMesh(t, meshtest.Config(t, ""))
	l.apply(t, byDNS("b/site", "site.example.com"))
	envoy, call := l.dnsClient(t, "site.example.com", func(string) bool {
		time.Sleep(50 * time.Millisecond) // as for a name that no cache has
		return true
	})
	envoy.AwaitReady(t)
	load := harness.StartLoad(t, call)
	for edit := range 5 {
		l.apply(t, object("DestinationRule", "b/site", fmt.Sprintf("host: site.example.com, trafficPolicy: {connectionPool: {tcp: {connectTimeout: %ds}}}", 20+edit)))
		l.settled(t, envoy)
	}
	t.Logf("%+v", load.StopWithoutLoss(t))
}

func TestAHostWithAFinalDotIsLookedUpWithoutTheSearchDomains(t *testing.T) {
	t.Setenv("LOCALDOMAIN", "search.test")
	t.Setenv("RES_OPTIONS", "ndots:5")
	l := newLiveMesh(t, meshtest.Config(t, ""))
	l.apply(t, byDNS("b/sites", "absolute.example.com., relative.example.com"))
	var asked sync.Map
	envoy, call := l.dnsClient(t, "absolute.example.com", func(name string) bool {
		asked.Store(strings.ToLower(name), true)
		return true
	})
	envoy.AwaitReady(t)
	harness.AwaitBackend(t, "site", call)
	for name, want := range map[string]bool{
		"absolute.example.com.": true, "absolute.example.com.search.test.": false, "relative.example.com.search.test.": true,
	} {
		if _, got := asked.Load(name); got != want {
			t.Errorf("asked for %s: got %v, want %v", name, got, want)
		}
	}
}
