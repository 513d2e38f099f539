package traffic

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

// entry returns a ServiceEntry with one port, that leads to a port of one of the backends.
func (s *service) entry(host, addresses, protocol string, port, backend, target int) object {
	return serviceEntry(fmt.Sprintf(`{hosts: ["%s"], addresses: [%s], resolution: STATIC, ports: [{name: port, number: %d, protocol: "%s", targetPort: %d}], endpoints: [{address: %s}]}`,
		host, addresses, port, protocol, target, s.backends[backend].ip)).named(fmt.Sprintf("entry-%x", xxhash.Sum64String(host)))
}

func (s *service) dial(protocol echo.Protocol, address string, port int, host string) echo.Call {
	return s.call(echo.Request{Protocol: protocol, Address: harness.HostPort(netip.MustParseAddr(address), port), Host: host})
}

func TestTLSEntriesAreToldApartByName(t *testing.T) {
	const port = 4431
	s := newService(t)
	s.apply(t,
		s.entry("maps.tls.example", "203.0.113.0/25", "TLS", port, 0, tlsPort),
		s.entry("news.tls.example", "203.0.113.0/25", "TLS", port, 1, tlsPort),
		s.entry("wide.tls.example", "203.0.113.0/24", "TLS", port, 2, tlsPort),
		s.entry("anywhere.tls.example", "", "TLS", port, 2, tlsPort),
		s.entry("web.tls.example", "", "HTTP", port, 0, httpPort),
		s.entry("rates.tls.example", "198.51.100.1", "TLS", port, 0, tlsPort),
		s.entry("tax.tls.example", "198.51.100.1", "TLS", port, 1, tlsPort),
		serviceEntry(fmt.Sprintf(`{hosts: [video.tls.example], addresses: ["%s"], ports: [{name: tls, number: %d, protocol: TLS}]}`,
			netip.PrefixFrom(s.backends[0].ip, 24).Masked(), tlsPort)).named("video"),
	)
	for name, want := range map[string]string{"maps": "v1", "news": "v2", "wide": "v3", "anywhere": "v3"} {
		settlesOn(t, s.dial(echo.TLS, "203.0.113.7", port, name+".tls.example"), want)
	}
	reaches(t, s.dial(echo.HTTP, "203.0.113.7", port, "web.tls.example"), "v1")
	fails(t, s.dial(echo.TLS, "203.0.113.200", port, "maps.tls.example"))
	reaches(t, s.dial(echo.TLS, "198.51.100.1", port, "rates.tls.example"), "v1")
	reaches(t, s.dial(echo.TLS, "198.51.100.1", port, "tax.tls.example"), "v2")

	inRange := s.backends[0].ip.String()
	reaches(t, s.dial(echo.TLS, inRange, tlsPort, "video.tls.example"), "v1")
	fails(t, s.dial(echo.TLS, inRange, tlsPort, "unlisted.example"))
}

func TestARangeWithoutAProtocolTakesTCPAndHTTP(t *testing.T) {
	s := newService(t)
	s.apply(t, s.entry("tcp.range.example", "192.0.2.0/24", "", 4432, 1, tcpPort), s.entry("http.range.example", "192.0.2.0/24", "", 4435, 2, httpPort))
	settlesOn(t, s.dial(echo.TCP, "192.0.2.7", 4432, ""), "v2")
	if got := harness.AwaitBackend(t, "v3", s.dial(echo.HTTP, "192.0.2.7", 4435, "any.example")); got.Header.Get("X-Request-Id") == "" {
		t.Error("a request to the range was not proxied as HTTP")
	}
	settlesOn(t, s.dial(echo.HTTP, "198.51.100.7", 4435, "http.range.example"), "v3")
	answers(t, s.dial(echo.HTTP, "198.51.100.7", 4435, "any.example"), http.StatusBadGateway)
}

