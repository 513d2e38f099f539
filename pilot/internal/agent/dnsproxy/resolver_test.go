package dnsproxy

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"github.com/miekg/dns"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"
)

const forwarded = "192.0.2.53"

func resource(name string, addresses ...string) *discoveryv3.Resource {
	var list structpb.ListValue
	for _, address := range addresses {
		list.Values = append(list.Values, structpb.NewStringValue(address))
	}
	packed, _ := anypb.New(&list)
	return &discoveryv3.Resource{Name: name, Version: "1", Resource: packed}
}

func serve(t *testing.T, handler dns.Handler) netip.AddrPort {
	sockets, err := Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	for errors.Is(err, syscall.EADDRINUSE) { // the port was free only for TCP
		sockets, err = Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	}
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = sockets.Serve(t.Context(), handler) }()
	return sockets.Addr()
}

func upstream(t *testing.T, code int) netip.AddrPort {
	return serve(t, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetRcode(query, code)
		if code == dns.RcodeSuccess {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: query.Question[0].Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.ParseIP(forwarded)}}
		}
		_ = w.WriteMsg(reply)
	}))
}

func resolver(t *testing.T, upstreams []netip.AddrPort, hosts ...*discoveryv3.Resource) netip.AddrPort {
	table := new(Table)
	if err := table.apply(&discoveryv3.DeltaDiscoveryResponse{Resources: hosts}); err != nil {
		t.Fatal(err)
	}
	return serve(t, NewResolver(Config{
		Table: table, Upstreams: upstreams, Search: []string{"shop.svc.cluster.local", "svc.cluster.local"}, ClusterDomain: "cluster.local",
		Log: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(),
	}))
}

func ask(t *testing.T, network string, server netip.AddrPort, name string, kind uint16) *dns.Msg {
	t.Helper()
	client := dns.Client{Net: network, Timeout: 30 * upstreamTimeout}
	reply, _, err := client.Exchange(new(dns.Msg).SetQuestion(name, kind), server.String())
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func TestWhoAnswersWhat(t *testing.T) {
	server := resolver(t, []netip.AddrPort{upstream(t, dns.RcodeSuccess)},
		resource("db.service.consul", "240.0.0.1", "2001:2::1"), resource("v4.example.com", "240.0.0.2"),
		resource("*.example.com", "240.0.0.3"), resource("*.eu.example.com", "240.0.0.4"), resource("*.local", "240.0.0.5"),
		resource("web.prod.shop", "240.0.0.6"))
	for _, c := range []struct {
		name string
		kind uint16
		want string
	}{
		{"db.service.consul.", dns.TypeA, "240.0.0.1"},
		{"DB.Service.Consul.", dns.TypeAAAA, "2001:2::1"},
		{"v4.example.com.", dns.TypeAAAA, ""},
		{"db.service.consul.shop.svc.cluster.local.", dns.TypeA, "db.service.consul. 240.0.0.1"},
		{"a.b.example.com.", dns.TypeA, "240.0.0.3"},
		{"a.eu.example.com.", dns.TypeA, "240.0.0.4"},
		{"example.com.", dns.TypeA, forwarded},
		{"a.example.com.svc.cluster.local.", dns.TypeA, forwarded},
		{"web.shop.svc.cluster.local.", dns.TypeA, forwarded},
		{"web.prod.shop.svc.cluster.local.", dns.TypeA, forwarded},
		{"web.shop.svc.cluster.local.example.com.", dns.TypeA, forwarded},
		{"db.service.consul.", dns.TypeSRV, forwarded},
	} {
		for _, network := range []string{"udp", "tcp"} {
			reply := ask(t, network, server, c.name, c.kind)
			var values []string
			for _, record := range reply.Answer {
				values = append(values, dns.Field(record, 1))
			}
			if got := strings.Join(values, " "); got != c.want || reply.Rcode != dns.RcodeSuccess {
				t.Errorf("%s %s over %s: got %q with code %d, want %q", dns.Type(c.kind), c.name, network, got, reply.Rcode, c.want)
			}
		}
	}
}

func TestForwardingMovesOnFromFailuresOnly(t *testing.T) {
	failing, denying, working := upstream(t, dns.RcodeServerFailure), upstream(t, dns.RcodeNameError), upstream(t, dns.RcodeSuccess)
	hangingUp := serve(t, dns.HandlerFunc(func(w dns.ResponseWriter, _ *dns.Msg) { _ = w.Close() }))
	for want, upstreams := range map[int][]netip.AddrPort{
		dns.RcodeSuccess:       {hangingUp, failing, working},
		dns.RcodeNameError:     {denying, working},
		dns.RcodeServerFailure: {hangingUp},
	} {
		if got := ask(t, "tcp", resolver(t, upstreams), "example.com.", dns.TypeA).Rcode; got != want {
			t.Errorf("got code %d, want %d", got, want)
		}
	}
}

func TestLongAnswerIsCutOverUDPOnly(t *testing.T) {
	var addresses []string
	for i := range 100 {
		addresses = append(addresses, fmt.Sprint("240.0.0.", i))
	}
	server := resolver(t, nil, resource("many.example.com", addresses...))
	short, whole := ask(t, "udp", server, "many.example.com.", dns.TypeA), ask(t, "tcp", server, "many.example.com.", dns.TypeA)
	if !short.Truncated || whole.Truncated || len(whole.Answer) != len(addresses) {
		t.Errorf("over UDP %d records, over TCP %d", len(short.Answer), len(whole.Answer))
	}
}

func TestBadHostHarmsNoOther(t *testing.T) {
	var table Table
	err := table.apply(&discoveryv3.DeltaDiscoveryResponse{Resources: []*discoveryv3.Resource{
		resource("bad", "nonsense"), resource("good", "240.0.0.1"), resource("gone", "240.0.0.2"),
	}})
	if err == nil || !strings.Contains(err.Error(), `"bad"`) {
		t.Errorf("got %v", err)
	}
	_ = table.apply(&discoveryv3.DeltaDiscoveryResponse{RemovedResources: []string{"gone"}})
	if got := slices.Collect(maps.Keys(table.versions())); !slices.Equal(got, []string{"good"}) {
		t.Errorf("the table holds %q", got)
	}
}
