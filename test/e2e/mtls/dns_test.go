package mtls

import (
	"fmt"
	"net"
	"net/netip"
	"testing"

	"github.com/miekg/dns"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func TestDNSAnswersForTheMeshAndForwardsTheRest(t *testing.T) {
	t.Parallel()
	m := sharedMesh(t)
	namespace, upstream := m.Namespace(t), harness.NewIP(t)
	outside := netip.MustParsePrefix("192.0.2.53/32")
	serveDNS(t, upstream, outside.Addr())
	search := namespace + ".svc.cluster.local"
	w := m.startInjected(t, namespace, "web", "--dnsCapture",
		"--resolvConf="+harness.WriteFile(t, "resolv.conf", fmt.Sprintf("nameserver %s\nsearch %s\n", upstream, search)))

	// The pod asks its usual name server, and the redirection does the rest.
	await := func(network, name string, want netip.Prefix) (found netip.Addr) {
		t.Helper()
		harness.Eventually(t, name+" in "+want.String(), func() error {
			conn, err := w.pod.DialContext(t.Context(), network, harness.HostPort(upstream, 53))
			if err != nil {
				return err
			}
			defer conn.Close()
			reply, _, err := new(dns.Client).ExchangeWithConn(new(dns.Msg).SetQuestion(name+".", dns.TypeA), &dns.Conn{Conn: conn})
			if err != nil {
				return err
			}
			for _, record := range reply.Answer {
				if found, _ = netip.ParseAddr(dns.Field(record, 1)); want.Contains(found) {
					return nil
				}
			}
			return fmt.Errorf("got %v", reply.Answer)
		})
		return found
	}

	// Two entries on one TCP port can be told apart only by their automatic addresses.
	automatic := netip.MustParsePrefix("240.240.0.0/16")
	entries := map[string]string{}
	for _, name := range []string{"db", "cache"} {
		backend := harness.StartBackend(t, harness.BackendOptions{Name: name, Protocol: echo.TCP, Address: harness.HostPort(harness.NewIP(t), tcpPort)})
		entries[name] = fmt.Sprintf(`{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: %[1]s}, spec: {hosts: [%[1]s.dns.test], exportTo: [.],
			resolution: STATIC, ports: [{name: tcp, number: %d, protocol: TCP}], endpoints: [{address: %s}]}}`, name, tcpPort, backend.Address.Addr())
		m.Apply(t, namespace, entries[name])
	}
	for name := range entries {
		harness.AwaitBackend(t, name, w.request("", await("udp", name+".dns.test", automatic), tcpPort).Do)
	}
	await("tcp", "db.dns.test", automatic)
	await("udp", "db.dns.test."+search, automatic)
	await("udp", w.host(), outside)

	m.Apply(t, namespace, `{apiVersion: networking.istio.io/v1, kind: ServiceEntry, metadata: {name: wild},
		spec: {hosts: ["*.wild.test"], exportTo: [.], addresses: [198.51.100.7], ports: [{name: http, number: 80, protocol: HTTP}]}}`)
	await("udp", "a.b.wild.test", netip.MustParsePrefix("198.51.100.7/32"))

	m.Delete(t, namespace, entries["db"])
	await("udp", "db.dns.test", outside)
}

// serveDNS gives one answer to every question.
func serveDNS(t *testing.T, at, answer netip.Addr) {
	conn, err := net.ListenPacket("udp", harness.HostPort(at, 53))
	harness.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		_ = dns.ActivateAndServe(nil, conn, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
			reply := new(dns.Msg).SetReply(query)
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: query.Question[0].Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: answer.AsSlice()}}
			_ = w.WriteMsg(reply)
		}))
	}()
}