func TestEverySpellingOfAHostIsRouted(t *testing.T) {
	s := newService(t)
	vm := "vm." + clientNamespace + ".svc.cluster.local"
	s.apply(t, destinationRule(versions),
		s.entry("dotted.example", "", "HTTP", httpPort, 0, httpPort),
		s.entry("Absolute.example.", "", "HTTP", httpPort, 2, httpPort),
		s.entry("*.wild.example", "", "HTTP", httpPort, 1, httpPort),
		s.entry(vm, "", "HTTP", httpPort, 2, httpPort),
		s.entry("vm."+clientNamespace, "", "HTTP", httpPort, 0, httpPort),
		s.entry("eighty.example", "", "HTTP", 80, 0, httpPort),
		s.entry("other-port.example", "", "HTTP", 4433, 0, httpPort),
		virtualService(fmt.Sprintf(`{hosts: [echo, preview.echo.example, other-port.example], http: [
			{match: [{authority: {prefix: preview.}}], route: [{destination: {host: echo, subset: v2, port: {number: %[1]d}}}]},
			{route: [{destination: {host: echo, subset: v3, port: {number: %[1]d}}}]}]}`, httpPort)),
	)
	for _, c := range []struct {
		host string
		port int
		want string
	}{
		{"dotted.example.", httpPort, "v1"},
		{"DOTTED.example:8080", httpPort, "v1"},
		{"absolute.example", httpPort, "v3"},
		{"absolute.example.", httpPort, "v3"},
		{"a.wild.example.", httpPort, "v2"},
		{"vm", httpPort, "v3"},
		{"vm." + clientNamespace + ".svc", httpPort, "v3"},
		{"vm." + clientNamespace, httpPort, "v1"}, // another entry's own name
		{"preview.echo.example", httpPort, "v2"},
		{"preview.echo.example", 80, "v2"},
		{"other-port.example", httpPort, "v3"},
		{s.host, 80, "v3"},
	} {
		t.Run(fmt.Sprint(c.host, " on ", c.port), func(t *testing.T) {
			settlesOn(t, s.dial(echo.HTTP, s.clusterIP.String(), c.port, c.host), c.want)
		})
	}
}

func TestATCPEntryKeepsItsPortBesideHTTP(t *testing.T) {
	const port, anywhere = 4434, "192.0.2.9"
	s := newService(t)
	harness.StartBackend(t, harness.BackendOptions{Name: "greeter", Protocol: echo.ServerFirst, Address: harness.HostPort(s.backends[1].ip, greeterPort)})
	_, clusterIP := newPlace()
	web := object{kind: "Service", name: "web", spec: fmt.Sprintf("{clusterIP: %s, selector: {version: v1}, ports: [{name: http, port: %d, targetPort: %d}]}", clusterIP, port, httpPort)}
	serviceKeepsItsAddress := func() {
		t.Helper()
		settlesOn(t, s.dial(echo.HTTP, clusterIP.String(), port, "web."+s.namespace), "v1")
		answers(t, s.dial(echo.HTTP, clusterIP.String(), port, "legacy.example"), http.StatusBadGateway)
	}

	for _, addresses := range []string{"0.0.0.0/0", ""} {
		s.apply(t, web, s.entry("legacy.example", addresses, "TCP", port, 1, greeterPort))
		harness.AwaitBackend(t, "greeter", s.dial(echo.ServerFirst, anywhere, port, ""))
		serviceKeepsItsAddress()
	}

	legacy := s.entry("legacy.example", "", "TCP", port, 1, httpPort)
	s.apply(t, web, legacy)
	equal(t, "a header that a proxy adds", harness.AwaitBackend(t, "v2", s.dial(echo.HTTP, anywhere, port, "legacy.example")).Header.Get("X-Request-Id"), "")

	// A host that has only its name makes the listener read requests.
	s.apply(t, web, legacy, s.entry("named.example", "", "HTTP", port, 2, httpPort))
	settlesOn(t, s.dial(echo.HTTP, anywhere, port, "named.example"), "v3")
	reaches(t, s.dial(echo.HTTP, anywhere, port, "legacy.example"), "v2")
	overH2 := echo.Request{Address: fmt.Sprint(anywhere, ":", port), Host: "any.example", H2C: true}
	equal(t, "the version", reply(t, s.call(overH2)).Protocol, "HTTP/2.0")
	serviceKeepsItsAddress()
}
