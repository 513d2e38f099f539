package rules

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/spelling"
)

const (
	unixScheme         = "unix://"
	maxSocketPathBytes = 107 // what sockaddr_un holds
)

// IsProxyPort reports whether a sidecar itself listens on a port.
func IsProxyPort(port uint32) bool {
	return slices.Contains([]uint32{15000, 15001, 15006, 15020, 15021, 15090}, port)
}

var protocols = []string{"HTTP", "HTTPS", "HTTP2", "GRPC", "GRPC-WEB", "TCP", "TLS", "MONGO", "MYSQL", "REDIS"}

func sidecar(rule *Sidecar, f field) bool {
	s := rule.Spec
	f.at("workloadSelector.labels").labels(s.WorkloadSelector.GetLabels())
	f.at("inboundConnectionPool").connectionPool(s.InboundConnectionPool)
	f.at("outboundTrafficPolicy.egressProxy").ignored(s.OutboundTrafficPolicy.GetEgressProxy() != nil)
	s.Ingress = listeners(f.at("ingress"), s.Ingress, field.ingress)
	if len(s.Egress) > 0 {
		if s.Egress = listeners(f.at("egress"), s.Egress, field.egress); len(s.Egress) == 0 {
			s.Egress = []*networking.IstioEgressListener{{Hosts: []string{"~/*"}}} // none at all would import everything
		}
	}
	return f.servable()
}

type listener interface {
	GetPort() *networking.SidecarPort
}

// listeners checks a list of listeners, and returns those that are implemented.
func listeners[L listener](f field, all []L, check func(field, L) bool) []L {
	var kept []L
	for i, l := range all {
		if !check(f.item(i), l) {
			continue
		}
		number := l.GetPort().GetNumber()
		switch {
		case !slices.ContainsFunc(kept, func(earlier L) bool { return earlier.GetPort().GetNumber() == number }):
		case number == 0:
			f.item(i).invalid("", "is the second listener without a port", "merge the two")
		default:
			f.item(i).at("port.number").repeats(fmt.Sprint(number))
		}
		kept = append(kept, l)
	}
	return kept
}

func (f field) ingress(l *networking.IstioIngressListener) (implemented bool) {
	if l.Tls != nil {
		f.at("tls").unsupported("", "the listener is left out", "terminate TLS in the application")
		return false
	}
	if l.Port == nil {
		f.at("port").missing("give the listener a number and a protocol")
		return false
	}
	l.Bind = f.at("bind").bind(l.Bind)
	f.at("defaultEndpoint").defaultEndpoint(l.DefaultEndpoint)
	f.at("connectionPool").connectionPool(l.ConnectionPool)
	return f.at("port").listenerPort(l.Port)
}

func (f field) egress(l *networking.IstioEgressListener) (implemented bool) {
	if strings.HasPrefix(l.Bind, unixScheme) {
		f.at("bind").unsupported(l.Bind, "the listener is left out", "bind to a loopback address instead of a Unix socket")
		return false
	}
	l.Bind = f.at("bind").bind(l.Bind)
	if len(l.Hosts) == 0 {
		f.at("hosts").missing(`list what to import, such as "./*"`)
	}
	for i, host := range l.Hosts {
		l.Hosts[i] = f.at("hosts").item(i).importedHost(host)
	}
	return l.Port == nil || f.at("port").listenerPort(l.Port)
}

func (f field) listenerPort(port *networking.SidecarPort) (implemented bool) {
	switch protocol := strings.ToUpper(port.Protocol); {
	case protocol == "HTTP_PROXY" || protocol == "UDP":
		f.at("protocol").unsupported(port.Protocol, "the listener is left out", "use HTTP or TCP")
		return false
	case protocol != "" && !slices.Contains(protocols, protocol):
		f.at("protocol").invalid(port.Protocol, "not a protocol", spelling.Remedy(protocol, protocols))
	}
	f.at("number").port(port.Number)
	if IsProxyPort(port.Number) {
		f.at("number").invalid(fmt.Sprint(port.Number), "is one of the sidecar's own ports", "use another")
	}
	return true
}

func (f field) bind(written string) string {
	if written == "" {
		return ""
	}
	address, ok := parseIP(written)
	if !ok {
		f.invalid(written, "not an IP address", "write one such as 127.0.0.1, or leave it out")
	}
	return address.String()
}

func (f field) defaultEndpoint(endpoint string) {
	if path, isSocket := strings.CutPrefix(endpoint, unixScheme); isSocket && strings.HasPrefix(path, "/") {
		f.atMost(len(path), maxSocketPathBytes, "bytes in its path")
		f.headerText(path)
		return
	}
	withHost := endpoint
	if strings.HasPrefix(endpoint, ":") {
		withHost = "127.0.0.1" + endpoint
	}
	to, err := netip.ParseAddrPort(withHost)
	local := err == nil && to.Port() != 0 && to.Addr().Zone() == "" && (to.Addr().IsLoopback() || to.Addr().IsUnspecified())
	if endpoint != "" && !local {
		f.invalid(endpoint, "not an endpoint of the workload itself", "write 127.0.0.1:PORT, [::1]:PORT, 0.0.0.0:PORT, [::]:PORT or unix:///PATH")
	}
}

func (f field) importedHost(written string) string {
	namespace, host, found := strings.Cut(written, "/")
	if !found {
		f.invalid(written, "has no namespace", `write namespace/host, such as "./*" or "*/api.example.com"`)
		return written
	}
	if name := strings.TrimPrefix(namespace, "~"); namespace != "~" && name != "*" && name != "." {
		f.dnsLabel(name)
	}
	return namespace + "/" + f.hostPattern(host)
}
